//! Every code that the host gives, by topic. A comment here is the code's meaning in `docs/errors.md`.
//!
//! Programs match on these names, so one that has been released never changes.

use super::{CodeInfo, Topic};
use crate::ErrorKind;

define_codes! {
    "Running an activity" {
        /// The activity panicked or trapped. The message is the end of its standard error, and
        /// `details.backtrace` has the frames, which `--verbose` shows.
        Trap = "trap", Processing;
        /// The activity exhausted its call stack.
        StackOverflow = "stack-overflow", Processing;
        /// The activity reached its `memory` limit.
        OutOfMemory = "out-of-memory", Processing;
        /// The `timeout` of the activity, of its pipeline or of its step passed.
        Timeout = "timeout", Processing;
        /// The activity used up its `cpu` limit.
        CpuLimit = "cpu-limit", Processing;
        /// The activity wrote more than its `disk` limit.
        DiskLimit = "disk-limit", Processing;
        /// The activity held more handles, open files or requests than the sandbox allows.
        HandleLimit = "handle-limit", Processing;
        /// The activity called exit.
        Exit = "exit", Processing;
        /// The activity returned `terminated`, though nothing had terminated it.
        UnpromptedTermination = "unprompted-termination", Processing;
        /// An agent's component was called before it had started, or after it had stopped.
        IllegalState = "illegal-state", Processing;
        /// The memory that all runs share is in use.
        MemoryExhausted = "memory-exhausted", Temporary;
        /// The files and connections that all runs share are in use.
        DescriptorsExhausted = "descriptors-exhausted", Temporary;
        /// The pipeline needs more instances at once than the runtime or the tenant has.
        TooManyInstances = "too-many-instances", User;
        /// The run was stopped before it finished.
        Stopped = "stopped", Temporary;
    }

    "Pipes" {
        /// The activity wrote a batch that breaks the contract of a pipe.
        InvalidBatch = "invalid-batch", Processing;
        /// The activity wrote a batch that is larger than any reader could take.
        BatchTooLarge = "batch-too-large", Processing;
        /// The activity used a pipe in a way that the contract forbids, such as by writing after `finish`.
        PipeMisused = "pipe-misused", Processing;
        /// The activity returned on being told `closed`, while another of its outputs was unfinished and
        /// still being read.
        OutputCutShort = "output-cut-short", Processing;
        /// Activities wait on one another in a cycle, and `max_buffer` is used up.
        PipelineStalled = "pipeline-stalled", Processing;
        /// The run's own input could not be read.
        InputFailed = "input-failed", Processing;
        /// The run's own output could not be written.
        OutputFailed = "output-failed", Processing;
        /// Data that has to be text is not valid UTF-8.
        InvalidUtf8 = "invalid-utf8", User;
        /// The input of a `json` port is not valid JSON.
        InvalidJson = "invalid-json", User;
        /// A line or a JSON value is larger than the `max_block` of the activity that reads it.
        BlockTooLarge = "block-too-large", User;
        /// An output that nothing reads does not fit in the report, or a result does not fit in a Temporal
        /// payload.
        OutputTooLarge = "output-too-large", User;
    }

    "Grants, secrets and the network" {
        /// The activity asked for what its `allow` lacks, or its `allow` asks for more than the tenant or the
        /// worker has.
        NotGranted = "not-granted", User;
        /// The activity tried what no grant permits, such as to make a symbolic link or to open a tunnel.
        NotPermitted = "not-permitted", User;
        /// A granted folder cannot be opened, or that grant cannot be given to a tenant or revoked.
        InvalidGrant = "invalid-grant", User;
        /// A warning that the activity says it needs more than it is granted.
        UnmetNeed = "unmet-need", User;
        /// A secret that the workflow uses has no value.
        MissingSecret = "missing-secret", User;
        /// The key to tenants' secrets is malformed, or is not the one that they were stored under. It is a
        /// processing error if the key's file cannot be used, or if a worker lacks the key.
        SecretKey = "secret-key", User;
        /// A URL has no host and port.
        InvalidUrl = "invalid-url", User;
        /// No address could be found for a host name.
        NameNotResolved = "name-not-resolved", Temporary;
        /// A connection could not be made, or was lost.
        ConnectionFailed = "connection-failed", Temporary;
        /// TLS could not be set up with a database or a mail server.
        TlsFailed = "tls-failed", Processing;
        /// An HTTP client could not be set up.
        Network = "network", Processing;
    }

    "Workflow files" {
        /// The file is not a valid workflow or agent's file.
        InvalidWorkflow = "invalid-workflow", User;
        /// A file that was named cannot be read.
        UnreadableFile = "unreadable-file", User;
        /// The workflow file is larger than the limit.
        FileTooLarge = "file-too-large", User;
        /// The file has a key that does not exist.
        UnknownKey = "unknown-key", User;
        /// Two steps, or two activities of one pipeline, have the same name.
        DuplicateName = "duplicate-name", User;
        /// A `use` names no standard activity, uploaded component or readable file, or a `from` names no
        /// activity of the pipeline.
        UnknownActivity = "unknown-activity", User;
        /// A `from`, `output` or `report` names a port that does not exist.
        UnknownPort = "unknown-port", User;
        /// Nothing feeds an input that is required.
        UnconnectedInput = "unconnected-input", User;
        /// A port is given more pipes than it takes.
        TooManyPipes = "too-many-pipes", User;
        /// The activities of a pipeline feed one another in a circle.
        Cycle = "cycle", User;
        /// The activity's `with` does not fit its schema, or the activity refuses it.
        InvalidConfig = "invalid-config", User;
        /// A variable is used or given that the workflow does not have.
        UnknownVariable = "unknown-variable", User;
        /// A required variable was not given.
        MissingVariable = "missing-variable", User;
        /// A step uses a variable that no step has set.
        UnsetVariable = "unset-variable", User;
        /// A variable would become part of a statement or a filter, where its value could be taken for code.
        VariableInCode = "variable-in-code", User;
        /// `on_error` or `--skip` names a step that does not exist.
        UnknownStep = "unknown-step", User;
        /// A step that is disabled was asked to run.
        DisabledStep = "disabled-step", User;
        /// The workflow is a plan, and only a pipeline can be used here.
        NotAPipeline = "not-a-pipeline", User;
    }

    "Components and registries" {
        /// The file is not a component of the activity world.
        NotAnActivity = "not-an-activity", User;
        /// The component is not an agent, and an agent is needed here.
        NotAnAgent = "not-an-agent", User;
        /// The file is not a valid WebAssembly component, or does not fit the sandbox.
        InvalidComponent = "invalid-component", User;
        /// The component imports something that Sluicegate does not provide.
        UnmetImport = "unmet-import", User;
        /// The component's description or its configuration schema is malformed or too large.
        InvalidDescription = "invalid-description", Processing;
        /// The component is larger than the limit.
        ComponentTooLarge = "component-too-large", User;
        /// The component did not compile within the limits on time and memory.
        CompileLimit = "compile-limit", User;
        /// The compiler's process could not be run.
        CompilerFailed = "compiler-failed", Processing;
        /// A pin is not `sha256:` and 64 hexadecimal digits.
        InvalidDigest = "invalid-digest", User;
        /// What was fetched is not what is pinned.
        DigestMismatch = "digest-mismatch", User;
        /// An `oci://` reference is malformed, or this runtime has no registry client.
        InvalidReference = "invalid-reference", User;
        /// The registry refused access, or has no such artifact.
        RegistryRefused = "registry-refused", User;
        /// The registry cannot be reached, or is failing.
        RegistryUnavailable = "registry-unavailable", Temporary;
    }

    "SQL, mail and data between steps" {
        /// The database refused the statement.
        SqlError = "sql-error", User;
        /// PostgreSQL refused the user, the password or the database's name.
        LoginRefused = "login-refused", User;
        /// The database is locked, overloaded or shutting down.
        DatabaseBusy = "database-busy", Temporary;
        /// The database is damaged, or cannot be used as it is set up.
        DatabaseFailed = "database-failed", Processing;
        /// The SQLite file cannot be opened.
        FileNotFound = "file-not-found", User;
        /// The table to load does not exist.
        UnknownTable = "unknown-table", User;
        /// The query has two columns of the same name.
        DuplicateColumn = "duplicate-column", User;
        /// The table refused a record, and nothing reads `rejects`.
        BadRecord = "bad-record", User;
        /// The table refused more records than `max_rejects`.
        TooManyRejects = "too-many-rejects", User;
        /// The input is too large for one mail.
        MailTooLarge = "mail-too-large", User;
        /// The mail server refused the mail for good.
        SmtpRefused = "smtp-refused", User;
        /// The mail server said to try later.
        SmtpDeferred = "smtp-deferred", Temporary;
        /// `store-put` or `store-get` was used in a run that is not recorded.
        NotRecorded = "not-recorded", User;
        /// No earlier step has stored the key that `store-get` asks for.
        NotStored = "not-stored", User;
    }

    "Recorded runs" {
        /// No run has that id.
        UnknownRun = "unknown-run", User;
        /// The ids of several runs begin with that prefix.
        AmbiguousRun = "ambiguous-run", User;
        /// The run cannot be restarted or deleted, because it is still running.
        StillRunning = "still-running", User;
        /// The run cannot be stopped, because it is not running.
        NotRunning = "not-running", User;
        /// The run has been told to stop, and has not stopped yet.
        Stopping = "stopping", Temporary;
        /// The run is done, so there is nothing to restart.
        AlreadyDone = "already-done", User;
        /// Another run of an `exclusive` workflow, or another daemon of the agent, is under way. It is a user
        /// error if another server is using the data folder.
        AlreadyRunning = "already-running", Temporary;
        /// The run was a call, whose input is not kept.
        NotRestartable = "not-restartable", User;
        /// After a refresh a step reads the run's input, but none was stored when the run began.
        NoInput = "no-input", User;
        /// After a refresh, another step is in the place of a finished step that has no name.
        UnmatchedStep = "unmatched-step", User;
        /// A warning that a file has changed or gone since the run began.
        Changed = "changed", User;
        /// The idempotency key was used before for another workflow, other variables or other input.
        IdempotencyKeyReused = "idempotency-key-reused", User;
        /// The reports of a tenant's run are too large to be put together.
        ReportTooLarge = "report-too-large", User;
    }

    "The store" {
        /// There is no home folder, and `SLUICEGATE_DATA_DIR` is not set.
        NoDataFolder = "no-data-folder", User;
        /// The store or its folder cannot be written.
        StoreFailed = "store-failed", Processing;
        /// The store's disk is full.
        StoreFull = "store-full", Processing;
        /// Another process has kept the store locked.
        StoreBusy = "store-busy", Temporary;
        /// The store is damaged, is not Sluicegate's, or lacks something that a run needs.
        StoreDamaged = "store-damaged", Processing;
        /// The store has a newer format than this version reads.
        StoreTooNew = "store-too-new", Processing;
    }

    "Agents" {
        /// The feed cannot be reached or read.
        FeedUnreachable = "feed-unreachable", Temporary;
        /// The feed's server answered that it is failing or overloaded.
        FeedUnavailable = "feed-unavailable", Temporary;
        /// The feed's server refused the request.
        FeedRefused = "feed-refused", User;
        /// There is no feed or page at that address.
        FeedNotFound = "feed-not-found", User;
        /// A page of the feed is cut off, or is not well-formed XML.
        MalformedFeed = "malformed-feed", Temporary;
        /// The page is not an Atom feed.
        NotAtom = "not-atom", User;
        /// A page of the feed is larger than the limit.
        PageTooLarge = "page-too-large", User;
        /// An entry lacks an id or a time, so it cannot be delivered.
        InvalidEntry = "invalid-entry", User;
        /// No agent of that name has run, or the name is needed to tell which is meant.
        UnknownAgent = "unknown-agent", User;
        /// No entry with that id has failed, or a newer change has superseded it.
        UnknownEntry = "unknown-entry", User;
        /// No entry has stopped the agent, so there is none to skip.
        NotBlocked = "not-blocked", User;
    }

    "The server" {
        /// The request's path, query, headers or body cannot be read.
        BadRequest = "bad-request", User;
        /// The request's body is not the document that the route takes.
        InvalidBody = "invalid-body", User;
        /// There is no token, or the token is unknown or has been revoked.
        Unauthenticated = "unauthenticated", User;
        /// The token's scope does not allow this, or it is a tenant's and the route an operator's, or the reverse.
        Forbidden = "forbidden", User;
        /// There is no such route, or nothing of that name.
        NotFound = "not-found", User;
        /// The route has no such method.
        MethodNotAllowed = "method-not-allowed", User;
        /// The name cannot be used for a tenant, a definition or a project.
        InvalidName = "invalid-name", User;
        /// The path cannot name one of a tenant's files.
        InvalidPath = "invalid-path", User;
        /// A token cannot have that scope.
        InvalidScope = "invalid-scope", User;
        /// There is no such quota, or it cannot have that value.
        InvalidQuota = "invalid-quota", User;
        /// The schedule's cron expression, time zone or workflow is wrong.
        InvalidSchedule = "invalid-schedule", User;
        /// A tenant or a project folder of that name exists already.
        AlreadyExists = "already-exists", User;
        /// The path needs a folder where there is a file, or a file where there is a folder.
        InTheWay = "in-the-way", User;
        /// A workflow, an agent or a schedule uses what was to be deleted.
        InUse = "in-use", User;
        /// Replacing the component would break a workflow or an agent that uses it.
        WouldBreak = "would-break", User;
        /// A schedule started no run, because the server was down at its time.
        Missed = "missed", User;
        /// A schedule started no run, because the run before had not ended. It is temporary while the
        /// schedule waits for that run.
        Overlap = "overlap", User;
        /// The server has as many runs waiting as it can hold.
        ServerBusy = "server-busy", Temporary;
        /// The server failed, and its log says why. It is temporary if the cause is.
        ServerFailed = "server-failed", Processing;
        /// The server cannot listen on that address.
        CannotListen = "cannot-listen", User;
    }

    "Quotas" {
        /// The tenant makes too many requests a second, or has too many under way.
        RequestQuota = "request-quota", Temporary;
        /// The tenant has as many runs under way as it may.
        ConcurrencyQuota = "concurrency-quota", Temporary;
        /// The tenant has as many runs waiting as it may.
        QueueQuota = "queue-quota", Temporary;
        /// The tenant has brought as many new components in the last hour as it may.
        CompileQuota = "compile-quota", Temporary;
        /// The tenant's memory is in use.
        MemoryQuota = "memory-quota", Temporary;
        /// The tenant's share of files and connections is in use.
        DescriptorsQuota = "descriptors-quota", Temporary;
        /// The tenant would go past its storage.
        StorageQuota = "storage-quota", User;
        /// The request's body is larger than the tenant or the route takes.
        UploadQuota = "upload-quota", User;
        /// The tenant has as many definitions of that kind as it may.
        CountQuota = "count-quota", User;
    }

    "Temporal" {
        /// This build has no Temporal.
        NoTemporal = "no-temporal", User;
        /// Temporal's own settings are not valid.
        TemporalSettings = "temporal-settings", User;
        /// Temporal cannot be reached or used.
        TemporalUnavailable = "temporal-unavailable", Temporary;
        /// Temporal refused the run, usually because of the namespace or the API key.
        TemporalRefused = "temporal-refused", User;
        /// The shared store cannot be opened.
        InvalidStore = "invalid-store", User;
        /// The shared store cannot be reached or used.
        StoreUnavailable = "store-unavailable", Temporary;
        /// The workers of the task queue use another shared store.
        WrongStore = "wrong-store", User;
        /// Only a worker can say how far the run got, and none answers.
        NoWorker = "no-worker", Temporary;
        /// The step's worker was lost during several attempts in a row.
        WorkerLost = "worker-lost", Temporary;
        /// A worker could not report on a step. It is a processing error if the worker itself cannot go on.
        WorkerFailed = "worker-failed", Temporary;
        /// The run's Temporal workflow was ended from outside.
        WorkflowEnded = "workflow-ended", Temporary;
        /// No pipeline of that name is published.
        UnknownWorkflow = "unknown-workflow", User;
    }

    "The command line" {
        /// The arguments of the command, or of the Temporal activity `sluicegate.call`, are wrong.
        InvalidArguments = "invalid-arguments", User;
        /// The file that `--report` names cannot be written.
        UnwritableReport = "unwritable-report", User;
        /// The server cannot be reached, or broke off its answer.
        ServerUnreachable = "server-unreachable", Temporary;
        /// The file is not what is deployed under its name.
        NotDeployed = "not-deployed", User;
        /// There is no `sluicegate.yaml` in the folder or above it.
        NoProject = "no-project", User;
        /// The build needs a tool that is not installed.
        MissingTool = "missing-tool", User;
        /// The project's code did not build.
        BuildFailed = "build-failed", User;
        /// A Python package has native code, so it cannot run in the sandbox.
        NativeDependency = "native-dependency", User;
        /// `sluicegate.yaml` says that the project is an agent and its code is an activity, or the other way
        /// round.
        WrongKind = "wrong-kind", User;
        /// `tests.yaml` has no cases.
        NoCases = "no-cases", User;
        /// A test case did not give what it expects.
        Unexpected = "unexpected", User;
        /// A project's file cannot be read or written.
        IoError = "io-error", Processing;
    }

    "The host itself" {
        /// The sandbox or a worker could not be set up.
        SetUp = "set-up", Processing;
        /// The host panicked, which is a fault in Sluicegate or in a native activity.
        InternalError = "internal-error", Processing;
        /// A command failed in a way that has no code of its own.
        Error = "error", Processing;
    }
}

//! Where everything is in the shared store.
//!
//! ```text
//! format                            the version of this layout
//! own/                              the command line's runs
//! tenants/TENANT/                   a tenant's runs, laid out in the same way
//!   blobs/DIGEST                    components, and the text of workflow files
//!   published/NAME                  a pipeline that `sluicegate.call` can run (only in `own`)
//!   claims/DIGEST/NUMBER            which run of an `exclusive` file had its turn
//!   index/RUN                       the run's line in the list of runs
//!   stash/RUN/KEY                   what `store-put` has kept
//!   runs/RUN/
//!     input, output                 the run's input, and the output of a file that is one pipeline
//!     stints/ATTEMPT                how a start or a restart of the run began
//!     journal/ATTEMPT/NUMBER        its updates, in parts that are named for the number of their first
//!     payloads/DIGEST               payloads that are too large for Temporal
//!     receipts/DIGEST               results of steps that Temporal may not have heard of
//! ```
//!
//! An object store can only list and delete by prefix, and that decides the layout. Deleting one folder
//! removes a tenant. The index and the stashes are outside `runs`, so that one listing gives an owner's
//! runs or the size of all that they keep. Numbers are padded with zeros, so that names sort in order.
//!
//! The released formats call a start or a restart of a run a "stint".

use std::path::Path;

use serde::{Deserialize, Serialize};
use sluicegate_runtime::Digest;
use sluicegate_runtime::advanced::new_run_id;
use sluicegate_store::Owner;

pub(crate) const FORMAT_PATH: &str = "format";

pub(crate) fn owner_folder(owner: &Owner) -> String {
    match owner {
        Owner::Local => "own".to_owned(),
        Owner::Tenant(id) => format!("tenants/{id}"),
    }
}

pub(crate) fn blobs_folder(owner: &Owner) -> String {
    owner_folder(owner) + "/blobs"
}

pub(crate) fn index_folder(owner: &Owner) -> String {
    owner_folder(owner) + "/index"
}

/// The folder that holds the stash of each of an owner's runs.
pub(crate) fn stashes_folder(owner: &Owner) -> String {
    owner_folder(owner) + "/stash"
}

/// The folder of the claims to the workflow file at an absolute path.
pub(crate) fn claims_folder(owner: &Owner, file: &Path) -> String {
    let digest = Digest::of(file.as_os_str().as_encoded_bytes());
    format!("{}/claims/{}", owner_folder(owner), digest.hex())
}

pub(crate) fn published_path(name: &str) -> String {
    format!("{}/published/{name}", owner_folder(&Owner::Local))
}

/// The path of a claim, or of a part of a journal.
pub(crate) fn numbered_path(folder: &str, number: usize) -> String {
    format!("{folder}/{number:012}")
}

/// Names a run. Its id is also the id of its Temporal workflow.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct RunRef {
    #[serde(rename = "tenant")]
    pub(crate) owner: Owner,
    pub(crate) id: String,
}

impl RunRef {
    pub(crate) fn new(owner: &Owner, id: &str) -> Self {
        Self { owner: owner.clone(), id: id.to_owned() }
    }

    /// A run of the command line.
    pub(crate) fn local(id: &str) -> Self {
        Self::new(&Owner::Local, id)
    }

    pub(crate) fn summary_path(&self) -> String {
        format!("{}/{}", index_folder(&self.owner), self.id)
    }

    pub(crate) fn stash_folder(&self) -> String {
        format!("{}/{}", stashes_folder(&self.owner), self.id)
    }

    /// The folder of all that the run has, apart from its summary and its stash.
    pub(crate) fn folder(&self) -> String {
        format!("{}/runs/{}", owner_folder(&self.owner), self.id)
    }

    pub(crate) fn input_path(&self) -> String {
        self.folder() + "/input"
    }

    pub(crate) fn output_path(&self) -> String {
        self.folder() + "/output"
    }

    pub(crate) fn attempts_folder(&self) -> String {
        self.folder() + "/stints"
    }

    pub(crate) fn payloads_folder(&self) -> String {
        self.folder() + "/payloads"
    }

    /// `work` is a task's, so all attempts at one piece of work have the same receipt.
    pub(crate) fn receipt_path(&self, work: &str) -> String {
        format!("{}/receipts/{}", self.folder(), Digest::of(work.as_bytes()).hex())
    }
}

/// Names a start or a restart of a run. Each is one execution of the run's Temporal workflow.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct RunAttemptRef {
    pub(crate) run: RunRef,
    pub(crate) name: String,
}

impl RunAttemptRef {
    /// Names a new attempt. The name sorts after those of the earlier ones, and is unique even if two
    /// machines restart the run at once.
    pub(crate) fn new(run: RunRef, earlier_attempts: usize) -> Self {
        Self { run, name: format!("{earlier_attempts:06}-{}", new_run_id()) }
    }

    pub(crate) fn start_path(&self) -> String {
        format!("{}/{}", self.run.attempts_folder(), self.name)
    }

    pub(crate) fn journal_folder(&self) -> String {
        format!("{}/journal/{}", self.run.folder(), self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{released_file, released_tenant_attempt};

    #[test]
    fn paths_lead_to_what_a_release_wrote() {
        let attempt = released_tenant_attempt();
        assert_eq!(released_file(FORMAT_PATH), "1");
        assert_eq!(released_file(&(attempt.run.stash_folder() + "/page")), "ok");
        assert!(released_file(&attempt.run.summary_path()).starts_with(r#"{"id":"#));
        assert!(released_file(&attempt.start_path()).starts_with(r#"{"frozen":"#));
        assert!(released_file(&numbered_path(&attempt.journal_folder(), 0)).starts_with(r#"{"first":0,"#));
        assert!(released_file(&published_path("first")).starts_with(r#"{"start":"#));

        let run = RunRef::local("01a2e161-0408-73a4-be43-7beed6b01dd7");
        let claims = claims_folder(&run.owner, Path::new("/tmp/plans/exclusive.yaml"));
        assert_eq!(released_file(&numbered_path(&claims, 0)), format!(r#""{}""#, run.id));
        let work = ["", &run.id, "only", "0"].join("\0");
        assert!(released_file(&run.receipt_path(&work)).starts_with(r#"{"outcome":"#));
    }

    #[test]
    fn data_is_under_its_owners_folder() {
        let run = RunRef::local("r1");
        assert_eq!(run.input_path(), "own/runs/r1/input");
        assert_eq!(run.output_path(), "own/runs/r1/output");
        assert_eq!(run.payloads_folder(), "own/runs/r1/payloads");
        assert_eq!(blobs_folder(&run.owner), "own/blobs");
        assert_eq!(blobs_folder(&Owner::Tenant("acme.1".into())), "tenants/acme.1/blobs");
    }

    #[test]
    fn attempts_have_unique_names_that_sort_by_their_number() {
        let name = |earlier| RunAttemptRef::new(RunRef::local("r1"), earlier).name;
        let tenth = name(10);
        assert!(name(9) < tenth);
        assert_ne!(name(10), tenth);
    }
}

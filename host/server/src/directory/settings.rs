//! A tenant's grants and quotas, as the operator sets them. `tenant::limits` says who enforces each.

use std::num::NonZeroU32;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Code, Failure, Grants, Policy, Size, Span};
use sluicegate_workflow::Destination;

/// A tenant's grants and quotas. What is left out has its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The most that its workflows may grant.
    pub grants: Allowed,
    /// The most that it may use.
    pub quotas: Quotas,
}

/// The most that a tenant's workflows may grant. Its secrets are always its own to grant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Allowed {
    /// Folders among its own files that may be read.
    pub read: Vec<String>,
    /// Folders among its own files that may be read and written. The default is all of them.
    pub write: Vec<String>,
    /// Origins and address ranges, for activities, feeds, registries, SQL and SMTP alike.
    #[schemars(with = "Vec<String>")]
    pub net: Vec<Destination>,
    /// Whether it may open SQLite files. SQLite runs outside the sandbox and its limits on memory and disk.
    pub sqlite: bool,
}

impl Default for Allowed {
    fn default() -> Self {
        Self { read: Vec::new(), write: vec![".".to_owned()], net: Vec::new(), sqlite: false }
    }
}

/// The most that a tenant may use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Quotas {
    /// Calls and recorded runs that are under way.
    pub concurrent_runs: NonZeroU32,
    /// Recorded runs that wait for their turn. A plan counts once more for each 100 steps.
    pub queued_runs: u32,
    /// Activities that exist at once, in all its runs. More wait.
    pub activities: NonZeroU32,
    /// The memory of all its guests and pipes.
    pub memory: Size,
    /// The longest that a run may take, whatever its `timeout` says.
    pub run_time: Span,
    /// Its files, components, workflows and recorded runs together.
    pub storage: Size,
    /// One component, file or input of a recorded run.
    pub upload: Size,
    /// New components, whether uploaded or fetched.
    pub compiles_per_hour: NonZeroU32,
    /// Requests of any kind.
    pub requests_per_second: NonZeroU32,
    /// Its agents.
    pub agents: u32,
    /// Its workflows, and likewise its components, schedules and secrets.
    pub definitions: u32,
}

impl Default for Quotas {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        Self {
            concurrent_runs: count(128),
            queued_runs: 1000,
            activities: count(512),
            memory: Size::mib(2048),
            run_time: Span(Duration::from_secs(3600)),
            storage: Size::mib(2048),
            upload: Size::mib(64),
            compiles_per_hour: count(120),
            requests_per_second: count(50_000),
            agents: 8,
            definitions: 256,
        }
    }
}

impl Settings {
    /// The part of the settings that the runtime enforces.
    pub(crate) fn policy(&self) -> Policy {
        let Allowed { read, write, net, sqlite } = self.grants.clone();
        Policy {
            grants: Grants { read, write, net, secrets: Vec::new() },
            base: None,
            sqlite,
            activities: Some(self.quotas.activities.get()),
            memory: Some(self.quotas.memory),
            run_time: Some(self.quotas.run_time),
            storage: Some(self.quotas.storage),
        }
    }

    pub(super) fn check(&self) -> Result<(), Failure> {
        let own_files = Grants { write: vec![".".to_owned()], ..Grants::default() };
        let folders = Grants { net: Vec::new(), ..self.policy().grants };
        let outside = own_files.lacking(&folders);
        if let Some(folder) = outside.read.first().or(outside.write.first()) {
            let message = format!("`{folder}` is not among the tenant's own files");
            return Err(Failure::of(Code::InvalidGrant, message).hint("give a relative path without `..`"));
        }
        if self.quotas.run_time.0.is_zero() {
            return Err(Failure::of(Code::InvalidQuota, "`run_time` is more than 0"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(settings: Value) -> Result<(), Code> {
        serde_json::from_value::<Settings>(settings).unwrap().check().map_err(|failure| failure.code.clone())
    }

    #[test]
    fn only_folders_among_the_tenants_own_files_can_be_granted() {
        assert_eq!(check(json!({ "grants": { "read": ["in"], "write": ["out/daily"] } })), Ok(()));
        assert_eq!(check(json!({ "grants": { "read": ["/srv"] } })), Err(Code::InvalidGrant));
        assert_eq!(check(json!({ "grants": { "write": ["../other"] } })), Err(Code::InvalidGrant));
    }

    #[test]
    fn a_run_time_of_zero_is_refused() {
        assert_eq!(check(json!({ "quotas": { "run_time": "0s" } })), Err(Code::InvalidQuota));
    }
}

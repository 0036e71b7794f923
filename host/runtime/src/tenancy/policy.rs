//! The ceiling on what a tenant's or a worker's workflows may grant and consume.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sluicegate_workflow::{Code, Failure, Grants, Size, Span};

/// What a [confined](crate::Runtime::confined) runtime permits. A limit that is absent is the process's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// The most that a workflow may grant.
    pub grants: Grants,
    /// Set where the machine's own files and secrets are on offer, as on a worker. The folders of
    /// `grants` are then relative to this, and only its secrets may be named. Otherwise they are
    /// relative to each workflow's folder, which no path may leave, and any secret may be named.
    pub base: Option<PathBuf>,
    /// Whether `sql-query` and `sql-load` may open SQLite files, which they do outside the sandbox.
    pub sqlite: bool,
    /// How many activities may exist at once. It counts only together with `memory`.
    pub activities: Option<u32>,
    /// The memory that all of its guests and pipes share.
    pub memory: Option<Size>,
    /// The longest that a pipeline, or a call of an agent, may take.
    pub run_time: Option<Span>,
    /// How much it may have stored.
    pub storage: Option<Size>,
}

impl Policy {
    pub(crate) fn permit(&self, wanted: &Grants, folder: &Path) -> Result<(), Failure> {
        if wanted.is_empty() {
            return Ok(());
        }
        let (lacking, whom, advice) = match &self.base {
            Some(base) => (
                resolved(&self.grants, base).lacking(&resolved(wanted, folder)),
                "this worker",
                "start the worker with the matching `--allow-…`",
            ),
            None => {
                let lacking = Grants { secrets: Vec::new(), ..self.grants.lacking(wanted) };
                let folders =
                    "a folder is relative to the tenant's files, and cannot leave those that it was given";
                let advice = if lacking.net.is_empty() { folders } else { "ask the operator to grant it" };
                (lacking, "this tenant", advice)
            }
        };
        if lacking.is_empty() {
            return Ok(());
        }
        Err(Failure::of(Code::NotGranted, format!("{whom} may not grant `{lacking}`")).hint(advice))
    }

    /// The timeout that holds in place of `own`.
    pub fn cap(&self, own: Option<Duration>) -> Option<Duration> {
        own.into_iter().chain(Span::limit(self.run_time)).min()
    }
}

/// The grants with each folder as where it really is.
fn resolved(grants: &Grants, folder: &Path) -> Grants {
    let real = |written: &String| {
        let mut path = PathBuf::new();
        for part in folder.join(written).components() {
            if part == Component::ParentDir {
                _ = path.pop()
            } else {
                path.push(part)
            }
            // A folder that is to be written need not be there yet.
            path = path.canonicalize().unwrap_or(path);
        }
        path.display().to_string()
    };
    Grants {
        read: grants.read.iter().map(real).collect(),
        write: grants.write.iter().map(real).collect(),
        ..grants.clone()
    }
}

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
    /// How many activities may exist at once. More wait, and a single pipeline with more is refused.
    pub activities: Option<u32>,
    /// The memory that all of its guests and pipes share. Going past it fails with `memory-quota`.
    pub memory: Option<Size>,
    /// The longest that a pipeline, or a call of an agent, may take.
    pub run_time: Option<Span>,
    /// How much it may have stored.
    pub storage: Option<Size>,
}

impl Policy {
    /// Checks that it covers `wanted`, whose folders are relative to `folder`.
    pub(crate) fn permit(&self, wanted: &Grants, folder: &Path) -> Result<(), Failure> {
        if wanted.is_empty() {
            return Ok(());
        }
        match &self.base {
            Some(base) => self.permit_on_worker(base, wanted, folder),
            None => self.permit_for_tenant(wanted),
        }
    }

    fn permit_on_worker(&self, base: &Path, wanted: &Grants, folder: &Path) -> Result<(), Failure> {
        let lacking = with_real_folders(&self.grants, base).lacking(&with_real_folders(wanted, folder));
        if lacking.is_empty() {
            return Ok(());
        }
        Err(Failure::of(Code::NotGranted, format!("this worker may not grant `{lacking}`"))
            .hint("start the worker with the matching `--allow-…`"))
    }

    fn permit_for_tenant(&self, wanted: &Grants) -> Result<(), Failure> {
        // All the secrets that a tenant can name are its own.
        let lacking = Grants { secrets: Vec::new(), ..self.grants.lacking(wanted) };
        if lacking.is_empty() {
            return Ok(());
        }
        let hint = if lacking.net.is_empty() {
            "a folder is relative to the tenant's files, and cannot leave those that it was given"
        } else {
            "ask the operator to grant it"
        };
        Err(Failure::of(Code::NotGranted, format!("this tenant may not grant `{lacking}`")).hint(hint))
    }

    /// The shorter of a workflow's own timeout and `run_time`.
    pub(crate) fn cap_timeout(&self, own: Option<Duration>) -> Option<Duration> {
        own.into_iter().chain(Span::limit(self.run_time)).min()
    }
}

fn with_real_folders(grants: &Grants, base: &Path) -> Grants {
    let real = |folder: &String| real_path(&base.join(folder)).display().to_string();
    Grants {
        read: grants.read.iter().map(real).collect(),
        write: grants.write.iter().map(real).collect(),
        ..grants.clone()
    }
}

/// Follows symbolic links and `..` one part at a time, since a folder that is to be written need not
/// be there yet.
fn real_path(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
        }
        if let Ok(canonical) = real.canonicalize() {
            real = canonical;
        }
    }
    real
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writing(folder: &str) -> Grants {
        Grants { write: vec![folder.to_owned()], ..Grants::default() }
    }

    #[test]
    fn a_worker_judges_a_folder_by_where_it_really_is() {
        let temporary = tempfile::tempdir().unwrap();
        let base = temporary.path();
        std::fs::create_dir(base.join("data")).unwrap();
        std::os::unix::fs::symlink(base, base.join("data/link")).unwrap();
        let policy = Policy { grants: writing("data"), base: Some(base.to_owned()), ..Policy::default() };

        assert!(policy.permit(&writing("not/there/yet"), &base.join("data")).is_ok());
        for outside in ["data/link", "data/new/../.."] {
            assert_eq!(policy.permit(&writing(outside), base).unwrap_err().code, Code::NotGranted);
        }
    }

    #[test]
    fn a_tenant_may_name_any_secret_and_a_worker_only_those_listed() {
        let wanted = Grants { secrets: vec!["TOKEN".into()], ..Grants::default() };
        assert!(Policy::default().permit(&wanted, Path::new(".")).is_ok());
        let worker = Policy { base: Some(".".into()), ..Policy::default() };
        assert!(worker.permit(&wanted, Path::new(".")).is_err());
    }

    #[test]
    fn the_shorter_timeout_holds() {
        let seconds = |count| Some(Duration::from_secs(count));
        let policy = Policy { run_time: seconds(10).map(Span), ..Policy::default() };
        assert_eq!(policy.cap_timeout(None), seconds(10));
        assert_eq!(policy.cap_timeout(seconds(60)), seconds(10));
        assert_eq!(policy.cap_timeout(seconds(1)), seconds(1));
    }
}

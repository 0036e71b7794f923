//! Keeps SQLite to the one file that was granted.
//!
//! SQLite runs in the host, outside the sandbox, on SQL that a workflow wrote. So a tenant needs the
//! operator's leave to use it at all, and three things confine it.
//!
//! 1. The file must really be in a granted folder, once links are resolved. It is then opened by that
//!    real path, with links refused.
//! 2. An authorizer sees each statement as it is prepared. Nothing may attach another file, which also
//!    rules out `VACUUM INTO`. A workflow's SQL may not set a pragma, since some name files, and may not
//!    begin or end a transaction, since a load promises to be exactly one.
//! 3. A query's connection is read-only, and no single value may be larger than [`LARGEST_VALUE`].
//!
//! Loading extensions is off unless a program turns it on, and this one does not.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags};
use sluicegate_runtime::native::Context;
use sluicegate_workflow::{Code, Failure, Grants};

use super::error::to_failure;
use crate::sql::database::Access;

const LARGEST_VALUE: i32 = 64 << 20;

/// Who wrote a statement.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Author {
    /// This crate, which may begin and end the transaction.
    Connector,
    Workflow,
}

/// Decides what the statements of one connection may do.
#[derive(Clone, Default)]
pub(super) struct Authorizer {
    trusts_statements: Arc<AtomicBool>,
}

impl Authorizer {
    /// Says whose statements come next.
    pub(super) fn expect(&self, author: Author) {
        self.trusts_statements.store(author == Author::Connector, Ordering::Relaxed);
    }

    fn allows(&self, action: AuthAction<'_>) -> bool {
        match action {
            AuthAction::Attach { .. } => false,
            // These only describe tables.
            AuthAction::Pragma { pragma_name: "table_info" | "table_xinfo" | "table_list", .. } => true,
            AuthAction::Pragma { .. } | AuthAction::Transaction { .. } | AuthAction::Savepoint { .. } => {
                self.trusts_statements.load(Ordering::Relaxed)
            }
            _ => true,
        }
    }
}

/// The grant is for the file's folder, where SQLite also keeps its journal.
pub(in crate::sql) fn required_grants(path: &Path, access: Access) -> Grants {
    let folder = match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent.display().to_string(),
        _ => ".".to_owned(),
    };
    match access {
        Access::Read => Grants { read: vec![folder], ..Grants::default() },
        Access::Write => Grants { write: vec![folder], ..Grants::default() },
    }
}

pub(super) fn open(
    path: &Path,
    access: Access,
    context: &Context,
) -> Result<(Connection, Authorizer), Failure> {
    let mode = match access {
        Access::Read => OpenFlags::SQLITE_OPEN_READ_ONLY,
        Access::Write => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
    };
    let flags = mode | OpenFlags::SQLITE_OPEN_NOFOLLOW | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection =
        Connection::open_with_flags(granted_path(path, access, context)?, flags).map_err(to_failure)?;

    let authorizer = Authorizer::default();
    let installed = authorizer.clone();
    let authorize = move |request: AuthContext<'_>| {
        if installed.allows(request.action) { Authorization::Allow } else { Authorization::Deny }
    };
    connection.authorizer(Some(authorize)).map_err(to_failure)?;
    connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0).map_err(to_failure)?;
    connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, LARGEST_VALUE).map_err(to_failure)?;
    Ok((connection, authorizer))
}

/// Where the file really is, if that is in a granted folder.
fn granted_path(path: &Path, access: Access, context: &Context) -> Result<PathBuf, Failure> {
    if context.policy().is_some_and(|policy| !policy.sqlite) {
        return Err(Failure::of(Code::NotGranted, "this tenant may not open SQLite files")
            .hint("SQLite runs outside the sandbox, so the operator has to grant it"));
    }

    let required = required_grants(path, access);
    let not_granted = || {
        Failure::of(Code::NotGranted, format!("`{}` is in no granted folder", path.display()))
            .hint(format!("to permit it, add `{required}`"))
    };
    let cannot_open = |error: io::Error| {
        Failure::of(Code::FileNotFound, format!("cannot open `{}`", path.display())).because(&error)
    };

    // The spelling is checked first, so that an error does not tell what exists elsewhere.
    if !context.grants().lacking(&required).is_empty() {
        return Err(not_granted());
    }
    for folder in &context.grants().write {
        std::fs::create_dir_all(context.folder().join(folder)).map_err(cannot_open)?;
    }
    let real_path = resolve_links(&context.folder().join(path), access).map_err(cannot_open)?;
    if is_in_granted_folder(&real_path, access, context) { Ok(real_path) } else { Err(not_granted()) }
}

/// For a file that is about to be created, only its folder can be resolved.
fn resolve_links(path: &Path, access: Access) -> io::Result<PathBuf> {
    if access == Access::Write
        && !path.exists()
        && let Some(folder) = path.parent()
        && let Some(file_name) = path.file_name()
    {
        return Ok(folder.canonicalize()?.join(file_name));
    }
    path.canonicalize()
}

fn is_in_granted_folder(real_path: &Path, access: Access, context: &Context) -> bool {
    let holds_it = |folder: &String| {
        context.folder().join(folder).canonicalize().is_ok_and(|folder| real_path.starts_with(folder))
    };
    let grants = context.grants();
    grants.write.iter().any(holds_it) || (access == Access::Read && grants.read.iter().any(holds_it))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::sql::testing::TestDatabase;

    #[tokio::test]
    async fn a_workflow_cannot_attach_a_file_set_a_pragma_or_end_the_transaction() {
        let database = TestDatabase::new("CREATE TABLE t (id)");
        let other = database.folder.path().join("other.db");
        let attach = format!("ATTACH '{}' AS other", other.display());
        for before in [&attach, "PRAGMA journal_mode = OFF", "COMMIT", "SAVEPOINT mine"] {
            let refusal = database.call("sql-load", json!({ "table": "t", "before": before }), "").await;
            assert!(refusal.unwrap_err().message.starts_with("SQL may not attach a file"), "{before}");
        }
        assert!(!other.exists());
    }

    #[cfg(unix)]
    #[tokio::test]
    async fn a_link_cannot_lead_out_of_the_granted_folder() {
        let database = TestDatabase::new("CREATE TABLE t (id)");
        let folder = database.folder.path();
        std::fs::rename(folder.join("data/test.db"), folder.join("outside.db")).unwrap();
        std::os::unix::fs::symlink("../outside.db", folder.join("data/test.db")).unwrap();
        assert_eq!(database.query("SELECT * FROM t").await.unwrap_err().code, Code::NotGranted);
    }
}

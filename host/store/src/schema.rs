//! The store's format, and bringing an older store up to it.
//!
//! `schema.sql` makes format 2, the oldest that was ever released, and never changes. To change a
//! table, add a file of statements to [`MIGRATIONS`]. A new store is made at format 2 and then
//! migrated like any other, so there is only one way to reach each format.
//!
//! `tests/e2e/released_store.rs` opens a dump of a store that a release wrote.

use std::path::Path;

use rusqlite::Connection;
use sluicegate_runtime::{Code, Failure};

use crate::error;

/// Marks the file as ours: "SLGT".
const APPLICATION_ID: i32 = 0x534C_4754;

const OLDEST_FORMAT: u32 = 2;
const SCHEMA: &str = include_str!("schema.sql");

/// Each entry takes a store to the next format. One that has been released never changes.
const MIGRATIONS: &[&str] = &[];

const FORMAT: u32 = OLDEST_FORMAT + MIGRATIONS.len() as u32;

/// Makes the tables of an empty store, or migrates those of an older one, in one transaction.
pub(crate) fn bring_up_to_date(connection: &mut Connection, folder: &Path) -> Result<(), Failure> {
    let failed = |error| error::sqlite(folder, &error);
    let sql =
        "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    let (application, format, tables): (i32, u32, u32) =
        connection.query_row(sql, [], |row| row.try_into()).map_err(failed)?;

    let scripts = if tables == 0 {
        [&[SCHEMA], MIGRATIONS].concat()
    } else if application != APPLICATION_ID || format < OLDEST_FORMAT {
        return Err(error::damaged(folder));
    } else if format > FORMAT {
        let place = folder.display();
        let message =
            format!("the store in {place} has format {format}, which is newer than this version reads");
        return Err(Failure::of(Code::StoreTooNew, message).hint("upgrade Sluicegate"));
    } else {
        MIGRATIONS[(format - OLDEST_FORMAT) as usize..].to_vec()
    };
    if scripts.is_empty() {
        return Ok(());
    }
    apply(connection, &scripts).map_err(failed)
}

fn apply(connection: &mut Connection, scripts: &[&str]) -> rusqlite::Result<()> {
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction()?;
    for script in scripts {
        transaction.execute_batch(script)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", FORMAT)?;
    transaction.commit()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open_after(statements: &str) -> Result<(), Failure> {
        let mut connection = Connection::open_in_memory().unwrap();
        bring_up_to_date(&mut connection, Path::new("data")).unwrap();
        connection.execute_batch(statements).unwrap();
        bring_up_to_date(&mut connection, Path::new("data"))
    }

    #[test]
    fn a_store_that_is_up_to_date_opens_again() {
        assert_eq!(open_after(""), Ok(()));
    }

    #[test]
    fn a_newer_format_is_refused() {
        let failure = open_after(&format!("PRAGMA user_version = {}", FORMAT + 1)).unwrap_err();
        assert_eq!(failure.code, Code::StoreTooNew);
    }

    #[test]
    fn a_file_that_no_release_wrote_is_refused() {
        for change in ["PRAGMA application_id = 7", "PRAGMA user_version = 1"] {
            assert_eq!(open_after(change).unwrap_err().code, Code::StoreDamaged, "{change}");
        }
    }
}

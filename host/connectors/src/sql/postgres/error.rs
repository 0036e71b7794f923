//! Sorts PostgreSQL's errors by whose fault they are. The first two characters of a SQLSTATE are its class.

use serde_json::json;
use sluicegate_runtime::net::cause;
use sluicegate_workflow::{Code, Failure};
use tokio_postgres::Error;

pub(super) fn to_failure(error: Error) -> Failure {
    let Some(from_server) = error.as_db_error() else { return connection_failure(&error) };
    let sqlstate = from_server.code().code();
    let message = match from_server.detail() {
        Some(detail) => format!("{}: {detail}", from_server.message()),
        None => from_server.message().to_owned(),
    };
    Failure::of(code_of(sqlstate), message).with_details(json!({ "sqlstate": sqlstate }))
}

fn code_of(sqlstate: &str) -> Code {
    const LOCK_NOT_AVAILABLE: &str = "55P03";
    match &sqlstate[..2] {
        // A broken connection, a deadlock or a conflict, a lack of resources, or a shutdown.
        "08" | "40" | "53" | "57" => Code::DatabaseBusy,
        _ if sqlstate == LOCK_NOT_AVAILABLE => Code::DatabaseBusy,
        // Wrong credentials, or no such database.
        "28" | "3D" => Code::LoginRefused,
        // A fault in the server's system, its configuration or itself.
        "58" | "F0" | "XX" => Code::DatabaseFailed,
        _ => Code::SqlError,
    }
}

fn connection_failure(error: &Error) -> Failure {
    if let Some(tls) = cause::<rustls::Error>(error) {
        Failure::of(Code::TlsFailed, format!("TLS with the database failed: {tls}"))
    } else if error.is_closed() || cause::<std::io::Error>(error).is_some() {
        Failure::of(Code::ConnectionFailed, "the connection to the database failed").because(error)
    } else {
        Failure::of(Code::DatabaseFailed, "the database cannot be used as it is set up").because(error)
    }
}

/// Whether an insert failed because of some row in it: one key twice in an upsert, bad data, a broken
/// constraint, a row that is too large, or a trigger's refusal.
pub(super) fn is_about_a_row(error: &Error) -> bool {
    error.code().is_some_and(|sqlstate| matches!(&sqlstate.code()[..2], "21" | "22" | "23" | "54" | "P0"))
}

#[cfg(test)]
mod tests {
    use sluicegate_workflow::ErrorKind;
    use tokio_postgres::error::SqlState;

    use super::*;

    #[test]
    fn only_what_may_pass_is_temporary() {
        let is_temporary = |sqlstate: SqlState| code_of(sqlstate.code()).kind() == Some(ErrorKind::Temporary);
        assert!(is_temporary(SqlState::T_R_DEADLOCK_DETECTED));
        assert!(is_temporary(SqlState::LOCK_NOT_AVAILABLE));
        assert!(!is_temporary(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE));
        assert!(!is_temporary(SqlState::INVALID_PASSWORD));
        assert!(!is_temporary(SqlState::SYNTAX_ERROR));
    }
}

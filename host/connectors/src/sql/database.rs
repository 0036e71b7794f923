//! The `database` key: which database it names, and what an activity must be granted to use that.

use std::path::Path;

use sluicegate_workflow::{Destination, Failure, Grants, Origin};
use url::Url;

use super::sqlite;
use crate::invalid_config;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

pub(super) enum Database<'a> {
    Postgres(Url),
    Sqlite(&'a Path),
}

impl<'a> Database<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, Failure> {
        let Some((scheme, rest)) = text.split_once("://") else { return Ok(Self::Sqlite(Path::new(text))) };
        if matches!(scheme, "postgres" | "postgresql")
            && let Ok(url) = Url::parse(&format!("postgres://{rest}"))
        {
            return Ok(Self::Postgres(url));
        }
        Err(invalid_config("`database` is `postgres://USER@HOST:PORT/NAME`, or the path of a SQLite file"))
    }
}

/// Checks `database` before the run, and says what it needs.
pub(super) fn required_grants(database: &str, access: Access) -> Result<Grants, Failure> {
    match Database::parse(database)? {
        Database::Postgres(url) if url.password().is_some() => {
            Err(invalid_config("`database` holds a password").hint("give it as `password: { secret: NAME }`"))
        }
        Database::Postgres(url) => {
            let server = Origin::of(&url).map(Destination::Origin);
            Ok(Grants { net: server.into_iter().collect(), ..Grants::default() })
        }
        // The whole of it is a secret, which is not known yet. Its grant is checked when it is opened.
        Database::Sqlite(_) if database.starts_with("[secret ") => Ok(Grants::default()),
        Database::Sqlite(path) => Ok(sqlite::required_grants(path, access)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_needs_its_server_or_its_folder() {
        let needs = |database, access| required_grants(database, access).unwrap().to_string();
        assert_eq!(
            needs("postgresql://me@db.test/a", Access::Read),
            r#"allow: { net: ["postgres://db.test"] }"#
        );
        assert_eq!(needs("data/a.db", Access::Read), "allow: { read: [data] }");
        assert_eq!(needs("a.db", Access::Write), "allow: { write: [.] }");
        assert_eq!(needs("[secret URL]", Access::Write), "allow: {}");
    }

    #[test]
    fn a_password_in_the_url_and_another_scheme_are_refused() {
        required_grants("postgres://me:hunter2@db.test/a", Access::Read).unwrap_err();
        required_grants("mysql://db.test/a", Access::Read).unwrap_err();
    }
}

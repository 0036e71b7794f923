//! PostgreSQL, and the connection to it.
//!
//! Values go both ways as text that the server itself spells and parses, so none is rounded and no type
//! needs code of its own here. The socket comes from the runtime, which checks the activity's grants.
//! What the SQL may do on the server is up to the user's role there.

mod encode;
mod error;
mod load;
mod query;

use percent_encoding::percent_decode_str;
use sluicegate_runtime::native::Context;
use sluicegate_runtime::net::{host_of, tls_config};
use sluicegate_workflow::{Failure, Origin};
use tokio::net::TcpStream;
use tokio_postgres::config::SslMode;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use self::error::to_failure;
use crate::invalid_config;

pub(super) struct Postgres {
    client: Client,
    /// Dropping it hangs up, and the server rolls back.
    _connection: AbortOnDropHandle<Result<(), Error>>,
    /// Whether the temporary table that an upsert goes through has been created.
    has_staging_table: bool,
}

impl Postgres {
    pub(super) async fn connect(
        url: &Url,
        password: Option<&str>,
        context: &Context,
    ) -> Result<Self, Failure> {
        let config = client_config(url, password)?;
        let stream = context.connect(url).await?;

        // The client wants TLS settings even if it will not use them, and the real roots are slow to load.
        let tls = match config.get_ssl_mode() {
            SslMode::Disable => tls_config(rustls::RootCertStore::empty()),
            _ => context.network().tls().clone(),
        };
        let tls =
            MakeTlsConnect::<TcpStream>::make_tls_connect(&mut MakeRustlsConnect::new(tls), host_of(url))
                .map_err(|_| invalid_config("`database` has no valid host"))?;
        let (client, connection) = config.connect_raw(stream, tls).await.map_err(to_failure)?;
        let connection = AbortOnDropHandle::new(tokio::spawn(connection));

        // With this, the server gives up a statement soon after we hang up. Versions before 14 refuse it.
        let _ = client.batch_execute("SET client_connection_check_interval = 250").await;
        client
            .batch_execute("SET bytea_output = hex; SET extra_float_digits = 3")
            .await
            .map_err(to_failure)?;
        Ok(Self { client, _connection: connection, has_staging_table: false })
    }
}

fn client_config(url: &Url, password: Option<&str>) -> Result<Config, Failure> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut config = Config::new();
    config.ssl_mode(ssl_mode(url)?);
    if url.username().is_empty() {
        return Err(invalid_config("`database` needs a user: `postgres://USER@HOST:PORT/NAME`"));
    }
    config.user(decode(url.username()));
    config.dbname(decode(url.path().trim_start_matches('/')));
    config.application_name("sluicegate");
    // The URL can hold a password only if the whole of it is a secret.
    if let Some(password) = password.map(str::to_owned).or(url.password().map(decode)) {
        config.password(password);
    }
    Ok(config)
}

/// TLS is required unless the server is on loopback or the URL says otherwise. Whenever it is used, the
/// certificate is verified.
fn ssl_mode(url: &Url) -> Result<SslMode, Failure> {
    let is_loopback = Origin::of(url).is_some_and(|origin| origin.is_loopback());
    let mut mode = if is_loopback { SslMode::Disable } else { SslMode::Require };
    for (key, value) in url.query_pairs() {
        mode = match (key.as_ref(), value.as_ref()) {
            ("sslmode", "disable") => SslMode::Disable,
            ("sslmode", "require" | "verify-full") => SslMode::Require,
            _ => {
                return Err(invalid_config(
                    "the only option of `database` is `sslmode`, as `disable`, `require` or `verify-full`",
                ));
            }
        };
    }
    Ok(mode)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_except_on_loopback_and_never_merely_preferred() {
        let mode = |url: &str| ssl_mode(&url.parse().unwrap());
        assert_eq!(mode("postgres://me@db.test/a"), Ok(SslMode::Require));
        assert_eq!(mode("postgres://me@db.test/a?sslmode=disable"), Ok(SslMode::Disable));
        assert_eq!(mode("postgres://me@localhost/a"), Ok(SslMode::Disable));
        assert_eq!(mode("postgres://me@localhost/a?sslmode=require"), Ok(SslMode::Require));
        mode("postgres://me@db.test/a?sslmode=prefer").unwrap_err();
    }
}

//! The connection to a mail server, over a socket that the runtime has checked against the grants.

use std::error::Error;
use std::sync::Arc;

use lettre::transport::smtp::Error as SmtpError;
use lettre::transport::smtp::client::{AsyncSmtpConnection, AsyncTokioStream, Certificate, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use sluicegate_runtime::Network;
use sluicegate_runtime::native::Context;
use sluicegate_runtime::net::{cause, host_of};
use sluicegate_workflow::{Code, Failure};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::config::{Encryption, Server};
use super::tls_stream::TlsStream;
use crate::invalid_config;

pub(super) async fn connect(server: &Server, context: &Context) -> Result<AsyncSmtpConnection, Failure> {
    let socket = context.connect(&server.url).await?;
    let host = host_of(&server.url);
    match server.encryption {
        Encryption::None => greet(socket).await,
        Encryption::FromTheStart => greet(handshake(socket, host, context.network()).await?).await,
        Encryption::StartTls => {
            let mut connection = greet(socket).await?;
            start_tls(&mut connection, host, context.network()).await?;
            Ok(connection)
        }
    }
}

async fn greet(stream: impl AsyncTokioStream + 'static) -> Result<AsyncSmtpConnection, Failure> {
    AsyncSmtpConnection::connect_with_transport(Box::new(stream), &ClientId::default())
        .await
        .map_err(to_failure)
}

async fn handshake(socket: TcpStream, host: &str, network: &Network) -> Result<TlsStream, Failure> {
    let name = host.to_owned().try_into().map_err(|_| invalid_config("`server` has no valid host"))?;
    let connector = TlsConnector::from(Arc::new(network.tls().clone()));
    let inner = connector.connect(name, socket).await.map_err(|error| connection_failure(&error))?;
    Ok(TlsStream { inner })
}

async fn start_tls(
    connection: &mut AsyncSmtpConnection,
    host: &str,
    network: &Network,
) -> Result<(), Failure> {
    if !connection.can_starttls() {
        return Err(Failure::of(Code::TlsFailed, "the mail server does not offer STARTTLS")
            .hint("set `tls: false` to send in the clear"));
    }
    // lettre makes its own TLS settings here, so it has to be given the runtime's extra roots.
    let mut parameters = TlsParameters::builder(host.to_owned());
    for root in network.extra_roots() {
        if let Ok(certificate) = Certificate::from_der(root.to_vec()) {
            parameters = parameters.add_root_certificate(certificate);
        }
    }
    let parameters = parameters.build_rustls().map_err(to_failure)?;
    connection.starttls(parameters, &ClientId::default()).await.map_err(to_failure)
}

pub(super) fn to_failure(error: SmtpError) -> Failure {
    if error.is_transient() {
        Failure::of(Code::SmtpDeferred, format!("the mail server said to try later: {error}"))
    } else if error.is_permanent() || error.is_client() {
        Failure::of(Code::SmtpRefused, format!("the mail was refused: {error}"))
    } else {
        connection_failure(&error)
    }
}

fn connection_failure(error: &(dyn Error + 'static)) -> Failure {
    if let Some(tls) = cause::<rustls::Error>(error) {
        Failure::of(Code::TlsFailed, format!("TLS with the mail server failed: {tls}"))
    } else {
        Failure::of(Code::ConnectionFailed, format!("the connection to the mail server failed: {error}"))
    }
}

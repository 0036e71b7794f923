//! The connector `deliver-to-smtp`.

use lettre::Message;
use lettre::message::header::ContentType;
use lettre::message::{Attachment, Mailbox, MessageBuilder, MultiPart, SinglePart};
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, AsyncTokioStream, Certificate, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_workflow::{Code, Destination, Failure, Grants, Origin, Size};
use tokio::net::TcpStream;
use url::Url;

use crate::{Texts, describe, invalid};
use sluicegate_runtime::native::{Context, Error, NativeActivity, async_trait, parse_config};
use sluicegate_runtime::net::{cause, host_of};
use sluicegate_runtime::{Content, Description, Port};

const LARGEST_MAIL: Size = Size::mib(32);

/// The activity `deliver-to-smtp`.
pub struct DeliverToSmtp;

#[async_trait]
impl NativeActivity for DeliverToSmtp {
    fn name(&self) -> &str {
        "deliver-to-smtp"
    }

    fn describe(&self) -> Description {
        let summary = "Sends its input as one mail when the input is complete, and nothing if it is empty. 4xx is a temporary error.";
        let input = Port::new("input", Content::Bytes, "The body, or the attachment. At most 32 MiB.");
        describe::<Config>(self.name(), summary).with_input(input)
    }

    fn check(&self, config: &str) -> Result<Grants, Failure> {
        let config: Config = parse_config(config)?;
        config.headers()?;
        let (_, origin) = config.server()?;
        Ok(Grants { net: vec![Destination::Origin(origin)], ..Grants::default() })
    }

    async fn run(&self, config: &str, context: &Context) -> Result<(), Error> {
        deliver(parse_config(config)?, context).await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// `smtp://HOST:PORT` for STARTTLS, or `smtps://HOST:PORT` for TLS from the start. `allow.net` must grant it.
    server: String,
    /// The sender, such as `Reports <reports@example.com>`.
    from: String,
    /// One recipient, or a list.
    to: Texts,
    /// The subject.
    #[serde(default)]
    subject: String,
    /// The user to log in as.
    user: Option<String>,
    /// That user's password, as `{ secret: NAME }`.
    #[schemars(extend("x-secret" = true))]
    password: Option<String>,
    /// Whether `smtp://` needs STARTTLS. True unless it is set, or the server is on loopback.
    tls: Option<bool>,
    /// A file name, under which the input is attached.
    attach: Option<String>,
    /// With `attach`: the body.
    #[serde(default)]
    message: String,
}

impl Config {
    fn server(&self) -> Result<(Url, Origin), Failure> {
        let url = Url::parse(&self.server)
            .ok()
            .filter(|url| matches!(url.scheme(), "smtp" | "smtps") && url.username().is_empty());
        let server = url.and_then(|url| Origin::of(&url).map(|origin| (url, origin)));
        let (url, origin) = server
            .ok_or_else(|| invalid("`server` is like `smtp://mail.example.com:587`, without credentials"))?;
        if self.user.is_some() != self.password.is_some() {
            return Err(invalid("give both `user` and `password`, or neither"));
        } else if self.user.is_some()
            && self.tls == Some(false)
            && url.scheme() == "smtp"
            && !origin.is_loopback()
        {
            return Err(invalid("a password is not sent to another machine without TLS"));
        }
        Ok((url, origin))
    }

    fn headers(&self) -> Result<MessageBuilder, Failure> {
        let mailbox = |text: &String| {
            text.trim().parse::<Mailbox>().map_err(|_| invalid(format!("{text:?} is not one mail address")))
        };
        let headers =
            Message::builder().from(mailbox(&self.from)?).subject(self.subject.replace(['\r', '\n'], " "));
        self.to.iter().try_fold(headers, |headers, to| Ok(headers.to(mailbox(to)?)))
    }

    fn mail(&self, content: Vec<u8>, key: &str) -> Result<Message, Failure> {
        let headers = self.headers()?.message_id(Some(format!("<{key}@sluicegate.invalid>")));
        let mail = if let Some(name) = &self.attach {
            let kind = ContentType::parse(mime::APPLICATION_OCTET_STREAM.as_ref())
                .map_err(|error| invalid(error.to_string()))?;
            let body = MultiPart::mixed().singlepart(SinglePart::plain(self.message.clone()));
            headers.multipart(body.singlepart(Attachment::new(name.clone()).body(content, kind)))
        } else {
            let not_text = |_| {
                Failure::of(Code::InvalidUtf8, "the input is not UTF-8 text")
                    .hint("send it as a file, with `attach`")
            };
            headers.singlepart(SinglePart::plain(String::from_utf8(content).map_err(not_text)?))
        };
        mail.map_err(|error| invalid(error.to_string()))
    }
}

async fn deliver(config: Config, context: &Context) -> Result<(), Error> {
    let reader = context.input("input")?;
    let mut content = Vec::new();
    while let Some(batch) = reader.read().await? {
        content.extend_from_slice(batch.bytes());
        if content.len() > LARGEST_MAIL.bytes() {
            return Err(
                Failure::of(Code::MailTooLarge, format!("the input is larger than {LARGEST_MAIL}")).into()
            );
        }
    }
    if content.is_empty() {
        return Ok(());
    }
    let mail = config.mail(content, &context.idempotency_key())?;
    let mut connection = connect(&config, context).await?;
    if let Some((user, password)) = config.user.zip(config.password) {
        let credentials = Credentials::new(user, password);
        connection.auth(&[Mechanism::Plain, Mechanism::Login], &credentials).await.map_err(blame)?;
    }
    connection.send(mail.envelope(), &mail.formatted()).await.map_err(blame)?;
    // The mail has been taken, so a server that is slow to say goodbye must not fail it.
    let _ = tokio::time::timeout(sluicegate_runtime::advanced::GRACE / 2, connection.quit()).await;
    Ok(())
}

#[derive(Debug)]
struct Secure(tokio_rustls::client::TlsStream<TcpStream>);

async fn connect(config: &Config, context: &Context) -> Result<AsyncSmtpConnection, Failure> {
    let ((url, origin), name) = (config.server()?, ClientId::default());
    let (stream, host) = (context.connect(&url).await?, host_of(&url));
    if url.scheme() == "smtps" {
        let server = host.to_owned().try_into().map_err(|_| invalid("`server` has no valid host"))?;
        let connector =
            tokio_rustls::TlsConnector::from(std::sync::Arc::new(context.network().tls().clone()));
        let secure = connector.connect(server, stream).await.map_err(|error| lost(&error))?;
        return AsyncSmtpConnection::connect_with_transport(Box::new(Secure(secure)), &name)
            .await
            .map_err(blame);
    }
    let mut connection =
        AsyncSmtpConnection::connect_with_transport(Box::new(stream), &name).await.map_err(blame)?;
    if config.tls.unwrap_or(!origin.is_loopback()) {
        if !connection.can_starttls() {
            return Err(Failure::of(Code::TlsFailed, "the mail server does not offer STARTTLS")
                .hint("set `tls: false` to send in the clear"));
        }
        let roots = context
            .network()
            .extra_roots()
            .iter()
            .filter_map(|root| Certificate::from_der(root.to_vec()).ok());
        let tls =
            roots.fold(TlsParameters::builder(host.to_owned()), |tls, root| tls.add_root_certificate(root));
        connection.starttls(tls.build_rustls().map_err(blame)?, &name).await.map_err(blame)?;
    }
    Ok(connection)
}

fn blame(error: lettre::transport::smtp::Error) -> Failure {
    if error.is_transient() {
        Failure::of(Code::SmtpDeferred, format!("the mail server said to try later: {error}"))
    } else if error.is_permanent() || error.is_client() {
        Failure::of(Code::SmtpRefused, format!("the mail was refused: {error}"))
    } else {
        lost(&error)
    }
}

fn lost(error: &(dyn std::error::Error + 'static)) -> Failure {
    match cause::<rustls::Error>(error) {
        Some(tls) => Failure::of(Code::TlsFailed, format!("TLS with the mail server failed: {tls}")),
        None => {
            Failure::of(Code::ConnectionFailed, format!("the connection to the mail server failed: {error}"))
        }
    }
}

impl AsyncTokioStream for Secure {
    fn peer_addr(&self) -> std::io::Result<std::net::SocketAddr> {
        self.0.get_ref().0.peer_addr()
    }
}

/// lettre takes only a stream of its own trait, which cannot be given to a foreign type.
mod forward {
    use std::io::Result;
    use std::pin::Pin;
    use std::task::{Context, Poll};

    use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

    impl AsyncRead for super::Secure {
        fn poll_read(
            mut self: Pin<&mut Self>,
            cx: &mut Context<'_>,
            into: &mut ReadBuf<'_>,
        ) -> Poll<Result<()>> {
            Pin::new(&mut self.0).poll_read(cx, into)
        }
    }

    impl AsyncWrite for super::Secure {
        fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<Result<usize>> {
            Pin::new(&mut self.0).poll_write(cx, bytes)
        }

        fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
            Pin::new(&mut self.0).poll_flush(cx)
        }

        fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
            Pin::new(&mut self.0).poll_shutdown(cx)
        }
    }
}

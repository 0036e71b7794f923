//! The connector `deliver-to-smtp`.
//!
//! It reads its whole input before it connects, so a stream that is cut off sends no mail. A mail cannot
//! be taken back, and a crash just after the server has accepted it leads to a second copy. The
//! `Message-ID` is made from the idempotency key, so that the recipient can tell that it is the same mail.

mod config;
mod connection;
mod tls_stream;

use lettre::transport::smtp::authentication::Mechanism;
use sluicegate_runtime::advanced::GRACE;
use sluicegate_runtime::native::{Context, Error, NativeActivity, async_trait, parse_config};
use sluicegate_runtime::{Content, Description, Port};
use sluicegate_workflow::{Code, Destination, Failure, Grants, Size};

use self::config::Config;
use self::connection::{connect, to_failure};
use crate::describe;

const LARGEST_MAIL: Size = Size::mib(32);

/// The activity `deliver-to-smtp`.
pub struct DeliverToSmtp;

#[async_trait]
impl NativeActivity for DeliverToSmtp {
    fn name(&self) -> &str {
        "deliver-to-smtp"
    }

    fn describe(&self) -> Description {
        let summary = "Sends its input as one mail when the input is complete, and nothing if it is empty. A reply of 4xx is a temporary error.";
        let input = Port::new("input", Content::Bytes, "The body, or the attachment. At most 32 MiB.");
        describe::<Config>(self.name(), summary).with_input(input)
    }

    fn check(&self, config: &str) -> Result<Grants, Failure> {
        let config: Config = parse_config(config)?;
        config.headers()?;
        let server = config.server()?;
        Ok(Grants { net: vec![Destination::Origin(server.origin)], ..Grants::default() })
    }

    async fn run(&self, config: &str, context: &Context) -> Result<(), Error> {
        let config: Config = parse_config(config)?;
        let content = read_input(context).await?;
        if content.is_empty() {
            return Ok(());
        }
        let mail = config.mail(content, &context.idempotency_key())?;

        let mut connection = connect(&config.server()?, context).await?;
        if let Some(credentials) = config.credentials() {
            connection.auth(&[Mechanism::Plain, Mechanism::Login], &credentials).await.map_err(to_failure)?;
        }
        connection.send(mail.envelope(), &mail.formatted()).await.map_err(to_failure)?;
        // The mail has been taken, so a server that is slow to say goodbye must not fail it.
        let _ = tokio::time::timeout(GRACE / 2, connection.quit()).await;
        Ok(())
    }
}

async fn read_input(context: &Context) -> Result<Vec<u8>, Error> {
    let input = context.input("input")?;
    let mut content = Vec::new();
    while let Some(batch) = input.read().await? {
        content.extend_from_slice(batch.bytes());
        if content.len() > LARGEST_MAIL.bytes() {
            let message = format!("the input is larger than {LARGEST_MAIL}");
            return Err(Failure::of(Code::MailTooLarge, message).into());
        }
    }
    Ok(content)
}

//! The configuration of `deliver-to-smtp`, and the server and the mail that it describes.

use lettre::Message;
use lettre::message::header::ContentType;
use lettre::message::{Attachment, Mailbox, MessageBuilder, MultiPart, SinglePart};
use lettre::transport::smtp::authentication::Credentials;
use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_workflow::{Code, Failure, Origin};
use url::Url;

use crate::{OneOrMany, invalid_config};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Config {
    /// `smtp://HOST:PORT` for STARTTLS, or `smtps://HOST:PORT` for TLS from the start. `allow.net` must grant it.
    server: String,
    /// The sender, such as `Reports <reports@example.com>`.
    from: String,
    /// One recipient, or a list.
    to: OneOrMany,
    /// The subject.
    #[serde(default)]
    subject: String,
    /// The user to log in as.
    user: Option<String>,
    /// That user's password, as `{ secret: NAME }`.
    #[schemars(extend("x-secret" = true))]
    password: Option<String>,
    /// Whether `smtp://` must use STARTTLS. The default is true, except on a loopback address.
    tls: Option<bool>,
    /// A file name, under which the input is attached.
    attach: Option<String>,
    /// With `attach`: the body.
    #[serde(default)]
    message: String,
}

pub(super) struct Server {
    pub(super) url: Url,
    pub(super) origin: Origin,
    pub(super) encryption: Encryption,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Encryption {
    None,
    /// The server has to offer it. There is no falling back to the clear.
    StartTls,
    FromTheStart,
}

impl Config {
    pub(super) fn server(&self) -> Result<Server, Failure> {
        let malformed =
            || invalid_config("`server` is like `smtp://mail.example.com:587`, without credentials");
        let url = Url::parse(&self.server).map_err(|_| malformed())?;
        if !matches!(url.scheme(), "smtp" | "smtps") || !url.username().is_empty() {
            return Err(malformed());
        }
        let origin = Origin::of(&url).ok_or_else(malformed)?;
        let encryption = if url.scheme() == "smtps" {
            Encryption::FromTheStart
        } else if self.tls.unwrap_or(!origin.is_loopback()) {
            Encryption::StartTls
        } else {
            Encryption::None
        };

        if self.user.is_some() != self.password.is_some() {
            return Err(invalid_config("give both `user` and `password`, or neither"));
        }
        if self.password.is_some() && encryption == Encryption::None && !origin.is_loopback() {
            return Err(invalid_config("a password is not sent to another machine without TLS"));
        }
        Ok(Server { url, origin, encryption })
    }

    pub(super) fn credentials(&self) -> Option<Credentials> {
        Some(Credentials::new(self.user.clone()?, self.password.clone()?))
    }

    pub(super) fn headers(&self) -> Result<MessageBuilder, Failure> {
        // A subject may come from an error message of several lines.
        let subject = self.subject.replace(['\r', '\n'], " ");
        let mut headers = Message::builder().from(parse_mailbox(&self.from)?).subject(subject);
        for recipient in self.to.as_slice() {
            headers = headers.to(parse_mailbox(recipient)?);
        }
        Ok(headers)
    }

    /// The mail that has `content` as its body, or as its attachment.
    pub(super) fn mail(&self, content: Vec<u8>, idempotency_key: &str) -> Result<Message, Failure> {
        let headers = self.headers()?.message_id(Some(format!("<{idempotency_key}@sluicegate.invalid>")));
        let mail = if let Some(file_name) = &self.attach {
            let content_type = ContentType::parse(mime::APPLICATION_OCTET_STREAM.as_ref())
                .map_err(|error| invalid_config(error.to_string()))?;
            let body = SinglePart::plain(self.message.clone());
            let attachment = Attachment::new(file_name.clone()).body(content, content_type);
            headers.multipart(MultiPart::mixed().singlepart(body).singlepart(attachment))
        } else {
            let Ok(text) = String::from_utf8(content) else {
                return Err(Failure::of(Code::InvalidUtf8, "the input is not UTF-8 text")
                    .hint("send it as a file, with `attach`"));
            };
            headers.singlepart(SinglePart::plain(text))
        };
        mail.map_err(|error| invalid_config(error.to_string()))
    }
}

fn parse_mailbox(text: &str) -> Result<Mailbox, Failure> {
    text.trim().parse().map_err(|_| invalid_config(format!("{text:?} is not one mail address")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn config(server: &str) -> Config {
        serde_json::from_value(json!({ "server": server, "from": "a@a.test", "to": "b@b.test" })).unwrap()
    }

    #[test]
    fn tls_is_the_default_except_on_loopback_and_a_password_needs_it() {
        let encryption = |config: Config| config.server().map(|server| server.encryption);
        assert_eq!(encryption(config("smtp://mail.test")), Ok(Encryption::StartTls));
        assert_eq!(encryption(config("smtps://localhost")), Ok(Encryption::FromTheStart));
        assert_eq!(encryption(config("smtp://localhost")), Ok(Encryption::None));

        let in_the_clear = |server| Config {
            tls: Some(false),
            user: Some("me".into()),
            password: Some("x".into()),
            ..config(server)
        };
        assert_eq!(encryption(in_the_clear("smtp://localhost")), Ok(Encryption::None));
        encryption(in_the_clear("smtp://mail.test")).unwrap_err();
    }

    #[test]
    fn a_mail_is_known_by_its_key_and_a_subject_cannot_add_a_header() {
        let config = Config { subject: "Hi\nBcc: c@c.test".into(), ..config("smtp://mail.test") };
        let mail = String::from_utf8(config.mail(b"body".to_vec(), "key").unwrap().formatted()).unwrap();
        assert!(mail.contains("Message-ID: <key@sluicegate.invalid>\r\n"), "{mail}");
        assert!(mail.contains("Subject: Hi Bcc: c@c.test\r\n"), "{mail}");
    }

    #[test]
    fn what_is_not_text_can_only_be_attached() {
        assert_eq!(config("smtp://mail.test").mail(vec![0xff], "key").unwrap_err().code, Code::InvalidUtf8);

        let config = Config { attach: Some("a.bin".into()), ..config("smtp://mail.test") };
        let mail = String::from_utf8(config.mail(vec![0xff], "key").unwrap().formatted()).unwrap();
        assert!(mail.contains(r#"attachment; filename="a.bin""#), "{mail}");
    }
}

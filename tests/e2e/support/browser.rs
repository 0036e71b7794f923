//! Headless Chromium, through WebDriver.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::services::free_port;
use super::{Project, Running, wait_until};
use crate::PATIENCE;

pub struct Browser {
    session: String,
    http: reqwest::blocking::Client,
    _driver: Running,
}

impl Browser {
    pub fn start(project: &Project) -> Self {
        let port = free_port();
        let mut command = project.program("chromedriver");
        command.arg(format!("--port={port}"));
        let http = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(PATIENCE)
            .build()
            .unwrap();
        let mut browser = Self {
            session: format!("http://127.0.0.1:{port}/session"),
            http,
            _driver: project.serve(command, port),
        };
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update \
            --disable-sync --hide-scrollbars --window-size=1180,1000";
        let mut flags: Vec<&str> = flags.split_whitespace().collect();
        if rustix::process::geteuid().is_root() {
            // Chromium does not start as root without this.
            flags.push("--no-sandbox");
        }
        let wanted =
            json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session +=
            &format!("/{}", session["sessionId"].as_str().unwrap_or_else(|| panic!("{session}")));
        browser
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let response = self.http.post(format!("{}{path}", self.session)).json(&body).send().unwrap();
        let mut answer: Value = response.json().unwrap();
        answer["value"].take()
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Waits until something that `selector` matches has `part` in its text.
    #[track_caller]
    pub fn shows(&self, selector: &str, part: &str) -> &Self {
        let test = format!(
            "[...document.querySelectorAll({})].some((found) => found.textContent.includes({}))",
            json!(selector),
            json!(part)
        );
        wait_until(&format!("{selector} shows {part}"), || self.evaluate(&test) == true);
        self
    }

    /// Does `what` to the element at an XPath, once there is one.
    fn act(&self, xpath: &str, what: &str, body: Value) {
        wait_until(xpath, || {
            let found = self.post("/element", json!({ "using": "xpath", "value": xpath }));
            let id = found["element-6066-11e4-a52e-4f735466cecf"].as_str();
            id.is_some_and(|id| self.post(&format!("/element/{id}/{what}"), body.clone()).is_null())
        });
    }

    pub fn click(&self, label: &str) -> &Self {
        self.act(&format!("//*[self::a or self::button or self::summary][.='{label}']"), "click", json!({}));
        self
    }

    pub fn enter(&self, text: &str) -> &Self {
        self.act("//input", "value", json!({ "text": format!("{text}\n") }));
        self
    }

    /// Saves a picture in `target/tmp/screenshots`.
    pub fn screenshot(&self, name: &str) {
        let picture: Value =
            self.http.get(format!("{}/screenshot", self.session)).send().unwrap().json().unwrap();
        let folder = super::cache().with_file_name("screenshots");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(
            folder.join(format!("{name}.png")),
            BASE64_STANDARD.decode(picture["value"].as_str().unwrap()).unwrap(),
        )
        .unwrap();
    }

    /// The errors in the page's console since the last call.
    pub fn errors(&self) -> Value {
        self.post("/se/log", json!({ "type": "browser" }))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This ends Chromium, which killing the driver would not.
        let _ = self.http.delete(&self.session).send();
    }
}

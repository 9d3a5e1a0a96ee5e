//! Headless Chromium, through as much of WebDriver as the tests use.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use axum::body::Body;
use axum::http::request::Builder;
use axum::http::{Request, StatusCode};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use sybra::testing::Lab;

use crate::supervision::until;

/// The browser looks up no name, so it can reach nothing but loopback.
const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1000,1000",
];

/// Dropping it ends the driver and the browser.
pub struct Browser {
    driver: Child,
    url: String,
}

impl Browser {
    pub async fn start(lab: &Lab) -> Self {
        let program = lab.env().which("chromedriver").expect("scripts/install-tools installs it");
        #[expect(clippy::disallowed_methods, reason = "the browser stands for the user's own")]
        let mut command = Command::new(program);
        command.arg("--port=0").env_clear().env("PATH", lab.env().get("PATH").unwrap());
        command.env("HOME", lab.home()).env("TMPDIR", lab.root()).process_group(0);
        let driver = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut browser = Self { driver, url: String::new() };

        let lines = BufReader::new(browser.driver.stdout.as_mut().unwrap()).lines();
        let ready = lines.map(Result::unwrap).find(|line| line.contains("successfully")).unwrap();
        let port = ready.trim_end_matches('.').rsplit(' ').next().unwrap();
        browser.url = format!("http://127.0.0.1:{port}/session");

        let flags =
            Vec::from_iter(FLAGS.into_iter().chain(geteuid().is_root().then_some("--no-sandbox")));
        let wanted =
            json!({ "goog:chromeOptions": { "args": flags }, "timeouts": { "implicit": 120_000 } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } })).await;
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    pub async fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url })).await;
    }

    pub async fn fill(&self, selector: &str, text: &str) {
        self.post(&format!("{}/value", self.find(selector).await), json!({ "text": text })).await;
    }

    pub async fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.find(selector).await), json!({})).await;
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
            .await
    }

    /// Waits for `text` to be visible.
    pub async fn shows(&self, text: &str) {
        until(&format!("`{text}` on the page"), async || {
            let page = self.evaluate("document.body.innerText").await;
            let failure = self.evaluate("document.querySelector('.failed')?.innerText").await;
            assert_eq!(failure, Value::Null);
            page.as_str().unwrap().contains(text)
        })
        .await;
    }

    /// Saves a picture of the page in Cargo's folder for tests' files.
    pub async fn photograph(&self, name: &str) {
        let picture = self.call(Request::get(format!("{}/screenshot", self.url)), None).await;
        let bytes = BASE64_STANDARD.decode(picture.as_str().unwrap()).unwrap();
        std::fs::write(format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR")), bytes).unwrap();
    }

    async fn find(&self, selector: &str) -> String {
        let found =
            self.post("/element", json!({ "using": "css selector", "value": selector })).await;
        format!(
            "/element/{}",
            found.as_object().unwrap().values().next().unwrap().as_str().unwrap()
        )
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        self.call(Request::post(format!("{}{path}", self.url)), Some(&body)).await
    }

    async fn call(&self, request: Builder, body: Option<&Value>) -> Value {
        let (status, text) = fetch(request, body).await;
        assert!(status.is_success(), "{text:.1000}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        kill_process_group(Pid::from_child(&self.driver), Signal::KILL).ok();
        self.driver.wait().ok();
    }
}

pub async fn fetch(request: Builder, body: Option<&Value>) -> (StatusCode, String) {
    let body = body.map_or(Body::empty(), |body| body.to_string().into());
    let request = request.header("content-type", "application/json").body(body).unwrap();
    let client = Client::builder(TokioExecutor::new()).build_http();
    let (head, body) = client.request(request).await.unwrap().into_parts();
    let bytes = axum::body::to_bytes(Body::new(body), usize::MAX).await.unwrap();
    (head.status, String::from_utf8_lossy(&bytes).into())
}

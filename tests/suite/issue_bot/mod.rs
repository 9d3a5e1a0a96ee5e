//! The example bot, with the real agents, `gh` and a browser.

mod browser;
#[expect(dead_code, reason = "its `main` only chooses the port and the folders")]
#[path = "../../../examples/issue_bot/main.rs"]
mod example;

use std::time::Duration;

use axum::http::Request;
use serde_json::json;
use sybra::testing::{Lab, Script, Turn};
use sybra::{Ask, Status};

use self::browser::{Browser, fetch};
use crate::automation::forge::Forge;
use crate::supervision::{next_request, settles_as, until};

const TOKEN: &str = "a-dummy-token-0123456789";
const MARKUP: &str = "<img src=x onerror=document.title=1>";

/// A lab whose agent follows `script`, and whose reviewing agent passes anything.
async fn lab(script: Script) -> (Lab, Forge) {
    let verdict = json!({ "passed": true, "summary": "Fine.", "comments": [] });
    let script = script.on("## The patch", [Turn::text(verdict.to_string())]);
    let mut lab = Lab::with_script(script).await;
    lab.set_env("BOT_TOKEN", TOKEN);
    let forge = Forge::behind(&mut lab).await;
    (lab, forge)
}

/// Starts the bot, and gives its address.
async fn serve(lab: &Lab) -> String {
    let service = example::service(&lab.state_dir(), &lab.repo(), lab.env().clone()).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, service).into_future());
    url
}

#[tokio::test]
async fn an_issue_becomes_a_pull_request_as_a_person_watches() {
    let (lab, forge) = lab(Script::new([
        Turn::parallel([Turn::text(format!("I see {MARKUP}")), Turn::shell("cat README.md")]),
        Turn::shell("sudo touch rejected # <b>\u{202e}evil"),
        Turn::shell("ls /usr >/dev/null && echo Hello >README.md && git commit -am Greet"),
        Turn::text("The README now greets."),
    ]))
    .await;
    let (url, browser) = (serve(&lab).await, Browser::start(&lab).await);
    browser.open(&url).await;
    for (token, text) in
        [("not-the-token", "The token is missing or wrong."), (TOKEN, "Description")]
    {
        browser.fill("#token", token).await;
        browser.click("#login button").await;
        browser.shows(text).await;
    }
    browser.fill("[name=number]", "12").await;
    browser.fill("[name=title]", "Greet <i>everyone</i>").await;
    browser.fill("[name=body]", "The README is cold.").await;
    browser.click("#issue button").await;
    browser.shows("Approve").await;

    // A reload loses nothing, and all that others wrote is still text.
    browser.open(&url).await;
    for text in ["Approve", "#12 Greet <i>everyone</i>", MARKUP, r"# <b>\u{202e}evil"] {
        browser.shows(text).await;
    }
    let state = "[document.querySelectorAll('img, b, i').length, document.title, location.href]";
    assert_eq!(browser.evaluate(state).await, json!([0, "Issue bot", url]));
    browser.photograph("issue-bot").await;

    browser.fill(".request input", "no root needed").await;
    browser.click(".request [value=reject]").await;
    let waiting = "[...document.querySelectorAll('.request pre')].map(it => it.innerText).join()";
    let is_next =
        async || browser.evaluate(waiting).await.as_str().unwrap().starts_with("Bash: ls");
    until("the next request", is_next).await;
    assert_eq!(forge.changes(), []);
    browser.click(".request [value=approve]").await;
    browser.shows("Opened http://github.localhost/acme/app/pull/7").await;

    let [(_, opened)] = &forge.changes()[..] else { panic!("{:?}", forge.changes()) };
    assert_eq!(opened["title"], "Greet <i>everyone</i>");
    assert_eq!(opened["body"], "Closes #12.\n\nApproved by: agent.");
    let branch = opened["headRefName"].as_str().unwrap();
    assert_eq!(lab.sh(&format!("git -C ../remote.git show {branch}:README.md")).await, "Hello");
    assert!(lab.model().requests().iter().any(|request| request.mentions("no root needed")));
    assert_eq!(lab.sh(&format!("grep -rlF -D skip {TOKEN} \"$SYBRA_HOME\" || true")).await, "");
}

#[tokio::test]
async fn the_api_needs_the_token_and_a_restart_loses_no_issue() {
    let script = Script::new([Turn::shell("touch never")])
        .on("You were interrupted", [Turn::shell("touch fixed")]);
    let (lab, forge) = lab(script).await;
    let no_token = lab.env().clone().with("BOT_TOKEN", "short");
    assert!(example::service(&lab.state_dir(), &lab.repo(), no_token).await.is_err());

    // What an earlier process of the bot would have left.
    let earlier = lab.open().await;
    let session = earlier.session(lab.repo(), "Fix it").key("issue-3").label("issue", "3");
    let session = session.ask(Ask::Yellow).allow("Bash(touch fixed)").start().await.unwrap();
    next_request(&session).await;
    earlier.shutdown(Duration::ZERO).await;
    settles_as(&session, Status::Interrupted).await;

    let (url, issue) = (serve(&lab).await, json!({ "number": 3, "title": "Fix it" }));
    for (method, path) in [("POST", "issues"), ("POST", "requests/1"), ("GET", "feed")] {
        let request =
            || Request::builder().method(method).uri(format!("{url}api/{path}?token={TOKEN}"));
        let near_miss = request().header("authorization", format!("Bearer {}", &TOKEN[1..]));
        for request in [request(), near_miss] {
            assert_eq!(fetch(request, Some(&issue)).await.0, 401);
        }
    }
    let again = Request::post(format!("{url}api/issues"))
        .header("authorization", format!("Bearer {TOKEN}"));
    assert_eq!(fetch(again, Some(&issue)).await.1, json!(session.id()).to_string());
    until("the removal", async || session.info().await.unwrap().status == Status::Removed).await;
    assert_eq!(forge.changes().len(), 1);
}

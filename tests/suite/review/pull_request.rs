//! Pull requests, through the real `gh` and a mock of the forge on loopback.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sybra::{ErrorKind, PullRequest, Push};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::push::with_remote;
use super::*;

const URL: &str = "http://github.localhost/acme/app/pull/7";

/// The inputs of the changes that the forge was asked to make.
type Mutations = Arc<Mutex<Vec<Value>>>;

/// A bench whose `origin` looks to `gh` like a repository on the mock.
async fn with_forge() -> (Bench, Mutations) {
    let Bench { mut lab, .. } = with_remote().await;
    lab.sh("git remote set-url origin http://github.localhost/acme/app.git
        git remote set-url --push origin ../remote.git")
        .await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let proxy = format!("http://{}", listener.local_addr().unwrap());
    for (name, value) in [
        ("GH_HOST", "github.localhost"),
        ("GH_TOKEN", "dummy"),
        ("HTTP_PROXY", &proxy),
        ("HTTPS_PROXY", &proxy),
    ] {
        lab.set_env(name, value);
    }
    let mutations = Mutations::default();
    let shared = mutations.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream, shared.clone()));
        }
    });
    (Bench { sybra: lab.open().await, lab }, mutations)
}

async fn serve(stream: TcpStream, mutations: Mutations) {
    let (mut stream, mut line, mut length) = (BufReader::new(stream), String::new(), 0);
    let mut is_known = false;
    while stream.read_line(&mut line).await.unwrap() > 2 {
        let header = std::mem::take(&mut line).to_lowercase();
        is_known |= header.starts_with("authorization: token dummy");
        length =
            header.strip_prefix("content-length:").map_or(length, |n| n.trim().parse().unwrap());
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body).await.unwrap();
    let data =
        answer(&serde_json::from_slice(&body).unwrap_or_default(), &mut mutations.lock().unwrap());
    let status = if is_known { "200 OK" } else { "401 Unauthorized" };
    let head = format!("HTTP/1.1 {status}\r\ncontent-type: application/json\r\nconnection: close");
    stream
        .write_all(format!("{head}\r\n\r\n{}", json!({ "data": data })).as_bytes())
        .await
        .unwrap();
}

fn answer(request: &Value, mutations: &mut Vec<Value>) -> Value {
    let query = request["query"].as_str().unwrap_or_default();
    let own = json!({ "id": "PR7", "number": 7, "url": URL, "state": "OPEN", "isCrossRepository": false });
    if query.contains("mutation") {
        mutations.push(request["variables"]["input"].clone());
        return match query.contains("createPullRequest") {
            true => json!({ "createPullRequest": { "pullRequest": { "id": "PR7", "url": URL } } }),
            false => json!({}),
        };
    }
    if query.contains("pullRequests(") {
        let strangers = json!({
            "number": 1, "url": "http://github.localhost/acme/app/pull/1", "state": "OPEN",
            "isCrossRepository": true, "headRepositoryOwner": { "login": "stranger" },
        });
        let nodes: Vec<_> = [strangers].into_iter().chain(mutations.first().map(|_| own)).collect();
        return json!({ "repository": { "pullRequests": { "nodes": nodes } } });
    }
    if query.contains("PullRequestByNumber") {
        return json!({ "repository": { "pullRequest": own } });
    }
    let repository = json!({
        "id": "R1", "name": "app", "owner": { "login": "acme" }, "viewerPermission": "WRITE",
        "defaultBranchRef": { "name": "trunk" },
    });
    if query.contains("repo_000") {
        return json!({ "viewer": { "login": "ada" }, "repo_000": repository });
    }
    if query.contains("RepositoryInfo") { json!({ "repository": repository }) } else { json!({}) }
}

#[tokio::test]
async fn a_pull_request_is_opened_and_then_updated() {
    let (bench, mutations) = with_forge().await;
    let session = bench.session("touch one; save One").await;
    let (title, body) = ("--web $(touch x)", "@file\n`two` lines");
    let request = PullRequest::default()
        .title(title)
        .body(body)
        .draft()
        .push(Push::default().branch("topic"));
    let pushed = session.pull_request(&approve(&session).await, request).await.unwrap();
    assert_eq!(pushed.url.as_deref(), Some(URL));
    let opened = mutations.lock().unwrap()[0].clone();
    let fields = ["title", "body", "draft", "headRefName", "baseRefName"].map(|key| &opened[key]);
    assert_eq!(json!(fields), json!([title, body, true, "topic", "main"]));

    work(&session, "touch two; save Two").await;
    let pushed =
        session.pull_request(&approve(&session).await, PullRequest::default()).await.unwrap();
    assert_eq!(bench.sh("git -C ../remote.git rev-parse topic").await, pushed.commit.as_str());
    assert_eq!((pushed.url.as_deref(), mutations.lock().unwrap().len()), (Some(URL), 1));

    session
        .pull_request(&approve(&session).await, PullRequest::default().title("Better"))
        .await
        .unwrap();
    let updated = mutations.lock().unwrap()[1].clone();
    assert_eq!((&updated["pullRequestId"], &updated["title"]), (&json!("PR7"), &json!("Better")));
}

#[tokio::test]
async fn from_a_fork_it_goes_upstream_with_the_default_wording() {
    let (bench, mutations) = with_forge().await;
    bench.sh("git remote add fork http://github.localhost/ada/app.git; git remote set-url --push fork ../remote.git").await;
    let session = bench.session("touch one; save One").await;
    let request = PullRequest::default().push(Push::default().remote("fork").branch("topic"));
    session.pull_request(&approve(&session).await, request).await.unwrap();
    let opened = mutations.lock().unwrap()[0].clone();
    let fields = ["title", "body", "headRefName"].map(|key| &opened[key]);
    assert_eq!(json!(fields), json!(["Do the task", "- One\n", "ada:topic"]));
}

#[tokio::test]
async fn without_a_login_nothing_is_pushed() {
    let (mut bench, _) = with_forge().await;
    bench.lab.unset_env("GH_TOKEN");
    bench.sybra = bench.lab.open().await;
    let session = bench.session("touch one").await;
    let error =
        session.pull_request(&approve(&session).await, PullRequest::default()).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::Git && error.hint().unwrap().contains("gh auth"),
        "{error:#}"
    );
    assert_eq!(
        bench.sh("git -C ../remote.git branch --format='%(refname:short)'").await,
        "main\ntrunk"
    );
}

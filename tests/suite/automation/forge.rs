//! A mock of the forge on loopback, for the real `gh`.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::*;

pub const HEAD: &str = "1111111111111111111111111111111111111111";

#[derive(Clone, Default)]
pub struct Forge(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    pulls: Vec<Value>,
    /// The name and the input of each change that it was asked to make.
    changes: Vec<(String, Value)>,
}

impl Forge {
    /// Makes the lab's `origin` look like a repository on the mock. Pushes go to `../remote.git`.
    pub async fn behind(lab: &mut Lab) -> Self {
        lab.sh(
            "git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git fetch -q
            git remote set-url origin http://github.localhost/acme/app.git
            git remote set-url --push origin ../remote.git",
        )
        .await;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = format!("http://{}", listener.local_addr().unwrap());
        for (name, value) in [
            ("GH_HOST", "github.localhost"),
            ("GH_TOKEN", "dummy"),
            ("HTTP_PROXY", &proxy),
            ("HTTPS_PROXY", &proxy),
            ("NO_PROXY", "127.0.0.1"),
        ] {
            lab.set_env(name, value);
        }
        let forge = Self::default();
        let served = forge.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(served.clone().serve(stream));
            }
        });
        forge
    }

    /// Adds or replaces a pull request that has one check, whose earlier run was cancelled.
    pub fn set(&self, number: u64, author: &str, branch: &str, state: &str, check: &str) {
        let runs = [("CANCELLED", "2027-01-01T09:00:00Z"), (check, "2027-01-01T09:01:00Z")].map(|(end, start)| {
            json!({ "__typename": "CheckRun", "name": "tests", "status": "COMPLETED", "conclusion": end, "startedAt": start })
        });
        let commits = json!({ "nodes": [{ "commit": { "oid": HEAD, "statusCheckRollup": { "contexts": { "nodes": runs } } } }] });
        let pulls = &mut self.0.lock().unwrap().pulls;
        pulls.retain(|pull| pull["number"] != number);
        pulls.push(json!({
            "id": format!("PR{number}"), "number": number, "title": "A change", "body": "Some text",
            "url": format!("http://github.localhost/acme/app/pull/{number}"), "state": state,
            "author": { "login": author, "id": "U1" }, "headRefName": branch, "headRefOid": HEAD,
            "baseRefName": "main", "mergeable": "MERGEABLE", "mergeStateStatus": "CLEAN",
            "statusCheckRollup": commits, "commits": commits,
        }));
    }

    pub fn changes(&self) -> Vec<(String, Value)> {
        self.0.lock().unwrap().changes.clone()
    }

    async fn serve(self, stream: TcpStream) {
        let (mut stream, mut line, mut length) = (BufReader::new(stream), String::new(), 0);
        while stream.read_line(&mut line).await.unwrap() > 2 {
            let header = std::mem::take(&mut line).to_lowercase();
            length = header
                .strip_prefix("content-length:")
                .map_or(length, |it| it.trim().parse().unwrap());
        }
        let mut body = vec![0; length];
        stream.read_exact(&mut body).await.unwrap();
        let reply =
            json!({ "data": self.answer(&serde_json::from_slice(&body).unwrap_or_default()) });
        let head = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close";
        stream.write_all(format!("{head}\r\n\r\n{reply}").as_bytes()).await.unwrap();
    }

    fn answer(&self, request: &Value) -> Value {
        let (query, variables) =
            (request["query"].as_str().unwrap_or_default(), &request["variables"]);
        let State { pulls, changes } = &mut *self.0.lock().unwrap();
        if query.trim_start().starts_with("mutation") {
            let name = query.split(['{', '(']).nth(2).unwrap().trim();
            changes.push((name.into(), variables["input"].clone()));
            let made = json!({ "pullRequest": { "id": "PR7", "url": "http://github.localhost/acme/app/pull/7" } });
            return if name == "createPullRequest" { json!({ name: made }) } else { json!({}) };
        }
        if query.contains("pullRequests(") {
            let open = Vec::from_iter(pulls.iter().filter(|pull| pull["state"] == "OPEN"));
            return json!({ "repository": { "pullRequests": { "nodes": open } } });
        }
        if query.contains("pullRequest(") {
            let pull = pulls.iter().find(|pull| pull["number"] == variables["pr_number"]);
            return json!({ "repository": { "pullRequest": pull } });
        }
        let repository = json!({
            "id": "R1", "name": "app", "owner": { "login": "acme" }, "viewerPermission": "WRITE",
            "defaultBranchRef": { "name": "main" },
        });
        match (query.contains("repo_000"), query.contains("RepositoryInfo")) {
            (true, _) => json!({ "viewer": { "login": "ada" }, "repo_000": repository }),
            (_, true) => json!({ "repository": repository }),
            _ => json!({}),
        }
    }
}

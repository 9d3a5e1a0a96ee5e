//! Proposes a repository's configuration. No host is built in: each comes from a lockfile, or from
//! asking the user's own package manager where it downloads from.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use crate::backend::{Command, RepoFile};
use crate::model::{Host, HostEnv, Result};
use crate::process::Piped;
use crate::workspace::Origin;

struct Ecosystem {
    /// The files that show it is in use.
    markers: &'static [&'static str],
    /// A script that prints the addresses that its package manager is set to use.
    query: &'static str,
    check: &'static str,
}

const ECOSYSTEMS: [Ecosystem; 5] = [
    Ecosystem {
        markers: &["Cargo.toml"],
        // An index is cached in a folder named after its host, with the address of its downloads.
        query: r#"cd "${CARGO_HOME:-$HOME/.cargo}" || exit
            grep -h sparse+ config.toml
            for index in registry/index/*/config.json; do
                name=${index#registry/index/}
                [ -f "$index" ] && echo "https://${name%-*}" && grep -o '"dl": *"[^"]*"' "$index"
            done"#,
        check: "cargo test",
    },
    Ecosystem { markers: &["package.json"], query: "npm config get registry", check: "npm test" },
    Ecosystem {
        markers: &["pyproject.toml", "requirements.txt", "setup.py", "Pipfile"],
        query: "python3 -m pip install --help | grep -A2 -e '-i, --index-url'; python3 -m pip config list | grep index-url",
        check: "python3 -m pytest",
    },
    Ecosystem { markers: &["go.mod"], query: "go env GOPROXY", check: "go test ./..." },
    Ecosystem { markers: &["Gemfile"], query: "gem sources --list", check: "bundle exec rake" },
];

/// The files that name download addresses, each with what marks a line that holds one.
const LOCKFILES: [(&str, &str); 12] = [
    ("Cargo.lock", "sparse+"),
    ("package-lock.json", "\"resolved\""),
    ("npm-shrinkwrap.json", "\"resolved\""),
    ("yarn.lock", "resolved "),
    ("pnpm-lock.yaml", "tarball:"),
    (".npmrc", "registry"),
    ("uv.lock", "https://"),
    ("poetry.lock", "url = "),
    ("pdm.lock", "url = "),
    ("Pipfile.lock", "\"url\""),
    ("requirements.txt", "index-url"),
    ("Gemfile.lock", "remote:"),
];

pub(crate) async fn propose_config(origin: &Origin, env: &HostEnv) -> Result<String> {
    let files = origin.files(is_telling).await?;
    let mut hosts = BTreeSet::new();
    for RepoFile { path, bytes, .. } in &files {
        for (_, mark) in LOCKFILES.iter().filter(|(name, _)| path.ends_with(name)) {
            hosts.extend(
                String::from_utf8_lossy(bytes)
                    .lines()
                    .filter(|line| line.contains(mark))
                    .flat_map(hosts_in),
            );
        }
    }
    let mut checks = Vec::new();
    for ecosystem in &ECOSYSTEMS {
        let marks =
            |file: &&RepoFile| ecosystem.markers.iter().any(|name| file.path.ends_with(name));
        let markers: Vec<_> = files.iter().filter(marks).collect();
        if !markers.is_empty() {
            // It runs in `/`, where no file of the repository can steer it.
            let answer =
                Piped::output(Command::shell(ecosystem.query).envs(env.iter()), &[]).await?;
            hosts.extend(hosts_in(&answer.text()));
        }
        let is_at_root = markers.iter().any(|file| file.path.components().count() == 1);
        checks.extend(is_at_root.then_some(ecosystem.check));
    }
    Ok(render(&hosts, &checks))
}

fn is_telling(path: &Path) -> bool {
    let markers = ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.markers);
    markers.chain(LOCKFILES.iter().map(|(name, _)| name)).any(|name| path.ends_with(name))
}

/// The hosts of the web addresses in `text`. Those of git repositories are left out, since a forge
/// that can be fetched from can also be pushed to.
fn hosts_in(text: &str) -> Vec<Host> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'(),|".contains(c));
    let host = |word: &str| {
        let (scheme, rest) = word.split_once("://")?;
        let is_git = scheme.contains("git") || rest.contains(".git#") || rest.ends_with(".git");
        let authority = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
        let host: Host = authority.parse().ok()?;
        ((scheme.ends_with("http") || scheme.ends_with("https")) && !is_git && !host.is_wildcard())
            .then_some(host)
    };
    words.filter_map(host).collect()
}

fn render(hosts: &BTreeSet<Host>, checks: &[&str]) -> String {
    let list = |items: Vec<String>| {
        let lines = items.iter().fold(String::new(), |mut lines, item| {
            writeln!(lines, "    {item:?},").ok();
            lines
        });
        if lines.is_empty() { "[]".into() } else { format!("[\n{lines}]") }
    };
    let hosts = list(hosts.iter().map(ToString::to_string).collect());
    let checks = list(checks.iter().map(ToString::to_string).collect());
    format!(
        r#"# What Sybra's sessions may use in this repository. Commit it, then run `sybra trust`.

# Hosts that the sandbox can reach without asking.
hosts = {hosts}

# Commands that must pass on a revision for the `checks` reviewer to approve it.
checks = {checks}

# Install dependencies in .sybra/setup.sh, and later sessions start with what it downloaded.

# env = ["DATABASE_URL"]          # variables of yours to pass in
# host_ports = [5432]             # ports of your loopback to make reachable
# read = [".env", "~/fixtures"]   # files and folders to make readable
# copy = [".env.test"]            # untracked files to copy into each worktree
# services = ["redis-server"]     # commands to run beside every agent
"#
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn download_hosts_are_found_without_logins_or_forges() {
        let text = r#""resolved": "https://me:pw@npm.example.test:8443/a/-/a.tgz",
            source = "sparse+https://index.example.test/" https://go.example.test,direct
            "git+https://forge.example.test/a/b" https://forge.example.test/a/b.git#1f ssh://x.test"#;
        let hosts: Vec<_> = hosts_in(text).iter().map(ToString::to_string).collect();
        assert_eq!(hosts, ["npm.example.test:8443", "index.example.test", "go.example.test"]);
    }
}

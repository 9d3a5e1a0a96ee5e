//! `init`, `trust` and `doctor`: getting a repository and a machine ready.

use clap::Args;
use sybra::{Error, ErrorKind, Finding, Health, Repository};

use crate::app::App;
use crate::failure::Outcome;
use crate::json;
use crate::output::style::{BOLD, DIM, GREEN, HINT, PLAIN, RED, YELLOW};
use crate::output::{Line, block, quote};
use crate::terminal;
use crate::views::{count, done};

/// Propose a .sybra/config.toml for this repository
///
/// Its hosts are those that the repository's committed lockfiles and your package managers name. Nothing in
/// it takes effect until it is committed and trusted.
#[derive(Debug, Args)]
pub(crate) struct Init {
    /// Print it instead of writing it
    #[arg(long)]
    print: bool,
}

impl Init {
    pub async fn run(self, app: &App) -> Outcome {
        let (dir, out) = (app.repo()?, &app.out);
        let mut file = app.sybra().await?.repository(&dir).await?.propose_config().await?;
        if self.print {
            return if out.is_json() {
                out.show(&file, || [])
            } else {
                out.data(file.text.as_bytes())
            };
        }
        file.path = file.create_in(&dir).await?;
        out.show(&file, || [done(format_args!("Wrote {}", file.path.display()))])?;
        out.next([("trust".into(), "approve it, once you have read and committed it")]);
        Ok(())
    }
}

/// Approve the repository's committed configuration, by its content
///
/// It prints what is approved, and on a terminal asks first. A change needs approval again.
#[derive(Debug, Args)]
pub(crate) struct Trust {
    /// Approve the configuration at this revision [default: HEAD]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Withdraw all trust, and every approval saved for the repository
    #[arg(long, conflicts_with = "base")]
    revoke: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

impl Trust {
    pub async fn run(self, app: &App) -> Outcome {
        let out = &app.out;
        let (sybra, dir) = (app.sybra().await?, app.repo()?);
        let repository = match self.base {
            Some(revision) => sybra.repository_at(dir, revision).await?,
            None => sybra.repository(dir).await?,
        };
        let (path, files) = (repository.path().to_string_lossy(), repository.config_files());
        if self.revoke {
            let saved = repository.saved_approvals().await?;
            repository.revoke().await?;
            let line = done(format_args!(
                "Withdrew trust and {} from {path}",
                count(saved.len(), "saved approval")
            ));
            return out.show(
                &json::Trust { repo: &path, trusted: false, files: &[], revoked: &saved },
                || [line],
            );
        }
        out.print(grants(&repository, out.width()))?;
        let must_ask = out.can_ask() && !self.yes && !repository.is_trusted().await?;
        if must_ask && !terminal::confirm(out, "Grant this to the repository's sessions?").await {
            let error = Error::new(ErrorKind::Untrusted, "the configuration was not approved");
            return Err(error.with_hint("edit and commit it, then run `sybra trust` again").into());
        }
        repository.trust().await?;
        let value = json::Trust { repo: &path, trusted: true, files: &files, revoked: &[] };
        out.show(&value, || [done(format_args!("Trusted, for {path}"))])?;
        out.next([("run PROMPT".into(), "start a session")]);
        Ok(())
    }
}

fn grants(repository: &Repository, width: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    for file in repository.config_files() {
        lines.push(Line::new(BOLD, file.path.display()));
        let text = file.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        lines.extend(quote(&Line::new(DIM, "│ "), PLAIN, text.trim_end(), width));
    }
    let readable = |path: &std::path::Path| {
        Line::new(YELLOW, format_args!("! sessions can read {}", path.display()))
    };
    lines.extend(repository.readable_paths().into_iter().map(readable));
    lines
}

/// Check this machine, and say how to fix what is wrong
///
/// It tries git, a real sandbox, tmux, and each agent and its credential, and lists any promise that
/// the sandbox and the agent do not keep. No model is called. The exit code is 1 if a run with the
/// default settings would fail.
#[derive(Debug, Args)]
pub(crate) struct Doctor {
    /// Try this sandbox instead of the default one
    #[arg(long, value_name = "NAME")]
    sandbox: Option<String>,
    /// Take this provider as the default one
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
}

impl Doctor {
    pub async fn run(self, app: &App) -> Outcome {
        let mut settings = app.config()?.settings();
        settings.sandbox = self.sandbox.or(settings.sandbox);
        settings.provider = self.provider.or(settings.provider);
        let (sybra, out) = (app.builder()?.settings(settings).open().await?, &app.out);
        let gaps = sybra.guarantees(None, None)?;
        let findings = out.during("Checking", sybra.doctor()).await;
        let failed = findings.iter().find(|finding| finding.health == Health::Failed);

        let mut lines: Vec<_> = findings.iter().flat_map(|it| finding(it, out.width())).collect();
        if gaps.is_empty() {
            lines.push(label(Health::Ok, "promises").plain("this sandbox and agent keep them all"));
        }
        for gap in &gaps {
            let text = format!("drops \"{}\": {}", gap.promise, gap.detail);
            lines.extend(block(label(Health::Warning, "promises"), PLAIN, &text, out.width()));
        }
        let value =
            json::Diagnosis { ok: failed.is_none(), findings: &findings, dropped_promises: &gaps };
        out.show(&value, || lines)?;

        if let Some(Finding { name, detail, remedy, .. }) = failed {
            let error =
                Error::new(ErrorKind::Unsupported, format!("runs would fail on {name}: {detail}"));
            return Err(remedy.iter().fold(error, Error::with_hint).into());
        }
        out.next([("run PROMPT".into(), "start a session")]);
        Ok(())
    }
}

fn finding(finding: &Finding, width: usize) -> Vec<Line> {
    let label = label(finding.health, &finding.name);
    let fix = Line::new(HINT, format_args!("{:>1$}", "fix: ", label.width()));
    let remedy = finding.remedy.iter().flat_map(|remedy| block(fix.clone(), PLAIN, remedy, width));
    block(label.clone(), PLAIN, &finding.detail, width).into_iter().chain(remedy).collect()
}

fn label(health: Health, name: &str) -> Line {
    let mark = match health {
        Health::Ok => Line::new(GREEN, "✓"),
        Health::Warning => Line::new(YELLOW, "!"),
        _ => Line::new(RED, "✗"),
    };
    mark.with(BOLD, format_args!(" {name:<17}  "))
}

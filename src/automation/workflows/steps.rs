//! The steps that need no agent and land nothing.

use std::time::Duration;

use super::StepStatus;
use super::definition::{Kind, Sidecar};
use super::driver::Job;
use super::progress::{Outcome, Report};
use super::script::Script;
use crate::automation::forge::{self, Forge};
use crate::automation::tasks::Need;
use crate::automation::{Task, TaskStatus};
use crate::backend::Command;
use crate::{ErrorKind, Result};

/// How long a shell step may take by default, in seconds, and the most that it may write.
const SHELL_TIME: u32 = 30;
const SHELL_OUTPUT: usize = 16 << 20;

const CLOSING_WORDS: [&str; 3] = ["clos", "fix", "resolv"];

impl Job<'_> {
    pub async fn perform(&self) -> Result<Outcome> {
        let config = &self.step.config;
        let report = match self.step.kind {
            Kind::RunAgent => return Box::pin(self.run_agent()).await,
            Kind::WaitHuman => {
                let shown = self.work().await?.map(|review| review.revision().clone());
                return Ok(Outcome::Waits { reason: self.reason().await?, shown });
            }
            Kind::SetStatus => {
                let status = config.status.unwrap_or(self.task.status);
                Report::done(status.as_str()).moving(status, self.reason().await?)
            }
            Kind::Condition => Report::default(),
            Kind::Shell => Box::pin(self.shell()).await?,
            Kind::VerifyCommits => match self.work().await?.map_or(0, |it| it.files().len()) {
                0 => Report::needs_person("the agent changed nothing".into()),
                files => Report::done(format!("{files} changed")),
            },
            Kind::RequireSidecar => self.require_sidecar(),
            Kind::LinkPrAndReview => self.link_pull().await.unwrap_or_else(no_pull),
            Kind::Evaluate => self.link_pull().await.unwrap_or_else(|| {
                Report::needs_person("the work has ended with no pull request".into())
            }),
            Kind::EnsurePrClosesIssue => {
                let edited = self.close_issue().await;
                edited.unwrap_or_else(|error| Report::new(StepStatus::Failed, error.to_string()))
            }
            Kind::Review => Box::pin(self.review()).await?,
            Kind::Sync => Box::pin(self.sync()).await?,
            Kind::Merge | Kind::Pr => Box::pin(self.land()).await?,
        };
        Ok(report.into())
    }

    async fn reason(&self) -> Result<Option<String>> {
        let reason = self.render(&self.step.config.status_reason).await?;
        Ok(reason.map(|text| self.automation.excerpt(&text)))
    }

    async fn shell(&self) -> Result<Report> {
        let (config, session) = (&self.step.config, self.session(Need::AnyFolder).await?);
        let pieces = self.values().await?.pieces(config.command.as_deref().unwrap_or_default())?;
        let Script { text, variables } = Script::new(&pieces)?;
        let dir = self.render(&config.dir).await?.unwrap_or(".".into());
        let bash = Command::shell(r#"cd -- "$1" && exec bash -c "$2" </dev/null 2>&1"#);
        let task = self.automation.tasks().folder().get(&self.task.id).await?;
        let command = bash.args([dir, text]).envs(variables).envs(environment(&task));

        let limit = config.timeout_sec.unwrap_or(SHELL_TIME);
        let (process, execution) = session.exec(command).start().await?;
        let running =
            async { tokio::try_join!(process.output(&[], SHELL_OUTPUT), execution.finish()) };
        let failed = |why: String| Report::new(StepStatus::Failed, why);
        Ok(match tokio::time::timeout(Duration::from_secs(limit.into()), running).await {
            Err(_) => failed(format!("it did not finish within {limit} s")),
            Ok(Err(error)) if error.kind() == ErrorKind::TooLarge => failed(error.to_string()),
            Ok(Err(error)) => return Err(error),
            Ok(Ok((output, 0))) => Report::done(output.text()),
            Ok(Ok((output, code))) => {
                let said = self.automation.sybra().redact(&(output.text() + &output.stderr));
                let end = &said[said.ceil_char_boundary(said.len().saturating_sub(1900))..];
                failed(format!("{end}\nexit code {code}"))
            }
        })
    }

    fn require_sidecar(&self) -> Report {
        let Task { plan, plan_critique, code_review, .. } = self.task;
        let sidecar = self.step.config.sidecar.unwrap_or(Sidecar::Plan);
        let text = match sidecar {
            Sidecar::Plan => plan,
            Sidecar::PlanCritique => plan_critique,
            Sidecar::CodeReview => code_review,
        };
        text.as_ref()
            .map_or_else(|| Report::needs_person(format!("its {sidecar} is empty")), Report::done)
    }

    /// Finds the pull request in the task, in what an agent said, or at the forge.
    async fn link_pull(&self) -> Option<Report> {
        let by_agents = self.run.step_history.iter().rev().filter(|it| it.agent_id.is_some());
        let said = by_agents.filter_map(|step| forge::pull_in(&step.output)).next();
        let number = match self.task.pr_number {
            Some(number) => number,
            None => {
                let forge = Forge::of_task(self.automation, self.task).await.ok()?;
                let branch = self.task.branch.as_ref()?;
                // An agent can name any pull request as its own.
                match said {
                    Some(said) if forge.view(said).await.is_ok_and(|it| it.branch == *branch) => {
                        said
                    }
                    _ => forge.find(branch).await.ok()??,
                }
            }
        };
        let report = Report::done(format!("#{number}")).moving(TaskStatus::InReview, None);
        Some(Report { pull: Some(number), ..report })
    }

    async fn close_issue(&self) -> Result<Report> {
        let (Some(number), Some(issue)) = (self.task.pr_number, &self.task.issue) else {
            return Ok(Report::new(StepStatus::Skipped, "there is no pull request, or no issue"));
        };
        let forge = Forge::of_task(self.automation, self.task).await?;
        let body = forge.body(number).await?;
        if !closes(&body, issue) {
            let body = format!("{}\n\nCloses {issue}", body.trim_end());
            forge.run(&["edit", &number.to_string(), "--body-file=-"], body.trim_start()).await?;
        }
        Ok(Report::done(format!("#{number} closes {issue}")))
    }
}

fn no_pull() -> Report {
    Report::new(StepStatus::Skipped, "there is no pull request")
}

fn environment(task: &Task) -> impl Iterator<Item = (String, String)> {
    let values = [
        ("ID", Some(task.id.clone())),
        ("TITLE", Some(format!("{:.2000}", task.title.replace('\0', "")))),
        ("STATUS", Some(task.status.to_string())),
        ("PROJECT", task.project_id.clone()),
        ("BRANCH", task.branch.clone()),
        ("PR", task.pr_number.map(|number| number.to_string())),
    ];
    values.into_iter().map(|(name, it)| (format!("SYBRA_TASK_{name}"), it.unwrap_or_default()))
}

/// Whether a pull request's text has a closing word before the issue's address or number.
fn closes(body: &str, issue: &str) -> bool {
    let (body, issue) = (body.to_lowercase(), issue.to_lowercase());
    let number = format!("#{}", issue.rsplit(['/', '#']).next().unwrap_or_default());
    let words: Vec<_> = body.split_whitespace().map(|it| it.trim_end_matches(['.', ','])).collect();
    words.windows(2).any(|pair| {
        CLOSING_WORDS.iter().any(|start| pair[0].starts_with(start))
            && (pair[1] == issue || pair[1] == number)
    })
}

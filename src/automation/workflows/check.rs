//! Reading a workflow file, and finding its mistakes by line.

use std::collections::HashSet;

use super::condition::Condition;
use super::definition::{Config, Kind, Step, Workflow};
use super::template;
use crate::Mode;
use crate::automation::Problem;
use crate::automation::files::yaml::{self, Outline, Unknown, unknown};
use crate::automation::files::{Document, Source};

const STEP_LIMIT: usize = 500;
const RETRY_LIMIT: u32 = 10;

const TOP_KEYS: &[&str] =
    &["id", "name", "description", "trigger", "steps", "builtin", "created_at", "updated_at"];
const STEP_KEYS: &[&str] = &["id", "name", "type", "config", "next", "position", "parallel"];

impl Document for Workflow {
    const NOUN: &str = "workflow";

    fn parse(source: &Source) -> Result<Self, Vec<Problem>> {
        let mut workflow: Self = yaml::parse(source, &source.text).map_err(|it| vec![it])?;
        if workflow.id.is_empty() {
            workflow.id = source.stem();
        }
        (workflow.file, workflow.modified) = (Some(source.path.clone()), source.modified);
        let mut mistakes = Mistakes::default();
        mistakes.in_workflow(&workflow);
        if mistakes.0.is_empty() { Ok(workflow) } else { Err(mistakes.located(source)) }
    }
}

/// The names in `workflow` that this machine has nothing for.
pub(super) fn strangers(
    workflow: &Workflow,
    source: &Source,
    providers: &[String],
) -> Vec<Problem> {
    let known: Vec<_> = providers.iter().map(String::as_str).chain(["cross"]).collect();
    let mut mistakes = Mistakes::default();
    for (index, step) in workflow.steps.iter().enumerate() {
        if let Some(name) = &step.config.provider
            && !known.iter().any(|known| known.eq_ignore_ascii_case(name))
        {
            let path = format!("steps/{index}/config/provider");
            mistakes.add(path, unknown(name, "a provider", &known));
        }
    }
    mistakes.located(source)
}

/// Each mistake: the path of its key, the line within that key's text, and the message.
#[derive(Default)]
struct Mistakes(Vec<(String, u32, String)>);

impl Mistakes {
    fn add(&mut self, path: impl Into<String>, message: impl Into<String>) {
        self.0.push((path.into(), 0, message.into()));
    }

    fn located(self, source: &Source) -> Vec<Problem> {
        let outline = Outline::of(&source.text);
        let locate = |(path, within, message): (String, u32, String)| {
            let line = outline.as_ref().map_or(1, |outline| outline.line_of(&path));
            let key_line = source.text.lines().nth(line as usize - 1).unwrap_or_default();
            let is_block = key_line.trim_end().trim_end_matches(['-', '+']).ends_with('|');
            source.problem(if is_block { line + within } else { line }, message)
        };
        let mut problems: Vec<_> = self.0.into_iter().map(locate).collect();
        problems.sort();
        problems
    }

    fn in_workflow(&mut self, workflow: &Workflow) {
        let Workflow { trigger, steps, .. } = workflow;
        self.in_keys("", &workflow.unknown, TOP_KEYS);
        self.in_keys("trigger/", &trigger.unknown, &["on", "priority", "conditions"]);
        for (index, condition) in trigger.conditions.iter().enumerate() {
            self.in_condition(&format!("trigger/conditions/{index}"), condition);
        }
        if !(1..=STEP_LIMIT).contains(&steps.len()) {
            return self.add("steps", format!("a workflow needs 1 to {STEP_LIMIT} `steps`"));
        }
        let (ids, mut seen) = (Vec::from_iter(workflow.steps()), HashSet::new());
        for (index, step) in steps.iter().enumerate() {
            let at = format!("steps/{index}");
            if step.id.trim().is_empty() || !seen.insert(&step.id) {
                self.add(format!("{at}/id"), format!("`{}` is not an id of its own", step.id));
            }
            self.in_keys(&format!("{at}/"), &step.unknown, STEP_KEYS);
            self.in_config(&format!("{at}/config"), step);
            for (index, next) in step.next.iter().enumerate() {
                let at = format!("{at}/next/{index}");
                self.in_keys(&format!("{at}/"), &next.unknown, &["when", "goto"]);
                next.when.iter().for_each(|when| self.in_condition(&format!("{at}/when"), when));
                if !next.goto.is_empty() && !ids.contains(&&*next.goto) {
                    self.add(format!("{at}/goto"), unknown(&next.goto, "a step", &ids));
                }
            }
        }
    }

    fn in_keys(&mut self, at: &str, keys: &Unknown, known: &[&str]) {
        for key in keys.keys().filter(|key| !known.contains(&key.as_str())) {
            self.add(format!("{at}{key}"), unknown(key, "a key here", known));
        }
    }

    fn in_condition(&mut self, at: &str, condition: &Condition) {
        if let Some((key, message)) = condition.mistake() {
            self.add(format!("{at}/{key}"), message);
        }
    }

    fn in_config(&mut self, at: &str, Step { kind, config, .. }: &Step) {
        self.in_keys(&format!("{at}/"), &config.unknown, Config::KEYS);
        let missing = match kind {
            Kind::RunAgent if config.prompt.is_none() => Some("prompt"),
            Kind::WaitHuman if config.human_actions.is_empty() => Some("human_actions"),
            Kind::SetStatus if config.status.is_none() => Some("status"),
            Kind::Shell if config.command.is_none() => Some("command"),
            Kind::RequireSidecar if config.sidecar.is_none() => Some("sidecar"),
            _ => None,
        };
        if let Some(key) = missing {
            self.add(at, format!("a `{kind}` step needs `{key}` in its `config`"));
        }
        if config.max_retries > RETRY_LIMIT {
            self.add(
                format!("{at}/max_retries"),
                format!("`max_retries` is at most {RETRY_LIMIT}"),
            );
        }
        let plain_mode = config.mode.as_ref().filter(|mode| !mode.contains('{'));
        if let Some(Err(error)) = plain_mode.map(|mode| mode.parse::<Mode>()) {
            self.add(format!("{at}/mode"), format!("{error:#}"));
        }
        for (key, text) in config.templates() {
            let found = template::mistakes(text).into_iter();
            self.0.extend(found.map(|(line, message)| (format!("{at}/{key}"), line, message)));
        }
    }
}

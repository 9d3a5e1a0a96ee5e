//! From a description to a running session. All that can be checked is, before anything is made.

use std::sync::Arc;

use super::{NewSession, SessionBuilder, Target};
use crate::api::Session;
use crate::backend::Message;
use crate::decide::output;
use crate::decide::rule::Rule;
use crate::model::{Error, ErrorKind, Mode, Result, SessionId};
use crate::session::{Blueprint, Created, NewRun, Order};
use crate::store::{RunOptions, SessionRecord};
use crate::workspace::{Origin, Start};

const MESSAGE_LIMIT: usize = 64 << 20;

/// The most characters of a prompt that become a title, and of a title that was given.
const DERIVED_TITLE: usize = 60;
const GIVEN_TITLE: usize = 200;

/// Starting.
impl SessionBuilder {
    /// Makes the session, unless it exists, and starts the run. It returns once the run is running
    /// or queued, with this process as its owner.
    ///
    /// On an error, no session, branch or folder is left. If the future is dropped, the work goes
    /// on: use a [`key`](Self::key) to find the session again.
    pub async fn start(self) -> Result<Session> {
        let engine = self.engine.clone();
        let id = match self.target {
            Target::Existing(_) => engine.complete(self.start_in_existing()).await?,
            _ => engine.complete(self.make(true)).await?,
        };
        Ok(Session { engine, id })
    }

    /// Makes the session and starts no agent. The prompt serves only as its title.
    pub async fn create(self) -> Result<Session> {
        let engine = self.engine.clone();
        let id = engine.complete(self.make(false)).await?;
        Ok(Session { engine, id })
    }

    async fn make(mut self, with_run: bool) -> Result<SessionId> {
        let engine = self.engine.clone();
        if let Some(key) = &self.session.key
            && let Some(existing) = engine.with_key(key).await?
        {
            return Ok(existing);
        }
        let blueprint = self.blueprint().await?;
        let run = if with_run { Some(self.new_run(&blueprint.record).await?) } else { None };
        engine.sandbox(&blueprint.record)?.probe().await?;

        let (id, _creating) = match engine.create(blueprint).await? {
            Created::New(id, lock) => (id, lock),
            Created::Existing(id) => return Ok(id),
        };
        let finished = match run {
            Some(run) => engine.order(&id, Order::Start(Box::new(run))).await.map(drop),
            None => {
                let reveal = |record: &mut SessionRecord| {
                    record.ready = true;
                    Ok(())
                };
                engine.store.update(&id, reveal).await
            }
        };
        engine.undo_on_error(&id, finished).await.map(|()| id)
    }

    async fn start_in_existing(self) -> Result<SessionId> {
        let (engine, NewSession { title, start, sandbox, key, labels, setup, .. }) =
            (self.engine.clone(), &self.session);
        let (Target::Existing(id), None, None, None, None, true) =
            (&self.target, title, start, sandbox, key, labels.is_empty() && setup.is_empty())
        else {
            return Err(Error::invalid(
                "a title, base, sandbox, key, label or setup belongs to a new session",
            )
            .with_hint("leave it out to start a run in the existing one"));
        };
        let id = id.clone();
        let run = self.new_run(&engine.store.session(&id).await?).await?;
        drop(engine.lease(&id).await?);
        engine.order(&id, Order::Start(Box::new(run))).await.map(|_| id)
    }

    async fn blueprint(&mut self) -> Result<Blueprint> {
        let engine = &self.engine;
        let NewSession { title, start, sandbox, key, labels, setup, progress } =
            std::mem::take(&mut self.session);
        let title = match title {
            Some(title) => one_line(&engine.store.redactor().text(&title), GIVEN_TITLE),
            None => {
                let first_line = self.prompt.lines().find(|line| !line.trim().is_empty());
                one_line(
                    &engine.store.redactor().text(first_line.unwrap_or_default()),
                    DERIVED_TITLE,
                )
            }
        };
        let sandbox = engine
            .plugins
            .sandboxes
            .choose(sandbox.as_deref().or(engine.settings.sandbox.as_deref()))?;
        let mut blueprint = Blueprint {
            record: SessionRecord {
                key,
                labels,
                ..SessionRecord::new(title, sandbox.name().to_owned())
            },
            origin: None,
            hosts: self.options.hosts.clone(),
            notices: Vec::new(),
            progress: progress.unwrap_or_else(|| Arc::new(drop)),
        };
        match (&self.target, start) {
            (Target::Repository(dir), start) => {
                let origin = Origin::find(&engine.env, dir, start.unwrap_or(Start::Head)).await?;
                let loaded = engine.trusted_config(&origin).await?;
                (blueprint.record.config, blueprint.notices) = (loaded.config, loaded.left_out);
                blueprint.origin = Some(origin);
            }
            (Target::Nowhere, None) => {}
            (Target::Nowhere, Some(_)) => {
                return Err(Error::invalid("a base needs a repository")
                    .with_hint("start it with `Sybra::session`"));
            }
            (Target::Existing(id), _) => {
                return Err(Error::invalid(format!("session {id} exists already"))
                    .with_hint("call `start` to begin a run in it"));
            }
        }
        blueprint.record.config.extend_setup(&setup);
        Ok(blueprint)
    }

    /// Fills in the defaults, and finds an agent that can honour the result.
    async fn new_run(self, record: &SessionRecord) -> Result<NewRun> {
        let Self { engine, prompt, choices, options, caps, continues, .. } = self;
        let (settings, plugins, prompt) = (&engine.settings, &engine.plugins, message(prompt)?);
        let previous = record.runs.last().filter(|_| continues).map(|run| &run.options.provider);
        let named = choices.provider.as_ref().or(previous).or(record.config.provider.as_ref());
        let default = engine.default_provider()?;
        let provider = plugins.providers.get(named.unwrap_or(&default))?.name().to_owned();
        if continues && previous != Some(&provider) {
            return Err(Error::invalid(format!(
                "session {} has no conversation with {provider}",
                record.id
            ))
            .with_hint("start a fresh conversation instead"));
        }
        let mode = choices.mode.unwrap_or(settings.mode);
        let mut options = RunOptions {
            model: options.model.or_else(|| settings.model.clone().filter(|_| provider == default)),
            provider,
            runner: runner_for(plugins, choices.runner.as_deref(), mode)?,
            mode,
            ask: choices.ask.unwrap_or(settings.ask),
            allow: [options.allow, settings.allow.clone()].concat(),
            tools: choices.tools.unwrap_or_else(|| plugins.default_tools()),
            default_cost_cap: caps.max_cost.is_none(),
            ..options
        };
        options
            .allow
            .iter()
            .chain(&options.require)
            .try_for_each(|rule| rule.parse::<Rule>().map(drop))?;
        options.tools.iter().try_for_each(|name| plugins.tools.get(name).map(drop))?;
        options.schema.iter().try_for_each(output::check_schema)?;

        let agent = engine.first_agent(record, &options, caps).await?;
        let stays = agent.provider.name() == options.provider;
        if !stays {
            options.hand_to(agent.provider.name());
        }
        Ok(NewRun {
            options,
            caps: engine.caps_for(&agent, caps),
            prompt,
            continues: continues && stays,
        })
    }
}

fn runner_for(
    plugins: &crate::session::Plugins,
    named: Option<&str>,
    mode: Mode,
) -> Result<String> {
    let is_interactive = mode == Mode::Interactive;
    let runner =
        plugins.runners.get(named.unwrap_or(if is_interactive { "tmux" } else { "piped" }))?;
    let (name, can) = (runner.name().to_owned(), runner.capabilities());
    if if is_interactive { can.terminal } else { can.pipes } {
        return Ok(name);
    }
    Err(Error::new(
        ErrorKind::Unsupported,
        format!("the runner `{name}` cannot host a run that is {mode}"),
    )
    .with_hint("leave the runner out to get one that can"))
}

/// Checks a user's message.
pub(in crate::api) fn message(text: String) -> Result<Message> {
    if text.trim().is_empty() {
        return Err(
            Error::invalid("the message is empty").with_hint("say what the agent should do")
        );
    }
    if text.len() > MESSAGE_LIMIT {
        return Err(Error::new(ErrorKind::TooLarge, "the message is over 64 MiB")
            .with_hint("put the text in a file of the repository, and name that"));
    }
    Ok(Message::new(text))
}

/// `text` on one line of at most `limit` characters, cut after a word where it is longer.
fn one_line(text: &str, limit: usize) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.take(limit).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(limit) {
        None if line.is_empty() => "Untitled".into(),
        None => line,
        Some((end, _)) => {
            format!("{}…", line[..end].rsplit_once(' ').map_or(&line[..end], |(start, _)| start))
        }
    }
}

//! Joining an interactive run.

use std::sync::Arc;

use super::Session;
use crate::backend::{Command, Terminal};
use crate::model::{Error, ErrorKind, Result};
use crate::process::socket;
use crate::session::{Order, Reply};

impl Session {
    /// The terminal of the live interactive run, to embed. Only the owner's process has it.
    pub async fn terminal(&self) -> Result<Arc<dyn Terminal>> {
        let watch = self.engine.terminals().get(&self.id).cloned();
        let mut watch = watch.ok_or_else(|| self.no_terminal("in this process"))?;
        let terminal = watch.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        terminal.ok_or_else(|| self.no_terminal("any more"))
    }

    /// What is on the interactive run's screen, or was when it ended, as plain lines.
    pub async fn frame(&self) -> Result<String> {
        if let Some(Reply::Terminal { frame, .. }) = self.look().await? {
            return Ok(frame);
        }
        let last = tokio::fs::read_to_string(self.engine.paths(&self.id).frame()).await;
        last.map_err(|_| self.no_terminal("to show"))
    }

    /// The command that joins the live interactive run. Run it on the user's terminal.
    pub async fn attach_command(&self) -> Result<Command> {
        let Some(Reply::Terminal { attach, .. }) = self.look().await? else {
            return Err(self.no_terminal("to join"));
        };
        let (program, args) = attach.split_first().ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "this run's terminal cannot be joined from outside")
                .with_hint("start the run on the runner `tmux`")
        })?;
        Ok(Command::new(program).args(args).envs(self.engine.env.iter()))
    }

    async fn look(&self) -> Result<Option<Reply>> {
        socket::call(self.engine.paths(&self.id).dir(), &Order::Look).await.transpose()
    }

    fn no_terminal(&self, qualifier: &str) -> Error {
        let id = &self.id;
        Error::new(
            ErrorKind::WrongState,
            format!("session {id} has no interactive run {qualifier}"),
        )
        .with_hint(format!("run `sybra run --session {id} --mode interactive --resume PROMPT`"))
    }
}

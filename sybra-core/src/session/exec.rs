//! Commands in a session's sandbox, with a jail and a gateway of their own.

use super::Engine;
use crate::backend::{Command, Process, Stdio};
use crate::model::{Host, Result};
use crate::run::{Door, Enclosure, Gatekeeper};
use crate::store::{RunOptions, SessionRecord};

impl Engine {
    /// Starts a command. It reaches the session's granted hosts and `hosts`, and no person is asked
    /// about others.
    pub async fn exec(
        &self,
        record: &SessionRecord,
        command: Command,
        stdio: Stdio,
        hosts: Vec<Host>,
    ) -> Result<(Enclosure, Process)> {
        let name = if matches!(stdio, Stdio::Terminal(_)) { "pty" } else { "piped" };
        let runner = self.plugins.runners.get(name)?;
        let site = self.site(record).await?;
        let options = RunOptions { hosts, unattended: true, ..RunOptions::default() };
        let gatekeeper = Gatekeeper::new(self.grounds(record, &site, &options)?);
        let door = Door {
            gatekeeper,
            model: None,
            tools: Vec::new(),
            hooks: None,
            host_ports: Vec::new(),
        };
        let enclosure = site.open(door, Vec::new()).await?;
        match enclosure.start(&*runner, command, stdio).await {
            Ok(process) => Ok((enclosure, process)),
            Err(error) => enclosure.close().await.and(Err(error)),
        }
    }
}

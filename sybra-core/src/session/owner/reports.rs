//! What the owner does with each report from the provider and the gateway.

use std::time::Duration;

use super::Owner;
use crate::backend::{Message, Outcome};
use crate::decide::lifecycle::{Ending, Phase};
use crate::decide::output;
use crate::model::{Error, ErrorKind, Escalation, EventKind, Result};
use crate::run::Report;
use crate::store::Line;

/// How often an agent is asked to correct a final message that misses its schema.
const CORRECTIONS: u32 = 2;

/// The most of a final message that is kept in the session's record. The journal has it whole.
const RESULT_LIMIT: usize = 1 << 20;

/// This many waiting reports are a flood. Each write wakes every follower, so a flood is given a
/// moment to gather.
const FLOOD: usize = 8;
const GATHER: Duration = Duration::from_millis(1);

impl Owner {
    /// Takes `first` and the reports that are already behind it, to journal them in one write.
    pub(super) async fn take_reports(&mut self, first: Report) -> Result<()> {
        if self.reports.len() >= FLOOD {
            tokio::time::sleep(GATHER).await;
        }
        self.take_report(first).await?;
        self.take_waiting_reports().await
    }

    pub(super) async fn take_waiting_reports(&mut self) -> Result<()> {
        for _ in 0..self.reports.len() {
            if let Ok(report) = self.reports.try_recv() {
                self.take_report(report).await?;
            }
        }
        Ok(())
    }

    async fn take_report(&mut self, report: Report) -> Result<()> {
        self.watchdog.stirred(Duration::ZERO);
        self.life.stirred();
        match report {
            Report::Event { line, step, room } => {
                if self.count_output(&line) {
                    self.lines.push(line);
                }
                drop(room);
                if step.is_some_and(|step| self.watchdog.repeats(step)) {
                    let cause = "a tool has failed with the same error three times running";
                    self.escalate(Escalation::RepeatedFailure, cause.into());
                }
            }
            Report::Conversation(id) => self.run.provider_session_id = Some(id),
            Report::Planned => self.run.options.plan = false,
            Report::Delivered(id) => self.engine.store.mark_delivered(id).await?,
            Report::Working => self.life.working(),
            Report::Settled { outcome, taken, room: _room } => self.settle(outcome, taken).await?,
            Report::Ask(pending) => self.ask(*pending).await?,
            Report::Withdraw(id) => self.withdraw(&id).await?,
            Report::AnsweredInside(id, decision) => self.answer_inside(&id, decision).await?,
            Report::RequiredDenied(call) => {
                self.escalate(
                    Escalation::ToolDenied,
                    format!("a required tool was denied: {call}"),
                );
            }
            Report::Admit(request) => self.held.push_back(request),
            Report::Book { turn, total, booked } => {
                self.book(turn, total).await?;
                self.bookings.push(booked);
            }
            Report::TurnEnded(turn) => self.end_turn(turn),
        }
        Ok(())
    }

    /// Says whether the event is within the limit. A flood ends its own run before it fills the disk
    /// that all sessions share.
    pub(super) fn count_output(&mut self, line: &Line) -> bool {
        let (before, limit) = (self.output, self.engine.settings.max_output);
        self.output += line.size() as u64;
        if before <= limit && self.output > limit {
            let message = format!("the agent has printed more than {} MiB", limit >> 20);
            let hint = "resume the session, or raise `agent.max_output` in config.yaml";
            self.life.end(Ending::Failed(Error::new(ErrorKind::TooLarge, message).with_hint(hint)));
        }
        self.output <= limit
    }

    async fn settle(&mut self, mut outcome: Outcome, taken: u64) -> Result<()> {
        if self.life.ending().is_some() {
            return Ok(());
        }
        if let Outcome::Finished(text) = &outcome {
            for id in self.live.iter_mut().flat_map(|live| live.answered(taken)).collect::<Vec<_>>()
            {
                self.engine.store.mark_delivered(id).await?;
            }
            self.engine.store.clear_outage(&self.run.options.provider).await?;
            if let Err(error) = self.take_result(text).await? {
                outcome = Outcome::Failed(error);
            }
        }
        if !self.life.settled(&outcome, taken) || self.life.phase() != Phase::Resting {
            return Ok(());
        }
        // A failure that ends the process is reported with its ending.
        let (text, is_error) = match outcome {
            Outcome::Finished(text) => (text, false),
            Outcome::Failed(error) => (error.to_string(), true),
            _ => ("interrupted".into(), true),
        };
        self.emit(EventKind::Result { text, is_error, usage: self.run.usage });
        if self.life.ending().is_none() {
            self.checkpoint().await;
        }
        Ok(())
    }

    /// Records a final message. One that misses the run's schema is sent back, and in the end is the
    /// inner error.
    async fn take_result(&mut self, text: &str) -> Result<Result<()>> {
        let text = self.engine.store.redactor().text(text);
        let read = self.run.options.schema.as_ref().map(|schema| output::read(schema, &text));
        self.run.result = Some(text[..text.floor_char_boundary(RESULT_LIMIT)].to_owned());
        self.run.output = read.clone().and_then(Result::ok);
        let (Some(Err(fault)), Some(live)) = (read, &mut self.live) else { return Ok(Ok(())) };
        live.corrections += 1;
        if live.corrections > CORRECTIONS {
            let message = format!("the agent's final message does not meet the schema: {fault}");
            return Ok(Err(Error::new(ErrorKind::Agent, message)
                .with_hint("say more about the format in the prompt")));
        }
        let message = Message::new(format!(
            "Your final message does not meet the JSON Schema: {fault}. Reply with the corrected JSON alone."
        ));
        self.engine.store.add_message(&self.id, self.run.number, &message).await?;
        self.deliver(message);
        Ok(Ok(()))
    }
}

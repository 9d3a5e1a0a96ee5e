//! Asking a request in place. An answer is a whole line, typed after the question appeared.

use std::time::Duration;

use sybra::{Answer, Caps, Escalation, Grant, Inquiry, Question, Request, Session, Subject};

use crate::app::App;
use crate::commands::inbox::{self, DEFAULT_REASON};
use crate::failure::Outcome;
use crate::output::style::{BOLD, YELLOW};
use crate::output::{Line, Out};
use crate::owner::{self, Job, Started};
use crate::views::request::{card, foot};
use crate::{terminal, values};

/// How often a request that is on screen is checked for an answer from elsewhere.
const LOOK_AGAIN: Duration = Duration::from_millis(200);

enum Choice {
    Answer(Answer),
    NewCaps(Caps),
}

pub(super) async fn is_open(session: &Session, request: &Request) -> bool {
    session.requests().await.is_ok_and(|open| open.iter().any(|open| open.id == request.id))
}

/// Asks until the request is answered, here or elsewhere. It returns false if the person leaves it open.
pub(super) async fn in_place(app: &App, session: &Session, request: &Request) -> Outcome<bool> {
    let height = card(request, app.out.width()).len();
    if height >= terminal::size().rows.into() {
        let note = format!("! this is {height} rows long: scroll up to read all of it");
        app.out.say(Line::new(YELLOW.bold(), note));
    }
    while is_open(session, request).await {
        let answered_elsewhere = async {
            while is_open(session, request).await {
                tokio::time::sleep(LOOK_AGAIN).await;
            }
        };
        let choice = tokio::select! {
            choice = choose(&app.out, request) => choice,
            () = answered_elsewhere => break,
        };
        let given = match choice {
            None => return Ok(false),
            Some(Choice::Answer(answer)) => inbox::give(app, request, answer).await,
            Some(Choice::NewCaps(caps)) => {
                let job = Job::Continue { session: session.id().clone(), caps };
                owner::order::<Started>(app, &job).await.map(drop)
            }
        };
        if let Err(error) = given {
            app.out.warn(&format!("{error:#}"));
        }
    }
    Ok(true)
}

async fn choose(out: &Out, request: &Request) -> Option<Choice> {
    let prompt = Prompt { out, request };
    match &request.subject {
        Subject::Escalation { escalation_reason } => prompt.escalation(*escalation_reason).await,
        Subject::Question { inquiry: Inquiry::Questions(questions) } => {
            prompt.questions(questions).await
        }
        Subject::Question { .. } => prompt.approval("Go ahead?", &["yes", "no"]).await,
        _ => {
            prompt
                .approval("Allow?", &["yes", "always in this run", "save for the repo", "no"])
                .await
        }
    }
}

struct Prompt<'a> {
    out: &'a Out,
    request: &'a Request,
}

impl Prompt<'_> {
    async fn approval(&self, question: &str, choices: &[&str]) -> Option<Choice> {
        Some(Choice::Answer(match self.pick(question, choices).await? {
            'y' => Answer::approve(),
            'a' => Answer::approve().remember(Grant::Run),
            's' => Answer::approve().remember(Grant::Repository),
            _ => {
                let reason = self.line("Why not?", " The agent reads this; Enter skips").await?;
                Answer::reject(if reason.is_empty() { DEFAULT_REASON.into() } else { reason })
            }
        }))
    }

    async fn questions(&self, questions: &[Question]) -> Option<Choice> {
        let mut answers = Vec::new();
        while let Some(question) = questions.get(answers.len()) {
            let label = match questions.len() {
                1 => "Answer".into(),
                all => format!("Answer {} of {all}", answers.len() + 1),
            };
            let help =
                if question.options.is_empty() { "" } else { " (a number, or your own words)" };
            let typed = self.line(&label, help).await?;
            answers.extend((!typed.is_empty()).then(|| question.choose(&typed).to_owned()));
        }
        Some(Choice::Answer(Answer::reply(answers)))
    }

    async fn escalation(&self, reason: Escalation) -> Option<Choice> {
        let limit = reason.is_cap().then_some(match reason {
            Escalation::TurnsExhausted => " in turns",
            Escalation::TimedOut => ", like 30m",
            _ => " in dollars",
        });
        let choices: &[_] = match limit {
            Some(_) => &["continue (+50%)", "new limit", "kill", "later"],
            None => &["continue", "kill", "later"],
        };
        loop {
            match (self.pick("What now?", choices).await?, limit) {
                ('c', _) => return Some(Choice::Answer(Answer::approve())),
                ('k', _) => return Some(Choice::Answer(Answer::reject(DEFAULT_REASON))),
                ('n', Some(unit)) => {
                    match values::cap(Some(reason), &self.line("New limit", unit).await?) {
                        Ok(caps) => return Some(Choice::NewCaps(caps)),
                        Err(mistake) => self.out.warn(&mistake),
                    }
                }
                _ => return None,
            }
        }
    }

    /// Asks until the line is the first word of a choice or its first letter, and returns that letter.
    async fn pick(&self, question: &str, choices: &[&str]) -> Option<char> {
        let menu = choices.iter().fold(foot(self.request).with(BOLD, question), |menu, choice| {
            let (letter, rest) = choice.split_at(1);
            menu.dim(" [").with(BOLD, letter).dim("]").plain(rest)
        });
        loop {
            let typed = terminal::ask(self.out, &menu.clone().dim(" › ")).await?.to_lowercase();
            let mut words = choices.iter().filter_map(|choice| choice.split(' ').next());
            if let Some(word) = words.find(|word| typed == *word || typed == word[..1]) {
                return word.chars().next();
            }
        }
    }

    async fn line(&self, label: &str, help: &str) -> Option<String> {
        terminal::ask(self.out, &foot(self.request).with(BOLD, label).dim(help).dim(" › ")).await
    }
}

//! Which requests run, which are denied and which wait for a person.

use sha2::{Digest, Sha256};

use super::risk::{self, Scope};
use super::rule::{self, Rule};
use crate::backend::Advice;
use crate::model::{Action, Ask, Decision, Host, Inquiry, Risk, Subject, ToolCall};

/// The posture and grants of one run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Policy {
    pub ask: Ask,
    pub allow: Vec<Rule>,
    pub require: Vec<Rule>,
    pub hosts: Vec<Host>,
    pub scope: Scope,
    /// Whether nobody can be asked, so that what would wait is denied.
    pub unattended: bool,
}

/// A request, classed.
#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub subject: Subject,
    pub risk: Risk,
    pub reason: String,
    /// Why nobody may allow it.
    pub refusal: Option<String>,
    /// Whether its effect is beyond the sandbox.
    leaves_sandbox: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ruling {
    /// Settled, by the named rule.
    Decided(Decision, &'static str),
    AskPerson,
}

impl Case {
    /// A call that runs inside the sandbox.
    pub fn tool(call: ToolCall, scope: &Scope) -> Self {
        let risk::Assessment { risk, reason, refusal } = risk::assess(&call, scope);
        Self { subject: Subject::Tool { call }, risk, reason, refusal, leaves_sandbox: false }
    }

    pub fn host_tool(call: ToolCall, risk: Risk) -> Self {
        Self::outside(Subject::Tool { call }, risk, "it runs outside the sandbox")
    }

    pub fn host(host: Host) -> Self {
        Self::outside(Subject::Host { host }, Risk::Red, "it is a host that was not granted")
    }

    pub fn inquiry(inquiry: Inquiry) -> Self {
        let case = Self::outside(Subject::Question { inquiry }, Risk::Green, "the agent asks");
        Self { leaves_sandbox: false, ..case }
    }

    fn outside(subject: Subject, risk: Risk, reason: &str) -> Self {
        Self { subject, risk, reason: reason.into(), refusal: None, leaves_sandbox: true }
    }

    pub fn summary(&self) -> String {
        match &self.subject {
            Subject::Tool { call } => call.summary(),
            Subject::Host { host } => format!("connect to {host}"),
            Subject::Question { inquiry: Inquiry::Plan(plan) } => plan.clone(),
            Subject::Question { inquiry: Inquiry::Questions(questions) } => {
                questions.iter().map(|question| &*question.text).collect::<Vec<_>>().join("\n")
            }
            Subject::Escalation { escalation_reason } => escalation_reason.to_string(),
        }
    }

    /// What "the same request" means for an answer that is remembered: the whole command and its
    /// folder, the same paths, the same arguments or the same host. The tree is named alike in every
    /// session. A question or an unknown action is never the same as another.
    pub fn key(&self, scope: &Scope) -> Option<String> {
        let in_tree =
            |path: &std::path::Path| path.strip_prefix(&scope.tree).unwrap_or(path).to_owned();
        let paths =
            |paths: &[std::path::PathBuf]| paths.iter().map(|p| in_tree(p)).collect::<Vec<_>>();
        let text = match &self.subject {
            Subject::Host { host } => format!("host {host}"),
            Subject::Tool { call } => match &call.action {
                _ if self.leaves_sandbox => format!("host tool {:?} {}", call.tool, call.input),
                Action::Exec { command, dir } => format!("exec {:?} {command}", in_tree(dir)),
                Action::Read { paths: read } if !read.is_empty() => {
                    format!("read {:?}", paths(read))
                }
                Action::Edit { paths: edit } if !edit.is_empty() => {
                    format!("edit {:?}", paths(edit))
                }
                Action::Fetch { url } => format!("fetch {url}"),
                Action::Unknown => return None,
                _ => format!("tool {:?} {}", call.tool, call.input),
            },
            Subject::Question { .. } | Subject::Escalation { .. } => return None,
        };
        Some(digest(text.as_bytes()))
    }
}

impl Policy {
    /// Rules on a case. In order: the fixed refusals, the approver's advice, an answer that a person
    /// asked to have remembered, the grants and the posture.
    pub fn rule(&self, case: &Case, advice: &Advice, remembered: Option<&Decision>) -> Ruling {
        match (&case.refusal, advice, remembered) {
            (Some(refusal), ..) => Ruling::Decided(Decision::deny(refusal), "policy"),
            (_, Advice::Deny(reason), _) => Ruling::Decided(Decision::deny(reason), "approver"),
            (_, Advice::Allow, _) => Ruling::Decided(Decision::Allow, "approver"),
            (_, _, Some(decision)) => Ruling::Decided(decision.clone(), "earlier answer"),
            (_, Advice::Abstain, _) if self.grants(case) => {
                Ruling::Decided(Decision::Allow, "grant")
            }
            (_, Advice::Abstain, _) if self.lets_run(case) => {
                Ruling::Decided(Decision::Allow, "policy")
            }
            _ if self.unattended || self.ask == Ask::Never => {
                Ruling::Decided(Decision::deny(nobody_to_ask(case)), "policy")
            }
            _ => Ruling::AskPerson,
        }
    }

    /// Whether the user wrote this host's very name.
    pub fn names_host(&self, host: &Host) -> bool {
        self.hosts.iter().any(|grant| !grant.is_wildcard() && grant.covers(host))
    }

    /// Whether denying this case denies a tool that the run cannot do without.
    pub fn requires(&self, case: &Case) -> bool {
        let Subject::Tool { call } = &case.subject else { return false };
        self.require.iter().any(|rule| rule.concerns(call, &self.scope))
    }

    fn grants(&self, case: &Case) -> bool {
        match &case.subject {
            Subject::Host { host } => self.hosts.iter().any(|grant| grant.covers(host)),
            Subject::Tool { call } if case.risk == Risk::Red => {
                case.leaves_sandbox && self.allow.iter().any(|rule| rule.names(&call.tool))
            }
            Subject::Tool { call } => rule::covers(&self.allow, call, &self.scope),
            Subject::Question { .. } | Subject::Escalation { .. } => false,
        }
    }

    fn lets_run(&self, case: &Case) -> bool {
        match (&case.subject, self.ask) {
            (Subject::Question { inquiry: Inquiry::Plan(_) }, ask) => ask == Ask::Never,
            (Subject::Question { .. } | Subject::Escalation { .. }, _) | (_, Ask::All) => false,
            (_, Ask::Yellow) => case.risk == Risk::Green,
            (_, Ask::Red) => case.risk != Risk::Red,
            (_, Ask::Never) => case.risk == Risk::Green || !case.leaves_sandbox,
        }
    }
}

fn nobody_to_ask(case: &Case) -> String {
    match &case.subject {
        Subject::Question { .. } => "nobody is here to answer; use your own judgement".into(),
        Subject::Host { host } => format!(
            "{host} was not granted, and nobody can be asked; the user can grant it with \
             `--allow-host`, or under `hosts` in .sybra/config.toml"
        ),
        _ => format!("this needs approval ({}), and nobody can be asked", case.reason),
    }
}

/// SHA-256, in hexadecimal.
pub(crate) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::decide::seeded;

    fn policy(ask: Ask, allow: &[&str]) -> Policy {
        let scope = Scope { tree: "/tree".into(), ..Scope::default() };
        let allow = allow.iter().map(|rule| rule.parse().unwrap()).collect();
        Policy { ask, allow, scope, ..Policy::default() }
    }

    fn case(what: &str) -> Case {
        let call = |tool, action| ToolCall::new("1", tool, serde_json::json!({}), action);
        match what.split_once(':') {
            Some(("host", host)) => Case::host(host.parse().unwrap()),
            Some(("tool", risk)) => {
                Case::host_tool(call("deploy", Action::Other), risk.parse().unwrap())
            }
            _ => {
                let action = Action::Exec { command: what.into(), dir: "/tree".into() };
                Case::tool(call("Bash", action), &policy(Ask::All, &[]).scope)
            }
        }
    }

    const CASES: [&str; 8] = [
        "ls",
        "touch a",
        "sudo id",
        "git push origin main",
        "tool:green",
        "tool:yellow",
        "tool:red",
        "host:example.test",
    ];

    fn letter(ruling: &Ruling) -> char {
        match ruling {
            Ruling::Decided(Decision::Allow, _) => 'y',
            Ruling::Decided(..) => 'n',
            Ruling::AskPerson => '?',
        }
    }

    #[test]
    fn each_posture_asks_for_what_it_says() {
        for (ask, allow, expected) in [
            (Ask::All, &[][..], "???n????"),
            (Ask::Yellow, &[], "y??ny???"),
            (Ask::Red, &[], "yy?nyy??"),
            (Ask::Never, &[], "yyynynnn"),
            (Ask::All, &["Bash", "dep*"], "yy?nyy??"),
            (Ask::Never, &["deploy"], "yyynyyyn"),
        ] {
            let policy = policy(ask, allow);
            let rulings =
                CASES.map(|what| letter(&policy.rule(&case(what), &Advice::Abstain, None)));
            assert_eq!(String::from_iter(rulings), expected, "{ask} {allow:?}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        /// Whatever was answered before, a case runs only on a ground of its own.
        #[test]
        fn no_order_of_answers_lets_another_case_through(
            ask in select(&[Ask::All, Ask::Yellow, Ask::Red, Ask::Never][..]),
            unattended: bool,
            steps in prop::collection::vec((select(&CASES[..]), 0..4_usize, any::<Option<bool>>()), 0..30),
        ) {
            let policy = Policy { unattended, ..policy(ask, &[]) };
            let mut remembered = std::collections::HashMap::new();
            let mut approved = Vec::new();
            for (what, advice, answer) in steps {
                let advice = &[Advice::Abstain, Advice::Ask, Advice::Allow, Advice::Deny("no".into())][advice];
                let case = case(what);
                let key = (case.key(&policy.scope).unwrap(), case.risk);
                let ruling = letter(&policy.rule(&case, advice, remembered.get(&key)));
                let by_itself = letter(&policy.rule(&case, advice, None));
                prop_assert!(ruling != 'y' || by_itself == 'y' || approved.contains(&what));
                if case.refusal.is_some() || matches!(advice, Advice::Deny(_)) {
                    prop_assert_eq!(ruling, 'n');
                }
                prop_assert!(ruling != '?' || !(unattended || ask == Ask::Never));
                if let ('?', Some(yes)) = (ruling, answer) {
                    remembered.insert(key, if yes { Decision::Allow } else { Decision::deny("no") });
                    approved.extend(yes.then_some(what));
                }
            }
        }
    }
}

//! Templates: minijinja, over the task, the step and what came before.

use std::sync::Arc;

use minijinja::value::{Enumerator, Object, Rest};
use minijinja::{Environment, State, UndefinedBehavior, Value};
use serde_json::{Value as Json, json};

use super::definition::Step;
use crate::automation::files::yaml::{fold, unknown};
use crate::automation::{Project, Task};
use crate::{Error, Result};

/// The most instructions that rendering one template can take.
const FUEL: u64 = 200_000;

const FUNCTIONS: [&str; 6] =
    ["getvar", "shellquote", "recoveredorprev", "range", "dict", "namespace"];

/// What templates can name. `Task.ProjectID` and `task.project_id` are the same.
#[derive(Debug)]
pub(super) struct Values(Json);

impl Values {
    pub fn new(task: &Task, step: Option<&Step>, project: Option<&Project>) -> Self {
        let run = task.workflow.clone().unwrap_or_default();
        let previous = run.step_history.last();
        let about = project.cloned().unwrap_or_default();
        Self(json!({
            "task": {
                "id": task.id,
                "title": task.title,
                "body": task.body,
                "status": task.status,
                "status_reason": task.status_reason,
                "task_type": task.task_type,
                "priority": task.priority,
                "tags": task.tags,
                "agent_mode": task.agent_mode,
                "project_id": task.project_id,
                "project_type": project.map(|project| project.kind),
                "pr_number": task.pr_number.unwrap_or_default(),
                "branch": task.branch,
                "issue": task.issue,
                "plan": task.plan,
                "plan_critique": task.plan_critique,
                "code_review": task.code_review,
                "reviewed": task.reviewed,
            },
            "step": {
                "id": step.map(|step| &step.id),
                "name": step.map(|step| &step.name),
                "type": step.map(|step| step.kind),
            },
            "prev": {
                "step_id": previous.map(|it| &it.step_id),
                "status": previous.map(|it| it.status),
                "output": previous.map(|it| &it.output),
                "agent_id": previous.map(|it| &it.agent_id),
                "provider": previous.map(|it| &it.provider),
            },
            "project": {
                "id": about.id,
                "name": about.name,
                "owner": about.owner,
                "repo": about.repo,
                "url": about.url,
                "type": project.map(|project| project.kind),
            },
            "workflow": {
                "workflow_id": run.workflow_id,
                "current_step": run.current_step,
                "state": run.state,
                "recovered": run.recovered,
            },
            "vars": run.variables,
        }))
    }

    /// The text of a template. A name that has no value is an error.
    pub fn render(&self, template: &str) -> Result<String> {
        let mut engine = engine();
        let quote = |text: String| {
            shlex::try_quote(&text.replace('\0', "")).unwrap_or_default().into_owned()
        };
        engine.add_filter("shellquote", quote);
        engine.add_function("shellquote", quote);
        self.render_in(&engine, template)
    }

    /// The pieces of a template's text. They are by turns its own words, and a value.
    pub fn pieces(&self, template: &str) -> Result<Vec<String>> {
        let mut engine = engine();
        engine.add_filter("shellquote", |value: Value| value);
        engine.add_function("shellquote", |value: Value| value);
        engine.set_formatter(|out, _, value| {
            if value.is_undefined() {
                return Err(minijinja::ErrorKind::UndefinedError.into());
            }
            Ok(write!(out, "\0{}\0", value.to_string().replace('\0', ""))?)
        });
        let text = self.render_in(&engine, &template.replace('\0', ""))?;
        Ok(text.split('\0').map(str::to_owned).collect())
    }

    fn render_in(&self, engine: &Environment<'_>, template: &str) -> Result<String> {
        engine.render_str(template, convert(&self.0)).map_err(|error| {
            let line = error.line().unwrap_or(1);
            Error::invalid(format!("line {line} of its template: {}", describe(&error)))
                .with_hint("read a variable that may be unset with `getvar(\"name\")`")
        })
    }
}

fn engine<'a>() -> Environment<'a> {
    let mut engine = Environment::new();
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_fuel(Some(FUEL));
    let at = |state: &State, root: &str, key: &str| {
        let value = state.lookup(root)?.get_attr(key).ok()?;
        Some(value).filter(|value| !value.is_undefined())
    };
    engine.add_function("getvar", move |state: &State, Rest(args): Rest<Value>| {
        args.last().and_then(|name| at(state, "vars", name.as_str()?)).unwrap_or("".into())
    });
    engine.add_function("recoveredorprev", move |state: &State, _: Rest<Value>| {
        let is_recovered = at(state, "workflow", "recovered").is_some_and(|it| it.is_true());
        at(state, "prev", "output").filter(|_| !is_recovered).unwrap_or("".into())
    });
    engine
}

fn describe(error: &minijinja::Error) -> String {
    error.detail().map_or(error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()))
}

/// A value that is absent reads as an empty text.
fn convert(value: &Json) -> Value {
    match value {
        Json::Null => "".into(),
        Json::Bool(truth) => (*truth).into(),
        Json::Number(number) => number.as_u64().unwrap_or_default().into(),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => items.iter().map(convert).collect(),
        Json::Object(_) => Value::from_object(Values(value.clone())),
    }
}

fn field<'a>(object: &'a Json, name: &str) -> Option<&'a Json> {
    let alike = || object.as_object()?.iter().find(|(key, _)| fold(key) == fold(name));
    object.get(name).or_else(|| alike().map(|(_, value)| value))
}

fn keys(object: &Json) -> Vec<&str> {
    object.as_object().into_iter().flat_map(|map| map.keys().map(String::as_str)).collect()
}

impl Object for Values {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        field(&self.0, key.as_str()?).map(convert)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(keys(&self.0).into_iter().map(Value::from).collect())
    }
}

/// What is wrong with a template, each with its line.
pub(super) fn mistakes(template: &str) -> Vec<(u32, String)> {
    let line_at = |offset: usize| template[..offset].matches('\n').count() as u32 + 1;
    let engine = engine();
    let parsed = engine.template_from_str(template);
    let in_go = template.match_indices("{{").take(1000).filter_map(|(start, _)| {
        let action = template[start..].split_inclusive("}}").next()?;
        // `{{ shellquote .Task.ID }}` also parses as minijinja, though to no purpose.
        let is_call = FUNCTIONS.iter().any(|name| action.contains(&format!("{name} .")));
        let new = respell(action).filter(|_| is_call || parsed.is_err())?;
        Some((line_at(start), format!("`{action}` is Go's spelling; write `{new}`")))
    });
    let in_go = Vec::from_iter(in_go.take(20));
    let parsed = match parsed {
        _ if !in_go.is_empty() => return in_go,
        Err(error) => return vec![(error.line().unwrap_or(1) as u32, describe(&error))],
        Ok(parsed) => parsed,
    };
    let Values(all) = Values::new(&Task::default(), None, None);
    let check = |path: String| {
        let mut names = path.split('.');
        let root = names.next().filter(|root| !FUNCTIONS.contains(root) && fold(root) != "vars")?;
        let (within, name) = match field(&all, root) {
            Some(within) => (within, names.next().filter(|name| field(within, name).is_none())?),
            None => (&all, root),
        };
        let line = line_at(template.find(&path).unwrap_or_default());
        Some((line, unknown(name, "a value here", &keys(within))))
    };
    parsed.undeclared_variables(true).into_iter().filter_map(check).collect()
}

/// The minijinja for one action of a Go template, if it is one.
fn respell(action: &str) -> Option<String> {
    let inside = action.strip_prefix("{{")?.strip_suffix("}}")?.trim_matches('-').trim();
    let (first, rest) = inside.split_once(' ').unwrap_or((inside, ""));
    let is_go = |word: &str| word.starts_with(['.', '$']) || word.starts_with("(.");
    Some(match (first, rest.split_once(' ')) {
        ("end", _) => "{% endif %}` or `{% endfor %}".into(),
        ("else", Some(("if", test))) => format!("{{% elif {} %}}", expression(test)),
        ("else", _) => "{% else %}".into(),
        ("if" | "with", _) => format!("{{% if {} %}}", expression(rest)),
        ("range", _) => format!("{{% for item in {} %}}", expression(rest)),
        (name, Some((":=", value))) => {
            format!("{{% set {} = {} %}}", expression(name), expression(value))
        }
        _ if inside.split(' ').any(is_go) => format!("{{{{ {} }}}}", expression(inside)),
        _ => return None,
    })
}

fn expression(go: &str) -> String {
    let words: Vec<_> =
        go.split_whitespace().map(|word| word.trim_start_matches(['.', '$'])).collect();
    match words[..] {
        [""] => "item".into(),
        ["eq", left, right] => format!("{left} == {right}"),
        ["ne", left, right] => format!("{left} != {right}"),
        [joint @ ("and" | "or"), left, right] => format!("{left} {joint} {right}"),
        ["index", map, key] => format!("{map}[{key}]"),
        ["getvar", .., name] => format!("getvar({name})"),
        ["recoveredorprev", ..] => "recoveredorprev()".into(),
        ["shellquote", value] => format!("{value} | shellquote"),
        _ => words.join(" "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_have_both_spellings_and_a_missing_one_is_an_error() {
        let mut task = Task { title: "It's {{ 1 }}".into(), ..Task::default() };
        task.workflow.get_or_insert_default().variables.insert("human.note".into(), "hi".into());
        let values = Values::new(&task, None, None);
        let all = "{{ Task.Title }}|{{ task.title | shellquote }}|{{ Task.ProjectID }}|\
                   {{ getvar('human.note') }}|{{ getvar(Vars, 'x') }}|{{ vars['human.note'] }}";
        assert_eq!(values.render(all).unwrap(), r#"It's {{ 1 }}|"It's {{ 1 }}"||hi||hi"#);
        assert_eq!(mistakes(all), []);
        assert!(values.render("{{ vars.x }}").is_err() && values.pieces("{{ vars.x }}").is_err());
        let endless =
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
        assert!(values.render(endless).is_err());
    }

    #[test]
    fn a_mistake_comes_with_the_right_spelling() {
        for (template, line, advice) in [
            ("a\n{{.Task.Title}}", 2, "write `{{ Task.Title }}`"),
            ("{{- if eq .Task.Status \"todo\" }}", 1, "`{% if Task.Status == \"todo\" %}`"),
            ("{{ getvar .Vars \"x\" }}", 1, "`{{ getvar(\"x\") }}`"),
            ("\n\n{{ task.titel }}", 3, "write `title`"),
            ("{{ tsk.id }}", 1, "write `task`"),
            ("\n{% if %}", 2, "syntax error"),
        ] {
            let found = mistakes(template);
            assert!(found[0].0 == line && found[0].1.contains(advice), "{template}: {found:?}");
        }
    }
}

//! A run's final message as JSON that meets a schema.

use serde_json::Value;

use crate::model::{Error, Result};

/// Refuses what is not a JSON Schema.
pub(crate) fn check_schema(schema: &Value) -> Result<()> {
    validator(schema).map(drop)
}

/// What the agent is told to do.
pub(crate) fn instructions(schema: &Value) -> String {
    format!(
        "A program reads your final message. It must be one JSON value that meets this JSON \
         Schema, with no text around it:\n{schema}"
    )
}

/// The value in a final message, which may be in a code fence. The error says what is wrong.
pub(crate) fn read(schema: &Value, message: &str) -> Result<Value, String> {
    let fenced = || {
        let (_, after_fence) = message.split_once("```")?;
        Some(after_fence.split_once('\n')?.1.rsplit_once("```")?.0)
    };
    let value: Value = serde_json::from_str(message)
        .or_else(|error| fenced().map_or(Err(error), serde_json::from_str))
        .map_err(|error| format!("it is not JSON ({error})"))?;
    let validator = validator(schema).map_err(|error| error.to_string())?;
    let faults: Vec<_> = validator
        .iter_errors(&value)
        .take(5)
        .map(|fault| format!("at `{}`, {fault}", fault.instance_path()))
        .collect();
    if faults.is_empty() { Ok(value) } else { Err(faults.join("; ")) }
}

fn validator(schema: &Value) -> Result<jsonschema::Validator> {
    jsonschema::validator_for(schema).map_err(|fault| {
        Error::invalid(format!("the output schema is not valid: {fault}"))
            .with_hint("give a JSON Schema that refers to no other document")
    })
}

//! OpenAI's Responses API.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;
use sybra_core::Result;
use sybra_core::backend::{ModelCall, Reading};

use super::Api;
use super::inspect::{Findings, parse, refused};
use super::prices::{self, Extras, Speed};
use crate::stream::Line;

/// The host whose grant allows searching the web.
const SEARCH_HOST: &str = "api.openai.com:443";

#[derive(Default)]
pub(crate) struct Responses {
    extras: Extras,
}

impl Api for Responses {
    const BASE_VARIABLE: &str = "OPENAI_BASE_URL";
    const DEFAULT_BASE: &str = "https://api.openai.com/v1";
    const REFUSAL: u16 = 400;

    fn inspect(path: &str, body: &[u8]) -> Result<ModelCall> {
        if path != "/responses" {
            return Err(refused("this path"));
        }
        let (request, mut found): (Request<'_>, _) = (parse(body)?, Findings::default());
        if request.background == Some(true) {
            return Err(refused("a response in the background, whose cost cannot be counted"));
        }
        if request.previous_response_id.or(request.conversation).or(request.prompt).is_some() {
            return Err(refused("prompts and conversations that are stored at the vendor"));
        }
        found.visit(request.tools, tool)?;
        found.visit(request.input, item)?;
        found.call.model = Some(request.model);
        Ok(found.call)
    }

    fn count(&mut self, json: Line<'_>, reading: &mut Reading) {
        let mut spare = String::new();
        let Some(event) = json.parse::<Event<'_>>(&mut spare) else { return };
        reading.generated_bytes += event.delta.map_or(0, |delta| delta.get().len() as u64);
        self.extras.searches += u64::from(event.kind == "response.web_search_call.completed");
        let response = match event.response {
            None if event.kind.is_empty() => json.parse(&mut spare),
            response => response,
        };
        let Some(Response { model, service_tier, usage, output }) = response else { return };
        reading.model = model.or(reading.model.take());
        let Some(usage) = usage else { return };

        let details = usage.input_tokens_details.unwrap_or_default();
        let tokens = &mut reading.tokens;
        tokens.cache_read = details.cached_tokens.unwrap_or(0);
        let written = details.cache_write_tokens.unwrap_or(0);
        let long = details.cache_write_tokens_details.and_then(|split| split.ttl_12h_tokens);
        tokens.cache_write_long = long.unwrap_or(0);
        tokens.cache_write = written.saturating_sub(tokens.cache_write_long);
        tokens.input = usage.input_tokens.saturating_sub(tokens.cache_read).saturating_sub(written);
        tokens.output = usage.output_tokens;
        let searches = output.iter().flatten().filter(|item| item.kind == "web_search_call");
        self.extras.searches = self.extras.searches.max(searches.count() as u64);
        self.extras.speed = match service_tier.as_deref() {
            Some("priority" | "fast") => Speed::Fast,
            Some("ultrafast") => Speed::Ultrafast,
            _ => Speed::Usual,
        };
        reading.complete = true;
        reading.fees = prices::fees(prices::OPENAI, reading, self.extras);
    }
}

fn tool<'a>(found: &mut Findings, offered: Tool<'a>) -> Result<()> {
    match (offered.kind.as_str(), offered.server_url) {
        ("function" | "custom" | "local_shell" | "apply_patch" | "tool_search", _) => Ok(()),
        ("namespace", _) => found.visit(offered.tools, tool),
        ("mcp", Some(url)) if offered.connector_id.or(offered.tunnel_id).is_none() => {
            found.fetches(&url)
        }
        (kind, _) if kind.starts_with("web_search") => found.reaches(SEARCH_HOST),
        (kind, _) => Err(refused(format_args!("the vendor's tool `{kind:.60}`"))),
    }
}

fn item<'a>(found: &mut Findings, part: Item<'a>) -> Result<()> {
    if part.file_id.is_some() {
        return Err(refused("files that are stored at the vendor"));
    }
    [part.image_url, part.file_url].iter().flatten().try_for_each(|url| found.fetches(url))?;
    found.visit(part.tools, tool)?;
    [part.content, part.output].into_iter().try_for_each(|inner| found.visit(inner, item))
}

#[derive(Deserialize)]
struct Request<'a> {
    model: String,
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    tools: Option<&'a RawValue>,
    background: Option<bool>,
    previous_response_id: Option<&'a RawValue>,
    conversation: Option<&'a RawValue>,
    prompt: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Tool<'a> {
    #[serde(rename = "type")]
    kind: String,
    server_url: Option<String>,
    #[serde(borrow)]
    connector_id: Option<&'a RawValue>,
    tunnel_id: Option<&'a RawValue>,
    tools: Option<&'a RawValue>,
}

/// An item of the input, or a part of one.
#[derive(Deserialize)]
struct Item<'a> {
    image_url: Option<String>,
    file_url: Option<String>,
    #[serde(borrow)]
    file_id: Option<&'a RawValue>,
    tools: Option<&'a RawValue>,
    content: Option<&'a RawValue>,
    output: Option<&'a RawValue>,
}

/// An event of a stream. A whole response has no type.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow, default)]
    kind: Cow<'a, str>,
    delta: Option<&'a RawValue>,
    response: Option<Response>,
}

#[derive(Deserialize)]
struct Response {
    model: Option<String>,
    service_tier: Option<String>,
    usage: Option<Usage>,
    output: Option<Vec<Output>>,
}

#[derive(Deserialize)]
struct Output {
    #[serde(rename = "type", default)]
    kind: String,
}

#[derive(Deserialize)]
struct Usage {
    /// Cached tokens included.
    input_tokens: u64,
    input_tokens_details: Option<InputDetails>,
    output_tokens: u64,
}

#[derive(Default, Deserialize)]
struct InputDetails {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    cache_write_tokens_details: Option<CacheSplit>,
}

#[derive(Deserialize)]
struct CacheSplit {
    ttl_12h_tokens: Option<u64>,
}

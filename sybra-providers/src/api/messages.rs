//! Anthropic's Messages API.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;
use sybra_core::backend::{ModelCall, Reading};
use sybra_core::{Result, Tokens, Usd};

use super::Api;
use super::inspect::{Findings, parse, refused};
use super::prices::{self, Extras, Speed};
use crate::stream::Line;

/// The host whose grant allows searching the web.
const SEARCH_HOST: &str = "api.anthropic.com:443";

/// How the types start of tools that reach nothing and cost only tokens.
const HARMLESS_TOOLS: [&str; 7] =
    ["custom", "bash_", "text_editor_", "computer_", "memory_", "tool_search_", "mcp_toolset"];

#[derive(Default)]
pub(crate) struct Messages {
    extras: Extras,
    counts: Counts,
}

impl Api for Messages {
    const BASE_VARIABLE: &str = "ANTHROPIC_BASE_URL";
    const DEFAULT_BASE: &str = "https://api.anthropic.com";
    const REFUSAL: u16 = 422;

    fn inspect(path: &str, body: &[u8]) -> Result<ModelCall> {
        if !matches!(path, "/v1/messages" | "/v1/messages/count_tokens") {
            return Err(refused("this path"));
        }
        let (request, mut found): (Request<'_>, _) = (parse(body)?, Findings::default());
        found.visit(request.tools, tool)?;
        found.visit(request.system, block)?;
        request.messages.into_iter().try_for_each(|message| block(&mut found, message))?;
        request.mcp_servers.iter().flatten().try_for_each(|server| found.fetches(&server.url))?;
        if request.container.is_some() {
            return Err(refused("a container at the vendor"));
        }
        found.call.model = (path == "/v1/messages").then_some(request.model);
        Ok(found.call)
    }

    fn count(&mut self, json: Line<'_>, reading: &mut Reading) {
        let mut spare = String::new();
        let Some(event) = json.parse::<Event<'_>>(&mut spare) else { return };
        if let Some(Delta { text, thinking, partial_json }) = event.delta {
            let parts = [text, thinking, partial_json].into_iter().flatten();
            reading.generated_bytes += parts.map(|part| part.get().len() as u64).sum::<u64>();
        }
        let is_final = matches!(&*event.kind, "message_delta" | "message");
        let Totals { model, usage } =
            event.message.unwrap_or(Totals { model: event.model, usage: event.usage });
        reading.model = model.or(reading.model.take());
        if let Some(usage) = usage {
            self.take(usage, reading);
            reading.complete |= is_final;
            reading.fees = prices::fees(prices::ANTHROPIC, reading, self.extras);
        }
    }
}

impl Messages {
    /// Counts are cumulative, and an event may leave any of them out.
    ///
    /// The totals leave out a compaction, and the attempts that ended in a fallback to another
    /// model. Those are billed too, and only the iterations list them.
    fn take(&mut self, mut usage: Usage, reading: &mut Reading) {
        let (mut listed, mut surcharge) = ([0_u64; 5], Usd::ZERO);
        for step in usage.iterations.take().into_iter().flatten() {
            let counts = step.counts();
            listed = std::array::from_fn(|kind| listed[kind].saturating_add(counts[kind]));
            if let (Some(ran), Some(answers)) = (&step.model, &reading.model) {
                let more = prices::surcharge(prices::ANTHROPIC, ran, answers, &tokens(counts));
                surcharge += more;
            }
        }
        let totals = usage.counts();
        self.counts =
            std::array::from_fn(|kind| self.counts[kind].max(totals[kind]).max(listed[kind]));
        reading.tokens = tokens(self.counts);

        let extras = &mut self.extras;
        let searches = usage.server_tool_use.and_then(|used| used.web_search_requests);
        extras.searches = extras.searches.max(searches.unwrap_or(0));
        extras.surcharge = extras.surcharge.max(surcharge);
        extras.is_regional |= usage.inference_geo.as_deref() == Some("us");
        if usage.speed.as_deref() == Some("fast") {
            extras.speed = Speed::Fast;
        }
    }
}

/// Tokens of input, cache reads, all cache writes, those for an hour among them, and output.
type Counts = [u64; 5];

impl Usage {
    fn counts(&self) -> Counts {
        let long = self.cache_creation.as_ref().and_then(|split| split.ephemeral_1h_input_tokens);
        let (read, written) = (self.cache_read_input_tokens, self.cache_creation_input_tokens);
        [self.input_tokens, read, written, long, self.output_tokens].map(Option::unwrap_or_default)
    }
}

fn tokens([input, read, written, long, output]: Counts) -> Tokens {
    let mut tokens = Tokens::default();
    (tokens.input, tokens.cache_read, tokens.output) = (input, read, output);
    (tokens.cache_write, tokens.cache_write_long) = (written.saturating_sub(long), long);
    tokens
}

fn tool(found: &mut Findings, tool: Tool) -> Result<()> {
    let kind = tool.kind.as_deref().unwrap_or("custom");
    if kind.starts_with("web_search_") {
        found.reaches(SEARCH_HOST)
    } else if kind.starts_with("web_fetch_")
        && let Some(domains) = tool.allowed_domains.filter(|domains| !domains.is_empty())
    {
        domains.iter().try_for_each(|domain| found.fetches(&format!("https://{domain}")))
    } else if HARMLESS_TOOLS.iter().any(|start| kind.starts_with(start)) {
        Ok(())
    } else {
        Err(refused(format_args!("the vendor's tool `{kind:.60}`")))
    }
}

fn block<'a>(found: &mut Findings, part: Block<'a>) -> Result<()> {
    if part.file_id.is_some() {
        return Err(refused("files that are stored at the vendor"));
    }
    if let (Some("url"), Some(url)) = (part.kind.as_deref(), &part.url) {
        found.fetches(url)?;
    }
    found.visit(part.definition, tool)?;
    [part.content, part.source, part.tool]
        .into_iter()
        .try_for_each(|inner| found.visit(inner, block))
}

#[derive(Deserialize)]
struct Request<'a> {
    model: String,
    #[serde(borrow, default)]
    messages: Vec<Block<'a>>,
    system: Option<&'a RawValue>,
    tools: Option<&'a RawValue>,
    mcp_servers: Option<Vec<Server>>,
    container: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Server {
    url: String,
}

#[derive(Deserialize)]
struct Tool {
    #[serde(rename = "type")]
    kind: Option<String>,
    allowed_domains: Option<Vec<String>>,
}

/// A message, a block of content, or the source of one.
#[derive(Deserialize)]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    url: Option<String>,
    #[serde(borrow)]
    file_id: Option<&'a RawValue>,
    content: Option<&'a RawValue>,
    source: Option<&'a RawValue>,
    /// A tool that is added in the middle of a conversation.
    tool: Option<&'a RawValue>,
    definition: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    delta: Option<Delta<'a>>,
    message: Option<Totals>,
    model: Option<String>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    thinking: Option<&'a RawValue>,
    partial_json: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Totals {
    model: Option<String>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<CacheSplit>,
    server_tool_use: Option<ServerToolUse>,
    speed: Option<String>,
    inference_geo: Option<String>,
    iterations: Option<Vec<Usage>>,
    /// The model of an iteration.
    model: Option<String>,
}

#[derive(Deserialize)]
struct CacheSplit {
    ephemeral_1h_input_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct ServerToolUse {
    web_search_requests: Option<u64>,
}

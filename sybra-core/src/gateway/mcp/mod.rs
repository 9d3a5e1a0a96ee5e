//! The user's own MCP servers, as host tools.

mod client;
mod http;
mod stdio;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use self::client::{Client, Endpoint};
use crate::backend::{Command, HostTool, HostToolCall};
use crate::model::{Error, ErrorKind, HostEnv, Result, Risk, Secret};

/// The most tools, and the most pages of them, that one server can list.
const TOOL_LIMIT: usize = 1000;

/// The longest name of a tool. Anthropic takes 128 characters, the agent's own prefix included, and
/// refuses the whole request for a longer one.
const NAME_LIMIT: usize = 110;

/// An MCP server that runs outside the sandbox, and whose tools agents can ask to call.
///
/// The server's credentials never enter a sandbox, and each call is approved like that of any other
/// [`HostTool`]. One message from the server can be up to 32 MiB.
///
/// ```no_run
/// # async fn example(env: sybra_core::HostEnv) -> sybra_core::Result<()> {
/// use sybra_core::backend::Command;
/// use sybra_core::{McpServer, Risk};
///
/// let docs = McpServer::stdio("docs", Command::new("docs-server").arg("--stdio"));
/// let tools = docs.risk(Risk::Yellow).tools(&env).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct McpServer {
    name: String,
    transport: Transport,
    headers: Vec<(String, Secret)>,
    risk: Risk,
}

#[derive(Clone, Debug)]
enum Transport {
    Stdio(Command),
    /// The URL, which often holds a token.
    Http(Secret),
}

impl McpServer {
    /// A program that speaks MCP on its standard streams. Besides the command's own variables, it
    /// gets the host's `PATH`, `HOME`, locale, proxy and certificate settings, and none of its keys.
    pub fn stdio(name: impl Into<String>, command: Command) -> Self {
        Self::new(name.into(), Transport::Stdio(command))
    }

    /// A server that speaks streamable HTTP at `url`.
    pub fn http(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self::new(name.into(), Transport::Http(Secret::new(url)))
    }

    fn new(name: String, transport: Transport) -> Self {
        Self { name, transport, headers: Vec::new(), risk: Risk::Red }
    }

    /// Adds a header, such as `Authorization`, to every request to an [`http`](Self::http) server.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), Secret::new(value)));
        self
    }

    /// Sets the risk class of all its tools. The default is [`Risk::Red`].
    pub fn risk(self, risk: Risk) -> Self {
        Self { risk, ..self }
    }

    /// Connects, and lists the server's tools, each under the name `NAME_TOOL`.
    ///
    /// A server that dies is started again by the next call; a call that was under way fails, and is
    /// not repeated. The server is stopped when the last of its tools is dropped, or this process
    /// dies.
    pub async fn tools(self, env: &HostEnv) -> Result<Vec<Arc<dyn HostTool>>> {
        let Self { name, transport, headers, risk } = self;
        if name.is_empty() || plain(&name) != name {
            return Err(Error::invalid(format!("{name:.80?} cannot name an MCP server"))
                .with_hint("use letters, digits, `-` and `_`"));
        }
        let endpoint: Box<dyn Endpoint> = match transport {
            Transport::Http(url) => Box::new(http::Server::new(&name, &url, &headers, env)?),
            Transport::Stdio(command) if headers.is_empty() => {
                Box::new(stdio::Server::new(command, env))
            }
            Transport::Stdio(_) => {
                return Err(Error::invalid(format!("the MCP server `{name}` takes no headers"))
                    .with_hint("give a program its settings as variables or arguments"));
            }
        };
        let client = Arc::new(Client::new(name.clone(), endpoint));
        let mut names = BTreeSet::new();
        let tools = list(&client).await?.into_iter().filter_map(|listing| {
            let mut name = format!("{name}_{}", plain(listing["name"].as_str()?));
            name.truncate(NAME_LIMIT);
            let numbered = (2..).map(|number| format!("{name}_{number}"));
            let name =
                [name.clone()].into_iter().chain(numbered).find(|it| names.insert(it.clone()))?;
            Some(Arc::new(McpTool { name, listing, risk, client: client.clone() }) as _)
        });
        Ok(tools.collect())
    }
}

async fn list(client: &Client) -> Result<Vec<Value>> {
    let (mut tools, mut params) = (Vec::new(), json!({}));
    for _ in 0..TOOL_LIMIT {
        let page = client.in_time(client.request("tools/list", params)).await?;
        tools.extend(page["tools"].as_array().into_iter().flatten().cloned());
        match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
            _ if tools.len() > TOOL_LIMIT => break,
            Some(cursor) => params = json!({"cursor": cursor}),
            None => return Ok(tools),
        }
    }
    Err(client.error(ErrorKind::TooLarge, format_args!("it lists over {TOOL_LIMIT} tools")))
}

/// `name` with `_` for each character that a tool's name cannot have.
fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

struct McpTool {
    name: String,
    /// The tool as its server lists it.
    listing: Value,
    risk: Risk,
    client: Arc<Client>,
}

#[async_trait]
impl HostTool for McpTool {
    fn name(&self) -> &str {
        &self.name
    }

    fn description(&self) -> &str {
        self.listing["description"].as_str().unwrap_or_default()
    }

    fn input_schema(&self) -> Value {
        let schema = self.listing.get("inputSchema").filter(|schema| schema.is_object());
        schema.cloned().unwrap_or_else(|| json!({"type": "object"}))
    }

    fn risk(&self) -> Risk {
        self.risk
    }

    async fn call(&self, call: HostToolCall) -> Result<String> {
        let params = json!({"name": self.listing["name"], "arguments": call.input});
        let result = self.client.request("tools/call", params).await?;
        let parts = result["content"].as_array().filter(|parts| !parts.is_empty());
        let text = match parts {
            Some(parts) => parts.iter().map(text_of).collect::<Vec<_>>().join("\n"),
            None => result.get("structuredContent").map(Value::to_string).unwrap_or_default(),
        };
        if result["isError"] == true { Err(Error::invalid(text)) } else { Ok(text) }
    }
}

/// One part of a result as text. Images and other binary parts are named, and left out.
fn text_of(part: &Value) -> String {
    let text = [&part["text"], &part["resource"]["text"], &part["uri"]].map(Value::as_str);
    text.into_iter().flatten().next().map_or_else(
        || format!("[{} left out]", part["type"].as_str().unwrap_or("content")),
        str::to_owned,
    )
}

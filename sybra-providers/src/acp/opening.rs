//! The requests that come before the first message: the handshake, the conversation, its model and
//! its mode.

use std::path::PathBuf;

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    ClientRequest, ErrorCode, Implementation, InitializeRequest, InitializeResponse,
    LoadSessionRequest, LoadSessionResponse, McpServer, McpServerHttp, NewSessionRequest,
    NewSessionResponse, ResumeSessionRequest, SessionConfigKind, SessionConfigOption,
    SessionConfigOptionCategory as Category, SessionId, SetSessionConfigOptionRequest,
    SetSessionModeRequest,
};
use serde_json::Value;
use sybra_core::backend::RunSpec;
use sybra_core::{Error, ErrorKind, EventKind, Result};

use super::Acp;
use super::rpc::{Response, read};
use crate::TOOL_SERVER;
use crate::stream::{Effect, Effects};

/// What the dialogue needs to know of its agent and its run.
#[derive(Default)]
pub(super) struct Setup {
    pub agent: String,
    pub asks: bool,
    pub mode: Option<String>,
    pub model: Option<String>,
    pub instructions: Option<String>,
    pub resume: Option<String>,
    pub workdir: PathBuf,
    pub tools_url: Option<String>,
}

impl Setup {
    pub fn new(agent: &Acp, spec: &RunSpec) -> Self {
        Self {
            agent: agent.name.clone(),
            asks: agent.asks,
            mode: agent.mode.clone(),
            model: spec.model.clone(),
            instructions: spec.instructions.clone(),
            resume: spec.resume.clone(),
            workdir: spec.workdir.clone(),
            tools_url: spec.tools_url.clone(),
        }
    }
}

/// What to do after a response.
pub(super) enum Next {
    Call(Box<ClientRequest>),
    Ready(SessionId),
}

#[derive(Default)]
pub(super) struct Opening {
    awaits: Step,
    version: Option<String>,
    can_resume: bool,
    servers: Vec<McpServer>,
}

#[derive(Default)]
enum Step {
    #[default]
    Handshake,
    Start,
    Resume(SessionId),
    Model(SessionId, Option<String>),
    Mode(SessionId, Option<String>),
}

impl Opening {
    /// Offers the agent no files and no terminal, so that all it does happens in the jail.
    pub fn first() -> ClientRequest {
        let sybra = Implementation::new("sybra", env!("CARGO_PKG_VERSION"));
        ClientRequest::InitializeRequest(
            InitializeRequest::new(ProtocolVersion::V1).client_info(sybra),
        )
    }

    pub fn advance(
        &mut self,
        setup: &Setup,
        response: Response,
        out: &mut Effects,
    ) -> Result<Next> {
        let wants_login = response.as_ref().is_err_and(|it| it.code == ErrorCode::AuthRequired);
        let cannot = |what: &str, hint: &'static str| {
            let start = format!("{} cannot {what}", setup.agent);
            let (kind, hint) = match wants_login {
                true => {
                    (ErrorKind::Credentials, "tell it its key, or ${model_key}, in its settings")
                }
                false => (ErrorKind::Agent, hint),
            };
            move |cause| Error::new(kind, format!("{start}: {cause}")).with_hint(hint)
        };
        let no_start = cannot("start a conversation", "check the provider's command and settings");
        match std::mem::take(&mut self.awaits) {
            Step::Handshake => self.greeted(setup, read(response).map_err(no_start)?, out),
            Step::Start => {
                let started: NewSessionResponse = read(response).map_err(no_start)?;
                self.choose_model(setup, started.session_id, started.config_options, out)
            }
            Step::Resume(id) => match read::<Option<LoadSessionResponse>>(response) {
                Ok(it) => self.choose_model(setup, id, it.and_then(|it| it.config_options), out),
                Err(_) => {
                    out.push(Effect::afresh(&setup.agent));
                    Ok(self.start(setup))
                }
            },
            Step::Model(id, model) => {
                read::<Value>(response)
                    .map_err(cannot("use that model", "use its own name for it"))?;
                Ok(self.choose_mode(setup, id, model, out))
            }
            Step::Mode(id, model) => {
                read::<Value>(response)
                    .map_err(cannot("enter its mode", "name one that it has"))?;
                Ok(self.ready(id, model, out))
            }
        }
    }

    fn greeted(
        &mut self,
        setup: &Setup,
        reply: InitializeResponse,
        out: &mut Effects,
    ) -> Result<Next> {
        let (agent, version, can) =
            (&setup.agent, reply.protocol_version, reply.agent_capabilities);
        if version != ProtocolVersion::V1 {
            let message = format!("{agent} speaks version {version} of the protocol, and Sybra 1");
            return Err(
                Error::new(ErrorKind::Unsupported, message).with_hint("use another release")
            );
        }
        self.version = reply.agent_info.map(|info| info.version);
        match &setup.tools_url {
            Some(url) if can.mcp_capabilities.http => {
                self.servers.push(McpServer::Http(McpServerHttp::new(TOOL_SERVER, url)));
            }
            Some(_) => out.push(Effect::notice(format!(
                "{agent} takes no MCP server over HTTP, so it has no host tools"
            ))),
            None => {}
        }

        // Loading replays the conversation, and resuming spares that.
        let spares_replay = can.session_capabilities.resume.is_some();
        self.can_resume = spares_replay || can.load_session;
        let Some(id) = setup.resume.as_deref().map(SessionId::new) else {
            return Ok(self.start(setup));
        };
        let (same, dir, servers) = (id.clone(), &setup.workdir, self.servers.clone());
        let request = match spares_replay {
            true => ClientRequest::ResumeSessionRequest(
                ResumeSessionRequest::new(same, dir).mcp_servers(servers),
            ),
            false => ClientRequest::LoadSessionRequest(
                LoadSessionRequest::new(same, dir).mcp_servers(servers),
            ),
        };
        Ok(self.call(Step::Resume(id), request))
    }

    fn start(&mut self, setup: &Setup) -> Next {
        let request = NewSessionRequest::new(&setup.workdir).mcp_servers(self.servers.clone());
        self.call(Step::Start, ClientRequest::NewSessionRequest(request))
    }

    fn choose_model(
        &mut self,
        setup: &Setup,
        id: SessionId,
        options: Option<Vec<SessionConfigOption>>,
        out: &mut Effects,
    ) -> Result<Next> {
        let option = options.into_iter().flatten().find(|it| it.category == Some(Category::Model));
        let Some(model) = &setup.model else {
            let own = option.and_then(|option| match option.kind {
                SessionConfigKind::Select(choice) => Some(choice.current_value.to_string()),
                _ => None,
            });
            return Ok(self.choose_mode(setup, id, own, out));
        };
        let option = option.ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, format!("{} offers no choice of model", setup.agent))
                .with_hint("leave the model out, and name it in the agent's own settings")
        })?;
        let request = SetSessionConfigOptionRequest::new(id.clone(), option.id, &**model);
        let request = ClientRequest::SetSessionConfigOptionRequest(request);
        Ok(self.call(Step::Model(id, Some(model.clone())), request))
    }

    /// The mode is set on resuming too, since the agent can write its saved conversation.
    fn choose_mode(
        &mut self,
        setup: &Setup,
        id: SessionId,
        model: Option<String>,
        out: &mut Effects,
    ) -> Next {
        let Some(mode) = setup.mode.clone() else { return self.ready(id, model, out) };
        let request = SetSessionModeRequest::new(id.clone(), mode);
        self.call(Step::Mode(id, model), ClientRequest::SetSessionModeRequest(request))
    }

    /// A conversation that is not named is continued from a summary, which suits an agent that
    /// cannot resume.
    fn ready(&mut self, id: SessionId, model: Option<String>, out: &mut Effects) -> Next {
        if self.can_resume {
            let (provider_session_id, version) = (id.to_string(), self.version.take());
            out.push(Effect::Emit(EventKind::Init { provider_session_id, model, version }));
        }
        Next::Ready(id)
    }

    fn call(&mut self, step: Step, request: ClientRequest) -> Next {
        self.awaits = step;
        Next::Call(Box::new(request))
    }
}

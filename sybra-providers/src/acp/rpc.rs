//! JSON-RPC with an agent. Only one request of Sybra's is open at a time.

use agent_client_protocol_schema::v1::{
    ClientNotification, ClientRequest, Error as Failure, RequestId,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::stream::{Effect, one_line};

/// Any message, with its payload not yet read.
#[derive(Deserialize)]
pub(super) struct Frame {
    pub id: Option<RequestId>,
    pub method: Option<String>,
    #[serde(default)]
    pub params: Value,
    #[serde(default)]
    pub result: Value,
    pub error: Option<Value>,
}

pub(super) type Response = Result<Value, Failure>;

#[derive(Default)]
pub(super) struct Rpc {
    last_id: i64,
    is_open: bool,
}

impl Rpc {
    pub fn call(&mut self, request: ClientRequest) -> Effect {
        (self.last_id, self.is_open) = (self.last_id + 1, true);
        send(json!({ "id": self.last_id, "method": request.method(), "params": request }))
    }

    /// The response in `frame`, if it is to the open request.
    pub fn response(&mut self, frame: Frame) -> Option<Response> {
        if !self.is_open || frame.id != Some(RequestId::Number(self.last_id)) {
            return None;
        }
        self.is_open = false;
        let Some(error) = frame.error else { return Some(Ok(frame.result)) };
        let failure = Failure::deserialize(&error);
        Some(Err(failure.unwrap_or_else(|_| Failure::internal_error().data(error))))
    }
}

pub(super) fn notify(notification: ClientNotification) -> Effect {
    send(json!({ "method": notification.method(), "params": notification }))
}

pub(super) fn reply(id: &RequestId, result: impl Serialize) -> Effect {
    send(json!({ "id": id, "result": result }))
}

pub(super) fn refuse(id: &RequestId, failure: Failure) -> Effect {
    send(json!({ "id": id, "error": failure }))
}

/// The result, or else what went wrong, on one line.
pub(super) fn read<T: DeserializeOwned>(response: Response) -> Result<T, String> {
    let result = response.map_err(|failure| one_line(&failure.to_string()))?;
    serde_json::from_value(result).map_err(|cause| one_line(&format!("a bad response: {cause}")))
}

fn send(mut message: Value) -> Effect {
    message["jsonrpc"] = "2.0".into();
    Effect::Send(message)
}

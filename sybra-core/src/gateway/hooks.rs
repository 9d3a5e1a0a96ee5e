//! Passes what an agent posts to its hook URL on to its provider.

use hyper::StatusCode;
use hyper::body::Incoming;
use tokio::sync::{mpsc, oneshot};

use super::body::{BodyError, Room};
use super::reply::{self, Reply};
use crate::backend::{Hook, HookReply};

pub(super) async fn serve(
    room: &Room,
    hooks: &mpsc::Sender<Hook>,
    body: Incoming,
) -> Result<Reply, BodyError> {
    let mut message = room.read_json(body).await?;
    let (reply, answer) = oneshot::channel();
    hooks.send(Hook { body: message.content.take(), reply: HookReply(reply) }).await.ok();
    Ok(match answer.await {
        Ok(answer) => reply::json(StatusCode::OK, answer),
        Err(_) => reply::text(StatusCode::INTERNAL_SERVER_ERROR, "the hook was not answered"),
    })
}

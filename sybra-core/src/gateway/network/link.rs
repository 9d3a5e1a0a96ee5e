//! Fits the dialer to the HTTP client.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::Uri;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{self, Connected};
use hyper_util::rt::TokioIo;

use super::dialer::{DialError, Dialer, Peer, Scope};
use crate::backend::Connection;

#[derive(Clone)]
pub(super) struct Connector {
    dialer: Arc<Dialer>,
    scope: Scope,
}

impl Connector {
    pub(super) fn new(dialer: Arc<Dialer>, scope: Scope) -> Self {
        Self { dialer, scope }
    }
}

impl tower_service::Service<Uri> for Connector {
    type Response = Link;
    type Error = DialError;
    type Future = BoxFuture<'static, Result<Link, DialError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), DialError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        let Self { dialer, scope } = self.clone();
        async move {
            let (stream, peer) = dialer.open(&target, scope).await?;
            Ok(Link { stream: TokioIo::new(stream), peer })
        }
        .boxed()
    }
}

/// A connection that is ready for HTTP.
pub(super) struct Link {
    stream: TokioIo<Box<dyn Connection>>,
    peer: Peer,
}

impl connect::Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.peer == Peer::Proxy)
    }
}

impl Read for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl Write for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

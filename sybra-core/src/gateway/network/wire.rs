//! The system's resolver and sockets, behind a trait so that the rules above them can be tested.

use std::io;
use std::net::{IpAddr, SocketAddr};

use async_trait::async_trait;
use tokio::net::TcpStream;

use crate::backend::Connection;

#[async_trait]
pub(in crate::gateway) trait Wire: Send + Sync + 'static {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;

    async fn dial(&self, address: SocketAddr) -> io::Result<Box<dyn Connection>>;

    /// The addresses that this machine has now.
    async fn own_addresses(&self) -> io::Result<Vec<IpAddr>>;
}

pub(super) struct SystemWire;

#[async_trait]
impl Wire for SystemWire {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    }

    async fn dial(&self, address: SocketAddr) -> io::Result<Box<dyn Connection>> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }

    async fn own_addresses(&self) -> io::Result<Vec<IpAddr>> {
        let interfaces = tokio::task::spawn_blocking(if_addrs::get_if_addrs).await??;
        Ok(interfaces.iter().map(if_addrs::Interface::ip).collect())
    }
}

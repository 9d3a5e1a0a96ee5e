//! A web server on the host's loopback that stands in for the whole internet.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use sybra::testing::Lab;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

/// Serves the folder `site` of a lab. It is also that lab's proxy, and answers for every host
/// itself, so no name is looked up and nothing leaves loopback.
pub struct Site {
    pub port: u16,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub async fn start(lab: &mut Lab) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        for name in ["HTTP_PROXY", "HTTPS_PROXY"] {
            lab.set_env(name, format!("http://127.0.0.1:{}", site.port));
        }
        let (root, requests) = (lab.root().join("site"), site.requests.clone());
        std::fs::create_dir(&root).unwrap();
        std::fs::write(root.join("index.html"), "hello").unwrap();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(client, root.clone(), requests.clone()));
            }
        });
        site
    }

    /// The method and target of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

async fn serve(client: TcpStream, root: PathBuf, requests: Arc<Mutex<Vec<String>>>) -> Option<()> {
    let mut client = BufReader::new(client);
    loop {
        let mut head = String::new();
        while client.read_line(&mut head).await.ok()? > 2 {}
        let (request, _) = head.split_once(" HTTP/")?;
        requests.lock().unwrap().push(request.to_owned());
        let response = match request.split_once(' ')? {
            ("CONNECT", _) => b"HTTP/1.1 200 OK\r\n\r\n".to_vec(),
            (_, target) => response(&root, target),
        };
        client.write_all(&response).await.ok()?;
    }
}

fn response(root: &Path, target: &str) -> Vec<u8> {
    let path = target.trim_start_matches("http://").split_once('/').unwrap_or_default().1;
    let (file, kind) = match root.join(path) {
        dir if dir.is_dir() => (dir.join("index.html"), "text/html"),
        file => (file, "application/octet-stream"),
    };
    let (status, body) = std::fs::read(file).map_or((404, Vec::new()), |body| (200, body));
    let headers = format!("content-type: {kind}\r\ncontent-length: {}", body.len());
    [format!("HTTP/1.1 {status} Done\r\n{headers}\r\n\r\n").into_bytes(), body].concat()
}

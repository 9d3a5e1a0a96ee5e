//! What reading a request to either API takes. Nothing in a request is trusted.

use std::fmt::Display;

use serde::Deserialize;
use serde_json::value::RawValue;
use sybra_core::backend::ModelCall;
use sybra_core::{Error, ErrorKind, Result};

/// How deep content may be nested.
const DEPTH_LIMIT: usize = 8;

/// How many hosts one request may name.
const HOST_LIMIT: usize = 32;

/// What has been found in a request so far.
#[derive(Default)]
pub(super) struct Findings {
    pub call: ModelCall,
    depth: usize,
}

impl Findings {
    /// Visits the object or the list of objects that `content` is. Text holds none.
    pub fn visit<'a, T: Deserialize<'a>>(
        &mut self,
        content: Option<&'a RawValue>,
        look: fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let json = content.map_or("", RawValue::get).as_bytes();
        let items = match json.first() {
            Some(b'[') => parse(json)?,
            Some(b'{') => vec![parse(json)?],
            _ => return Ok(()),
        };
        if self.depth == DEPTH_LIMIT {
            return Err(refused("content that is nested so deeply"));
        }
        self.depth += 1;
        items.into_iter().try_for_each(|item| look(self, item))?;
        self.depth -= 1;
        Ok(())
    }

    /// Notes that the vendor would load `url`.
    pub fn fetches(&mut self, url: &str) -> Result<()> {
        if url.starts_with("data:") {
            return Ok(());
        }
        self.reaches(&host_of(url).ok_or_else(|| refused(format_args!("the URL {url:.100}")))?)
    }

    pub fn reaches(&mut self, host: &str) -> Result<()> {
        let host = host.parse()?;
        if !self.call.reaches.contains(&host) {
            self.call.reaches.push(host);
        }
        if self.call.reaches.len() > HOST_LIMIT {
            return Err(refused("so many hosts in one request"));
        }
        Ok(())
    }
}

/// The host and port of a web URL. One with a user name has none, since parsers disagree about it.
pub(super) fn host_of(url: &str) -> Option<String> {
    let url: http::Uri = url.parse().ok()?;
    let usual_port = match url.scheme_str()? {
        "http" => 80,
        "https" => 443,
        _ => return None,
    };
    let authority = url.authority().filter(|authority| !authority.as_str().contains(['@', '*']))?;
    Some(format!("{}:{}", authority.host(), authority.port_u16().unwrap_or(usual_port)))
}

/// A key that is given twice is an error, so the vendor cannot read another value than this does.
pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|cause| Error::invalid(format!("cannot read the model request: {cause}")))
}

pub(super) fn refused(what: impl Display) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the model route does not allow {what}"))
}

//! Who may use the page.
//!
//! Other users of the machine can reach its loopback address, and so can any site that the browser has open. So each path starts
//! with a random token. A site may also point a name of its own at that address, which the check of `Host` refuses.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hyper::http::uri::Authority;
use subtle::ConstantTimeEq;

const LOCAL_HOSTS: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];
/// 192 bits, which cannot be guessed.
const SECRET_BYTES: usize = 24;

/// The secrets of one run.
pub struct Guard {
    token: String,
    /// It is traded for the token once. The browser is started with it, since anyone can list a program's arguments.
    ticket: String,
    is_ticket_spent: AtomicBool,
}

/// What a request may have.
pub enum Access<'a> {
    /// What is at this path, which followed the token.
    To(&'a str),
    /// The way to the page.
    Redirect,
    /// Nothing.
    Refused,
}

fn secret() -> io::Result<String> {
    let mut bytes = [0; SECRET_BYTES];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

impl Guard {
    pub fn new() -> io::Result<Self> {
        Ok(Self { token: secret()?, ticket: secret()?, is_ticket_spent: AtomicBool::new(false) })
    }

    /// The path of the page.
    pub fn page(&self) -> String {
        format!("/{}/", self.token)
    }

    /// A path that leads to the page once.
    pub fn ticket(&self) -> String {
        format!("/{}/", self.ticket)
    }

    /// For a request with this `host` and this `path`. Any port will do, since a tunnel may change it.
    pub fn access<'a>(&self, host: &str, path: &'a str) -> Access<'a> {
        let is_local =
            |host: Authority| LOCAL_HOSTS.iter().any(|local| local.eq_ignore_ascii_case(host.host()));
        if host.contains('@') || !host.parse().is_ok_and(is_local) {
            return Access::Refused;
        }
        let mut parts = path.splitn(3, '/').skip(1);
        let given = parts.next().unwrap_or_default();
        let is = |secret: &str| bool::from(secret.as_bytes().ct_eq(given.as_bytes()));
        if is(&self.token) {
            parts.next().map_or(Access::Redirect, Access::To)
        } else if is(&self.ticket) && !self.is_ticket_spent.swap(true, Ordering::SeqCst) {
            Access::Redirect
        } else {
            Access::Refused
        }
    }
}

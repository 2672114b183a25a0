//! Requests to the hub. They are the only ones that Sidelight makes.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use sidelight_engines::cancel::abandonable;
use sidelight_engines::{Error, Result, Run};
use ureq::http::{Method, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::settings::Settings;
use super::{is_commit, write_file};

const MEGABYTE: usize = 1 << 20;

/// The requests for one model.
#[derive(Clone)]
pub struct Client {
    agent: Agent,
    endpoint: String,
    token: Option<String>,
    model: String,
}

impl Client {
    pub fn new(settings: &Settings, model: &str) -> Self {
        #[expect(deprecated, reason = "its post-quantum successor would add minutes to a build")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(provider));
        // The token goes to the endpoint alone, and not to the hosts that it redirects to.
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("sidelight/", env!("CARGO_PKG_VERSION")))
            .redirect_auth_headers(ureq::config::RedirectAuthHeaders::SameHost)
            .http_status_as_error(false)
            .timeout_connect(Some(settings.timeout))
            .timeout_per_read(Some(settings.timeout));
        Self {
            agent: config.build().into(),
            endpoint: settings.endpoint.clone(),
            token: settings.token.clone(),
            model: model.into(),
        }
    }

    /// The commit that a branch or a tag points to, as the answer for this `file` gives it.
    pub fn commit(&self, revision: &str, file: &str) -> Result<String> {
        let client = self.clone();
        let url = self.url(revision, file);
        let commit_of = |response: &Response<Body>| {
            let commit = response.headers().get("x-repo-commit")?.to_str().ok()?;
            is_commit(commit).then(|| commit.to_owned())
        };
        abandonable(true, move || {
            // The hub names the commit before it redirects to a file, but after it redirects from a model's former name.
            for redirects in [0, 10] {
                let Some(response) = client.ask(&Method::HEAD, &url, redirects)? else {
                    return Err(
                        client.failed("it has no such model or revision", "check the name, or give a folder")
                    );
                };
                if let Some(commit) = commit_of(&response) {
                    return Ok(commit);
                }
            }
            Err(client.failed("its answer names no commit", "check HF_ENDPOINT, or give a folder"))
        })?
    }

    /// Saves a `file` at `path`, whole or not at all. Returns false if the model has no such file.
    pub fn download(&self, commit: &str, file: &str, path: &Path, run: &Run) -> Result<bool> {
        let client = self.clone();
        let url = self.url(commit, file);
        let path = path.to_owned();
        let run = run.clone();
        // A silent server would otherwise hold up Ctrl-C.
        abandonable(true, move || {
            let Some(response) = client.ask(&Method::GET, &url, 10)? else { return Ok(false) };
            write_file(&path, |file| client.copy(response.into_body(), file, &path, &run)).map(|()| true)
        })?
    }

    fn url(&self, revision: &str, file: &str) -> String {
        format!("{}/{}/resolve/{}/{file}", self.endpoint, self.model, revision.replace('/', "%2F"))
    }

    /// The answer after at most so many `redirects`; `None` if there is no such file.
    fn ask(&self, method: &Method, url: &str, redirects: u32) -> Result<Option<Response<Body>>> {
        let request = if method == Method::HEAD { self.agent.head(url) } else { self.agent.get(url) };
        let mut request = request.config().max_redirects(redirects).build();
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        let response = request.call().map_err(|error| self.lost(error))?;
        let answer = format!("it answered {}", response.status());
        match response.status().as_u16() {
            200 | 300..=399 => Ok(Some(response)),
            404 => Ok(None),
            401 | 403 => {
                Err(self.failed(answer, "check the name, and for a private or gated model set HF_TOKEN"))
            }
            _ => Err(self.lost(answer)),
        }
    }

    fn copy(&self, body: Body, file: &mut dyn Write, path: &Path, run: &Run) -> Result<()> {
        let stage = format!("downloading {} (MB)", self.model);
        let megabytes = body.content_length().unwrap_or(0) as usize / MEGABYTE;
        let mut reader = body.into_reader();
        let mut piece = Vec::with_capacity(MEGABYTE);
        for done in 0.. {
            if megabytes > 0 {
                run.report(&stage, done, megabytes)?;
            }
            run.check()?;
            piece.clear();
            reader
                .by_ref()
                .take(MEGABYTE as u64)
                .read_to_end(&mut piece)
                .map_err(|error| self.lost(error))?;
            file.write_all(&piece).map_err(|source| Error::Io { path: path.into(), source })?;
            if piece.len() < MEGABYTE {
                break;
            }
        }
        Ok(())
    }

    fn lost(&self, cause: impl std::fmt::Display) -> Error {
        self.failed(cause, "check the connection and try again, or download it elsewhere and give its folder")
    }

    fn failed(&self, cause: impl std::fmt::Display, remedy: &str) -> Error {
        Error::Download(format!(
            "the pretrained encoder {} could not be downloaded from {} ({cause}); {remedy}",
            self.model, self.endpoint
        ))
    }
}

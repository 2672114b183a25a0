//! The environment variables that the hub's own client obeys.

use std::path::PathBuf;
use std::time::Duration;

/// The hub's client waits 10 seconds by default, but it also tries again.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Settings {
    pub cache: PathBuf,
    pub endpoint: String,
    pub is_offline: bool,
    pub token: Option<String>,
    /// How long the server may be silent.
    pub timeout: Duration,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.trim().to_lowercase()))
}

fn user_folder() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

/// A variable that holds a path, which may start with `~`.
fn path(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(variable(name)?);
    Some(path.strip_prefix("~").map_or_else(|_| path.clone(), |rest| user_folder().join(rest)))
}

impl Settings {
    pub fn from_environment() -> Self {
        let caches = || path("XDG_CACHE_HOME").unwrap_or_else(|| user_folder().join(".cache"));
        let home = path("HF_HOME").unwrap_or_else(|| caches().join("huggingface"));
        let saved_token =
            || std::fs::read_to_string(path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"))).ok();
        let token = variable("HF_TOKEN").or_else(saved_token).map(|token| token.trim().to_owned());
        let seconds =
            variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|seconds| seconds.trim().parse::<u32>().ok());
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        Self {
            cache: path("HF_HUB_CACHE")
                .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
                .unwrap_or_else(|| home.join("hub")),
            endpoint: endpoint.trim_end_matches('/').into(),
            is_offline: is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE"),
            token: token.filter(|token| !token.is_empty() && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
            timeout: seconds.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.into())),
        }
    }
}

//! What each path gives or does.

use std::fmt::Display;
use std::sync::Arc;

use hyper::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;
use sidelight::{Error, Result};

use super::{Guard, Saving, Shared, ShownTable, Sitting};

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const JSON: &str = "application/json";

/// The page's files: each one's path, media type and text.
const FILES: [(&str, &str, &str); 9] = [
    ("", HTML, include_str!("page/index.html")),
    ("report.css", CSS, sidelight_report::STYLE),
    ("page.css", CSS, include_str!("page/page.css")),
    ("main.js", SCRIPT, include_str!("page/main.js")),
    ("elements.js", SCRIPT, include_str!("page/elements.js")),
    ("row.js", SCRIPT, include_str!("page/row.js")),
    ("answers.js", SCRIPT, include_str!("page/answers.js")),
    ("progress.js", SCRIPT, include_str!("page/progress.js")),
    ("plot.js", SCRIPT, include_str!("page/plot.js")),
];

/// The page runs its own files alone, and reaches nothing but this server.
const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
                           connect-src 'self'; base-uri 'none'; form-action 'none'";
/// The report has its style inside it, and no script.
const REPORT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// All that the server gives out.
pub struct Site {
    pub guard: Guard,
    pub table: Arc<ShownTable>,
    pub shared: Arc<Shared>,
}

/// The response to a request that has been read.
pub struct Reply {
    pub status: StatusCode,
    pub media_type: &'static str,
    pub policy: &'static str,
    pub location: Option<String>,
    pub body: Vec<u8>,
}

/// What the page posts.
#[derive(Deserialize)]
struct Posted {
    /// The sitting's turn, as the page last saw it.
    turn: u64,
    /// One for each target; `None` is "cannot tell".
    #[serde(default)]
    labels: Vec<Option<String>>,
}

impl Reply {
    fn of(media_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self { status: StatusCode::OK, media_type, policy: PAGE_POLICY, location: None, body: body.into() }
    }

    pub fn refusal(status: StatusCode, problem: impl Display) -> Self {
        Self { status, ..Self::of(JSON, json!({ "error": problem.to_string() }).to_string()) }
    }

    pub fn redirect(path: String) -> Self {
        Self { status: StatusCode::SEE_OTHER, location: Some(path), ..Self::of(HTML, "") }
    }

    fn not_found() -> Self {
        Self::refusal(StatusCode::NOT_FOUND, "There is nothing here.")
    }
}

impl Site {
    /// For a request whose `path` followed the token.
    pub fn reply(&self, method: &Method, path: &str, body: &[u8]) -> Reply {
        let found = match *method {
            Method::GET => self.get(path),
            Method::POST => self.post(path, body),
            _ => None,
        };
        found.unwrap_or_else(Reply::not_found)
    }

    fn get(&self, path: &str) -> Option<Reply> {
        match path.split('/').collect::<Vec<_>>()[..] {
            ["state"] => Some(state(&self.shared.lock())),
            ["image", row, exhibit] => {
                let row = row.parse::<usize>().ok()?.checked_sub(1)?;
                Some(match self.table.image(row, exhibit.parse().ok()?).transpose()? {
                    Ok((bytes, media_type)) => Reply::of(media_type, bytes),
                    Err(error) => Reply::refusal(StatusCode::UNPROCESSABLE_ENTITY, error),
                })
            }
            ["report"] => match &self.shared.lock().saving {
                Saving::Done { page, .. } => {
                    Some(Reply { policy: REPORT_POLICY, ..Reply::of(HTML, page.as_str()) })
                }
                _ => None,
            },
            _ => FILES
                .iter()
                .find(|file| file.0 == path)
                .map(|&(_, media_type, text)| Reply::of(media_type, text)),
        }
    }

    fn post(&self, path: &str, body: &[u8]) -> Option<Reply> {
        let Posted { turn, labels } = match serde_json::from_slice(body) {
            Ok(posted) => posted,
            Err(error) => return Some(Reply::refusal(StatusCode::BAD_REQUEST, error)),
        };
        let mut sitting = self.shared.lock();
        if turn != sitting.turn {
            let problem = "another tab has moved on, and this is now the row to label";
            return Some(Reply::refusal(StatusCode::CONFLICT, problem));
        }
        let done: Result<()> = match path {
            "answer" => sitting.answer(&labels),
            "skip" => sitting.skip(),
            "undo" => sitting.undo(),
            "review" => sitting.toggle_review(),
            "go-on" => sitting.go_on(),
            "save" => sitting.ask_to_save(),
            _ => return None,
        };
        self.shared.wake();
        Some(match done {
            Ok(()) => state(&sitting),
            Err(error @ Error::Io { .. }) => Reply::refusal(StatusCode::INTERNAL_SERVER_ERROR, error),
            Err(error) => Reply::refusal(StatusCode::UNPROCESSABLE_ENTITY, error),
        })
    }
}

fn state(sitting: &Sitting) -> Reply {
    Reply::of(JSON, sitting.view().to_string())
}

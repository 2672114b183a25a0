//! Finds a model of the Hugging Face hub in the cache that the hub's own clients use, and downloads what is not there.
//!
//! The `hf-hub` crate would do this, but it brings an asynchronous runtime and some 200 other crates.
//!
//! | In `models--OWNER--NAME` | Is |
//! |---|---|
//! | `refs/REVISION` | The commit that a branch or a tag pointed to |
//! | `snapshots/COMMIT/FILE` | A file, or a link to it |
//! | `.no_exist/COMMIT/FILE` | A mark that the model has no such file |

mod download;
mod settings;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use sidelight_engines::{Error, Result, Run, ensure};

use self::download::Client;
use self::settings::Settings;
use crate::checkpoint::{CONFIG, Checkpoint, File, POOLING};

/// One commit of a model, in the cache.
struct Snapshot {
    checkpoint: Checkpoint,
    commit: String,
    /// The folder of the marks.
    absent: PathBuf,
}

/// The files of `name`, which is `OWNER/NAME` or `OWNER/NAME@REVISION`. A model that is in the cache is never updated, so that fits
/// repeat.
pub fn find(name: &str, run: &Run) -> Result<Checkpoint> {
    let (model, revision) = name.split_once('@').unwrap_or((name, "main"));
    ensure!(
        model.split('/').count() <= 2 && model.split('/').chain(revision.split('/')).all(is_plain),
        Options,
        "pretrained is {name:?}, which is neither a folder nor a name on the hub such as \"intfloat/e5-small-v2\""
    );
    let settings = Settings::from_environment();
    let folder = settings.cache.join(format!("models--{}", model.replace('/', "--")));
    let reference = folder.join("refs").join(revision);
    let known =
        if is_commit(revision) { Some(revision.into()) } else { std::fs::read_to_string(&reference).ok() };
    let known = known.map(|commit| commit.trim().to_owned()).filter(|commit| is_commit(commit));
    let client = Client::new(&settings, model);
    let not_cached = || {
        Error::Download(format!(
            "the pretrained encoder {name} is not in {}, and HF_HUB_OFFLINE forbids its download; unset that, or give its folder",
            settings.cache.display()
        ))
    };
    let commit = match &known {
        Some(commit) => commit.clone(),
        None if settings.is_offline => return Err(not_cached()),
        None => client.commit(revision, CONFIG)?,
    };
    let snapshot = Snapshot {
        checkpoint: Checkpoint {
            folder: folder.join("snapshots").join(&commit),
            on_hub: Some((model.into(), commit.clone())),
        },
        absent: folder.join(".no_exist").join(&commit),
        commit,
    };
    let fetch = |file: File| match snapshot.has(file) {
        true => Ok(()),
        false if settings.is_offline => Err(not_cached()),
        false => snapshot.download(file, &client, run),
    };
    fetch(File { name: CONFIG, is_required: true })?;
    snapshot.complete(&fetch, run)?;
    if known.is_none() {
        let failed = |source| Error::Io { path: reference.clone(), source };
        write_file(&reference, |file| file.write_all(snapshot.commit.as_bytes()).map_err(failed))?;
    }
    Ok(snapshot.checkpoint)
}

impl Snapshot {
    /// Calls `fetch` for each file. Another client may have cached only the required ones, which serve if the hub is out of reach.
    fn complete(&self, fetch: &dyn Fn(File) -> Result<()>, run: &Run) -> Result<()> {
        // A fit opens its encoders several times, and should not wait for a dead connection in each.
        static INCOMPLETE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
        let mut incomplete = INCOMPLETE.lock().unwrap_or_else(PoisonError::into_inner);
        let files = self.checkpoint.files()?;
        let is_usable = files.iter().all(|&file| !file.is_required || self.has(file));
        if is_usable && incomplete.contains(&self.checkpoint.folder) {
            return Ok(());
        }
        match files.iter().copied().try_for_each(fetch) {
            Err(Error::Download(_)) if is_usable => incomplete.push(self.checkpoint.folder.clone()),
            fetched => return fetched,
        }
        if files.iter().any(|&file| file.name == POOLING && !self.has(file)) {
            run.warn(&format!(
                "{} lacks {POOLING}, and the hub is out of reach, so the encoder pools by the mean",
                self.checkpoint.folder.display()
            ));
        }
        Ok(())
    }

    /// Returns true if there is nothing to ask the hub about this `file`.
    fn has(&self, file: File) -> bool {
        self.checkpoint.folder.join(file.name).is_file()
            || (!file.is_required && self.absent.join(file.name).exists())
    }

    fn download(&self, file: File, client: &Client, run: &Run) -> Result<()> {
        if client.download(&self.commit, file.name, &self.checkpoint.folder.join(file.name), run)? {
            return Ok(());
        }
        if file.is_required {
            return Err(self.checkpoint.lacks(file.name));
        }
        write_file(&self.absent.join(file.name), |_| Ok(()))
    }
}

/// Returns true if `part` of a name means the same in a path and in a URL.
fn is_plain(part: &str) -> bool {
    part.starts_with(|first: char| first.is_ascii_alphanumeric())
        && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
}

fn is_commit(revision: &str) -> bool {
    revision.len() == 40 && revision.chars().all(|digit| digit.is_ascii_hexdigit())
}

/// Writes a file in one step, so that no other process finds a part of it.
fn write_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let failed = |source| Error::Io { path: path.into(), source };
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder).map_err(failed)?;
    // Made in the usual way, it has the usual permissions, which a shared cache needs.
    let file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path));
    let mut file = file.map_err(failed)?;
    write(&mut file)?;
    file.persist(path).map(drop).map_err(|error| failed(error.error))
}

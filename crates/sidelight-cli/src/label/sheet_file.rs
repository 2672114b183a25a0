//! A file that one command alone adds to, and whose every change is on the disk before it counts.

use std::fs::{File, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use same_file::Handle;
use sidelight::unstable::LOCKS_ARE_ADVISORY;
use sidelight::{Error, Result};

use crate::files::FINISHING;

/// A sheet's file, which no other sitting can have while this lives.
pub struct SheetFile {
    pub path: PathBuf,
    file: File,
    /// Its length and its time when it was last seen here.
    seen: (u64, SystemTime),
}

impl SheetFile {
    /// Opens the file at `path`, or creates it.
    pub fn lock(path: &Path) -> Result<Self> {
        let name = path.to_string_lossy().to_lowercase();
        let is_other_format = [".xlsx", ".parquet", ".gz"].iter().any(|ending| name.ends_with(ending));
        if is_other_format || name == "-" || path.metadata().is_ok_and(|about| !about.is_file()) {
            return Err(not_for_answers(path, "it is no plain .csv or .tsv file"));
        }
        let failed = |source| Error::Io { path: path.into(), source };
        let file = OpenOptions::new().write(true).create(true).truncate(false).open(path).map_err(failed)?;
        // Where a lock would keep readers out too, a second writer is stopped when it finds the file changed.
        let locked = if LOCKS_ARE_ADVISORY { fs4::FileExt::try_lock(&file) } else { Ok(()) };
        match locked {
            Ok(()) => Ok(Self { path: path.into(), seen: stamp(&file).map_err(failed)?, file }),
            Err(fs4::TryLockError::WouldBlock) => {
                Err(not_for_answers(path, "another `sidelight label` has it open"))
            }
            Err(error) => Err(failed(error.into())),
        }
    }

    /// In bytes.
    pub fn length(&self) -> u64 {
        self.seen.0
    }

    pub fn bytes(&self) -> Result<Vec<u8>> {
        std::fs::read(&self.path).map_err(|error| self.error(error))
    }

    /// Adds these `bytes` in one write, so that a killed command leaves all of them or none.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.change(|file| file.seek(SeekFrom::End(0)).and_then(|_| file.write_all(bytes)))
    }

    /// Takes back all that was added since it had this `length`.
    pub fn truncate(&mut self, length: u64) -> Result<()> {
        self.change(|file| file.set_len(length))
    }

    pub fn error(&self, source: io::Error) -> Error {
        Error::Io { path: self.path.clone(), source }
    }

    /// Makes a `change` and waits until it is on the disk. If either fails, nothing is added.
    fn change(&mut self, change: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        let is_same = |file: &File| {
            Ok::<_, io::Error>(Handle::from_file(file.try_clone()?)? == Handle::from_path(&self.path)?)
        };
        if !is_same(&self.file).unwrap_or(false) || stamp(&self.file).ok() != Some(self.seen) {
            let problem =
                "another program has changed it, so this was not saved; stop the command, and run it again";
            return Err(self.error(io::Error::other(problem)));
        }
        let _finishing = FINISHING.lock();
        let changed = change(&mut self.file).and_then(|()| self.file.sync_data());
        if changed.is_err() && stamp(&self.file).is_ok_and(|now| now.0 > self.seen.0) {
            _ = self.file.set_len(self.seen.0);
        }
        self.seen = stamp(&self.file).unwrap_or(self.seen);
        changed.map_err(|error| self.error(error))
    }
}

impl Drop for SheetFile {
    /// A command that could not start leaves no empty file behind.
    fn drop(&mut self) {
        if self.path.metadata().is_ok_and(|about| about.len() == 0) {
            _ = std::fs::remove_file(&self.path);
        }
    }
}

fn stamp(file: &File) -> io::Result<(u64, SystemTime)> {
    let about = file.metadata()?;
    Ok((about.len(), about.modified()?))
}

pub fn not_for_answers(path: &Path, why: &str) -> Error {
    Error::Input(format!(
        "answers cannot be added to {}, since {why}; give --labels one more name, such as more.csv, after it",
        path.display()
    ))
}

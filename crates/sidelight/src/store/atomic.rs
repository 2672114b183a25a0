//! Files that appear whole or not at all, and replace nothing but an earlier file of their kind.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// A kind of file that Sidelight writes.
#[derive(Debug, Clone, Copy)]
pub struct FileKind {
    /// As in "it is not a model".
    pub name: &'static str,
    /// What the first bytes of every such file hold.
    pub signature: &'static str,
}

impl FileKind {
    /// A model of any format.
    pub const MODEL: Self = Self { name: "a model", signature: "{\"__metadata__\":{\"sidelight_format\"" };
    /// The signature is the graph's producer, as Protocol Buffers spell it.
    pub const ONNX: Self = Self { name: "an ONNX graph", signature: "\x12\x09sidelight" };

    /// Refuses a file at `path` that is of another kind.
    pub fn check(&self, path: &Path) -> Result<()> {
        check_replaceable(path, self.name, |file| {
            let mut start = Vec::new();
            file.take(1024).read_to_end(&mut start)?;
            Ok(String::from_utf8_lossy(&start).contains(self.signature))
        })
    }
}

/// Refuses a file at `path` unless it is empty, or `is_own` finds it to be `what` Sidelight would put there.
pub fn check_replaceable(
    path: &Path,
    what: &str,
    is_own: impl FnOnce(File) -> io::Result<bool>,
) -> Result<()> {
    let check = || {
        if path.metadata().is_ok_and(|old| old.is_file() && old.len() > 0) && !is_own(File::open(path)?)? {
            let problem = format!(
                "this file is not {what} as Sidelight wrote it, so it is kept; write to another, or delete it first"
            );
            return Err(io::Error::new(ErrorKind::AlreadyExists, problem));
        }
        Ok(())
    };
    check().map_err(|source| Error::Io { path: path.to_owned(), source })
}

/// A file written beside its destination and renamed over it on [`commit`](Self::commit).
/// Dropping it instead leaves the destination as it was.
pub struct AtomicFile {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
}

impl AtomicFile {
    /// Starts the file. This fails at once if the folder is missing, or it or the file cannot be written.
    pub fn create(path: &Path) -> Result<Self> {
        let failed = |source| Error::Io { path: path.to_owned(), source };
        // Through a link, replace what it points to.
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut builder = tempfile::Builder::new();
        builder.prefix(".sidelight-");
        match target.metadata() {
            Ok(old) if old.is_file() => {
                // A rename asks only for the folder's permissions, and an administrator may open any file.
                if old.permissions().readonly() || OpenOptions::new().append(true).open(&target).is_err() {
                    let problem = "this file is read-only, so it is kept; write to another";
                    return Err(failed(io::Error::new(ErrorKind::PermissionDenied, problem)));
                }
                builder.permissions(old.permissions());
            }
            Ok(_) => return Err(failed(io::Error::other("not a regular file; name a file to write"))),
            #[cfg(unix)]
            Err(_) => _ = builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666)),
            #[cfg(not(unix))]
            Err(_) => {}
        }
        let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty());
        let file = builder.tempfile_in(folder.unwrap_or(Path::new(".")));
        // The kind alone, since the full error names the temporary file.
        let file = file.map_err(|error| failed(error.kind().into()))?;
        Ok(Self { path: target, file: BufWriter::new(file) })
    }

    /// Puts the finished file in place.
    pub fn commit(self) -> Result<()> {
        let finish = || {
            let file = self.file.into_inner()?;
            file.as_file().sync_all()?;
            file.persist(&self.path)?;
            Ok(())
        };
        finish().map_err(|source| Error::Io { path: self.path, source })
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Puts `bytes`, which are of this `kind`, at `path`, or leaves what is there as it was.
pub fn write_atomically(path: &Path, kind: FileKind, bytes: &[u8]) -> Result<()> {
    kind.check(path)?;
    let mut file = AtomicFile::create(path)?;
    file.write_all(bytes).map_err(|source| Error::Io { path: path.to_owned(), source })?;
    file.commit()
}

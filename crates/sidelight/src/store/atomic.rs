//! Files that appear whole or not at all, and replace nothing but an earlier file of their kind.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use super::platform::{copy_access, create_new, create_unnamed, link_unnamed};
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

/// A file that has no name while it is written, so that a process which is killed leaves nothing behind. On
/// [`commit`](Self::commit) it gets one beside its destination, and is renamed over that.
///
/// A file that is replaced keeps its owner, group, mode and access list. Where this process cannot give those to a new file,
/// as with another user's file that it may write, the finished content is copied into the old one.
pub struct AtomicFile {
    path: PathBuf,
    file: BufWriter<File>,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Calls `make` with a free name beside `path`. Its error keeps the system's number.
fn beside<T>(path: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".sidelight-").make_in(folder_of(path), make)
}

/// The mode of a new file, before the umask, and that of one which nobody else may open until it has its final access.
const USUAL_MODE: u32 = 0o666;
const PRIVATE_MODE: u32 = 0o600;

/// Gives the finished `file` a name beside `path`, or where it cannot get one, makes a copy there with the same access.
fn name_beside(file: &mut File, path: &Path) -> io::Result<TempPath> {
    if let Ok(linked) = beside(path, |name| link_unnamed(file, name)) {
        return Ok(linked.into_temp_path());
    }
    let (mut copy, name) = beside(path, |name| create_new(name, PRIVATE_MODE))?.into_parts();
    copy_access(file, &copy)?;
    copy_content(file, &mut copy).map(|()| name)
}

fn copy_content(from: &mut File, to: &mut File) -> io::Result<()> {
    from.rewind()?;
    let length = io::copy(from, to)?;
    to.set_len(length)?;
    to.sync_all()
}

/// Writes the `new` content into the `old` file at `path`. Meanwhile a whole copy lies beside it, and stays if this fails.
fn overwrite(old: &mut File, new: &mut File, path: &Path) -> io::Result<()> {
    let (mut spare, spare_name) = beside(path, |name| create_new(name, PRIVATE_MODE))?.into_parts();
    copy_content(new, &mut spare)?;
    let Err(error) = copy_content(new, old) else { return Ok(()) };
    let spare_name = spare_name.keep()?;
    let problem = format!("{error}; the file is damaged, and its new content is in {}", spare_name.display());
    Err(io::Error::new(error.kind(), problem))
}

impl AtomicFile {
    /// Starts the file. This fails at once if the folder is missing, or it or the file cannot be written.
    pub fn create(path: &Path) -> Result<Self> {
        // Through a link, replace what it points to.
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let create = || {
            let old = match target.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                found => Some(found?),
            };
            if let Some(old) = &old {
                if !old.is_file() {
                    let kind = if old.is_dir() { ErrorKind::IsADirectory } else { ErrorKind::InvalidInput };
                    return Err(io::Error::new(kind, "not a regular file; name a file to write"));
                }
                // A rename asks only for the folder's permissions, and an administrator may open any file.
                if old.permissions().readonly() || OpenOptions::new().append(true).open(&target).is_err() {
                    let problem = "this file is read-only, so it is kept; write to another";
                    return Err(io::Error::new(ErrorKind::PermissionDenied, problem));
                }
            }
            let mode = if old.is_some() { PRIVATE_MODE } else { USUAL_MODE };
            create_unnamed(folder_of(&target), mode)
                .or_else(|_| beside(&target, |name| create_new(name, mode)).map(NamedTempFile::into_file))
        };
        let file = create().map_err(|source| Error::Io { path: path.to_owned(), source })?;
        Ok(Self::new(file, target))
    }

    /// Writes to `file`, which is empty and has no name, what will be at `path`.
    pub fn new(file: File, path: PathBuf) -> Self {
        Self { path, file: BufWriter::new(file) }
    }

    /// Puts the finished file in place.
    pub fn commit(self) -> Result<()> {
        let finish = || {
            let mut file = self.file.into_inner()?;
            file.sync_all()?;
            // Its access is read now, since it may have changed during a long fit.
            match OpenOptions::new().write(true).open(&self.path) {
                Ok(mut old) => {
                    if copy_access(&old, &file).is_err() {
                        return overwrite(&mut old, &mut file, &self.path);
                    }
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
            Ok(name_beside(&mut file, &self.path)?.persist(&self.path)?)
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

//! Files that appear whole or not at all.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// A file written beside its destination and renamed over it on [`commit`](Self::commit).
/// Dropping it instead leaves the destination as it was.
pub struct AtomicFile {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
}

impl AtomicFile {
    /// Starts the file. This fails at once if the folder is missing or cannot be written.
    pub fn create(path: &Path) -> Result<Self> {
        let failed = |source| Error::Io { path: path.to_owned(), source };
        // Through a link, replace what it points to.
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let mut builder = tempfile::Builder::new();
        builder.prefix(".sidelight-");
        match target.metadata() {
            Ok(old) if old.is_file() => _ = builder.permissions(old.permissions()),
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

/// Replaces the file at `path` with `bytes`, or leaves it as it was.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.write_all(bytes).map_err(|source| Error::Io { path: path.to_owned(), source })?;
    file.commit()
}

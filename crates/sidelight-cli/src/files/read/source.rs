//! Bytes from a file or a pipe, which can be read again from the start.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use flate2::read::MultiGzDecoder;
use sidelight::{Error, Result, Run};

/// Where a table comes from.
#[derive(Clone)]
pub struct Source {
    /// As messages name it.
    pub name: PathBuf,
    store: Arc<Mutex<Store>>,
}

/// The file, or else a temporary copy of as much of the pipe as has been read.
struct Store {
    file: File,
    length: u64,
    pipe: Option<Box<dyn Read + Send>>,
}

impl Source {
    /// Opens `path`; `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let standard = path == Path::new("-");
        let name = if standard { "standard input".into() } else { path.to_owned() };
        let piped = |pipe| Ok(Store { file: tempfile::tempfile()?, length: 0, pipe: Some(pipe) });
        let open = || {
            if standard {
                return piped(Box::new(io::stdin()));
            }
            let file = File::open(path)?;
            match file.metadata()? {
                about if about.is_file() => Ok(Store { file, length: about.len(), pipe: None }),
                // A folder has only its name here, and no bytes.
                about if about.is_dir() => Ok(Store { file, length: 0, pipe: None }),
                _ => piped(Box::new(file)),
            }
        };
        match open() {
            Ok(store) => Ok(Self { name, store: Arc::new(Mutex::new(store)) }),
            Err(source) => Err(Error::Io { path: name, source }),
        }
    }

    /// A temporary `file` that stands for another.
    pub fn of_file(name: PathBuf, file: File) -> Result<Self> {
        match file.metadata() {
            Ok(about) => Ok(Self {
                name,
                store: Arc::new(Mutex::new(Store { file, length: about.len(), pipe: None })),
            }),
            Err(source) => Err(Error::Io { path: name, source }),
        }
    }

    /// What a gzip file holds, in a temporary file.
    pub fn unzipped(&self) -> Result<Self> {
        let mut file = tempfile::tempfile().map_err(|error| self.io_error(error))?;
        io::copy(&mut MultiGzDecoder::new(self.bytes(true)), &mut file).map_err(|error| {
            match error.raw_os_error() {
                Some(_) => self.io_error(error),
                None => self.error(format!("the gzip data is damaged or cut short ({error}); copy it again")),
            }
        })?;
        Self::of_file(self.name.clone(), file)
    }

    /// The bytes from the start. On the `last` reading, a pipe is no longer copied.
    pub fn bytes(&self, last: bool) -> Bytes {
        Bytes { store: self.store.clone(), position: Arc::default(), last }
    }

    /// Whether all its text is UTF-8. UTF-16 and ISO 2022 would pass for that, but for their NUL and escape characters.
    pub fn is_utf8(&self, gzip: bool, run: &Run) -> Result<bool> {
        let stored = self.bytes(false);
        let mut text: Box<dyn Read> =
            if gzip { Box::new(MultiGzDecoder::new(stored)) } else { Box::new(stored) };
        let mut pending = Vec::new();
        while text.by_ref().take(1 << 16).read_to_end(&mut pending).map_err(|error| self.io_error(error))? > 0
        {
            run.check()?;
            let valid = match str::from_utf8(&pending) {
                _ if pending.contains(&0) || pending.contains(&0x1b) => return Ok(false),
                Ok(_) => pending.len(),
                // The last character is cut short, and goes on in the next bytes.
                Err(error) if error.error_len().is_none() => error.valid_up_to(),
                Err(_) => return Ok(false),
            };
            pending.drain(..valid);
        }
        Ok(pending.is_empty())
    }

    /// The number of bytes, unless more may come.
    pub fn length(&self) -> Option<u64> {
        let store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        store.pipe.is_none().then_some(store.length)
    }

    /// All the bytes, as a file in which one can seek.
    pub fn whole_file(&self) -> Result<File> {
        if self.length().is_none() {
            io::copy(&mut self.bytes(false), &mut io::sink()).map_err(|error| self.io_error(error))?;
        }
        let store = self.store.lock().unwrap_or_else(PoisonError::into_inner);
        store.file.try_clone().map_err(|error| self.io_error(error))
    }

    pub fn io_error(&self, source: io::Error) -> Error {
        Error::Io { path: self.name.clone(), source }
    }

    /// A fault of the file as a whole.
    pub fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::Input(format!("{}: {problem}", self.name.display()))
    }

    /// A fault of one line.
    pub fn line_error(&self, line: u64, problem: impl std::fmt::Display) -> Error {
        Error::Input(format!("{}, line {line}: {problem}", self.name.display()))
    }
}

/// One reading of a [`Source`].
pub struct Bytes {
    store: Arc<Mutex<Store>>,
    /// Shared, so that progress can be seen from outside a decoder.
    pub position: Arc<AtomicU64>,
    last: bool,
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let position = self.position.load(Ordering::Relaxed);
        let store = &mut *self.store.lock().unwrap_or_else(PoisonError::into_inner);
        let count = match &mut store.pipe {
            Some(pipe) if position >= store.length && !buffer.is_empty() => {
                let count = pipe.read(buffer)?;
                if count == 0 && !self.last {
                    store.pipe = None;
                } else if !self.last {
                    store.file.seek(SeekFrom::End(0))?;
                    store.file.write_all(&buffer[..count])?;
                    store.length += count as u64;
                }
                count
            }
            _ => {
                store.file.seek(SeekFrom::Start(position))?;
                store.file.read(buffer)?
            }
        };
        self.position.store(position + count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

//! Where results go: standard output, or a file that appears whole or not at all. It is never an input, and
//! replaces only an earlier result of its own kind.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use flate2::CrcWriter;
use same_file::Handle;
use sidelight::unstable::{AtomicFile, FileKind};
use sidelight::{Error, Result};

use super::TableKind;

/// Held while a file is put in place. Ctrl-C waits for it, since only then has a temporary file a name.
pub static FINISHING: Mutex<()> = Mutex::new(());

/// What is written.
#[derive(Debug, Clone)]
pub enum Content {
    /// What a [`TableWriter`](super::TableWriter) writes.
    Table(TableKind),
    /// Anything else.
    File(FileKind),
}

impl From<TableKind> for Content {
    fn from(kind: TableKind) -> Self {
        Self::Table(kind)
    }
}

impl From<FileKind> for Content {
    fn from(kind: FileKind) -> Self {
        Self::File(kind)
    }
}

/// A place to write, checked before the work that fills it. The default is standard output.
#[derive(Debug, Clone, Default)]
pub struct Destination {
    file: Option<(PathBuf, Content)>,
}

impl Destination {
    /// `-` is standard output. Fails if the file is one of the `others` that the command reads or writes, holds
    /// something else than this `content`, or cannot be written.
    pub fn new(path: &Path, content: impl Into<Content>, others: &[&Path]) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::default());
        }
        if others.iter().any(|other| is_same_file(path, other)) {
            let path = path.display();
            return Err(Error::Options(format!(
                "{path} is already one of this command's files; write to another"
            )));
        }
        let (content, name) = (content.into(), path.to_string_lossy().to_lowercase());
        let foreign = [
            ".xlsx.gz",
            ".xls",
            ".json",
            ".jsonl",
            ".zip",
            ".zst",
            ".bz2",
            ".xz",
            ".feather",
            ".safetensors",
        ];
        if let (Content::Table(_), Some(ending)) =
            (&content, foreign.iter().find(|ending| name.ends_with(*ending)))
        {
            return Err(Error::Options(format!(
                "a table cannot be written as {ending}; name a .csv, .tsv, .csv.gz, .parquet or .xlsx file"
            )));
        }
        let destination = Self { file: Some((path.to_owned(), content)) };
        if !is_stream(path) {
            destination.create()?;
        }
        Ok(destination)
    }

    /// The file, unless this is standard output.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|(path, _)| path.as_path())
    }

    /// An error in writing here.
    pub fn error(&self, source: io::Error) -> Error {
        Error::Io { path: self.path().unwrap_or(Path::new("standard output")).into(), source }
    }

    /// Waits until no other command holds the file, and holds it while the result lives. Commands that read the
    /// file and then replace it take turns so.
    pub fn lock(&self) -> Result<Option<File>> {
        let Some(path) = self.path().filter(|path| path.is_file()) else { return Ok(None) };
        let attempt = || {
            let file = OpenOptions::new().read(true).write(true).open(path)?;
            fs4::FileExt::lock(&file)?;
            // Whoever held it may have put another file in its place.
            Ok((Handle::from_file(file.try_clone()?)? == Handle::from_path(path)?).then_some(file))
        };
        loop {
            if let Some(file) = attempt().map_err(|error| self.error(error))? {
                return Ok(Some(file));
            }
        }
    }

    /// Starts writing.
    pub fn create(&self) -> Result<Output> {
        let stream = |stream: Box<dyn Write + Send>| Sink::Stream(BufWriter::with_capacity(1 << 16, stream));
        let sink = match &self.file {
            None => stream(Box::new(io::stdout())),
            Some((path, _)) if is_stream(path) => stream(Box::new(
                OpenOptions::new().append(true).open(path).map_err(|error| self.error(error))?,
            )),
            Some((path, content)) => {
                match content {
                    Content::Table(kind) => kind.check(path)?,
                    Content::File(kind) => kind.check(path)?,
                }
                Sink::File(CrcWriter::new(AtomicFile::create(path)?))
            }
        };
        Ok(Output { sink, destination: self.clone() })
    }

    /// Writes all of the file.
    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<()> {
        let mut output = self.create()?;
        output.write_all(bytes.as_ref()).map_err(|error| self.error(error))?;
        output.finish()
    }
}

/// One command's destinations, none of which is an input or another of them.
pub struct Outputs {
    paths: Vec<PathBuf>,
    standard: bool,
}

impl Outputs {
    /// For a command that reads these files.
    pub fn beside<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self { paths: inputs.into_iter().cloned().collect(), standard: false }
    }

    /// Adds a destination.
    pub fn add(&mut self, path: &Path, content: impl Into<Content>) -> Result<Destination> {
        let others: Vec<&Path> = self.paths.iter().map(PathBuf::as_path).collect();
        let destination = Destination::new(path, content, &others)?;
        if destination.path().is_none() && std::mem::replace(&mut self.standard, true) {
            return Err(Error::Options(
                "only one result can go to standard output; name a file for the other".into(),
            ));
        }
        self.paths.extend(destination.path().map(PathBuf::from));
        Ok(destination)
    }

    /// Adds a destination, if a flag names one.
    pub fn optional(
        &mut self,
        path: &Option<PathBuf>,
        content: impl Into<Content>,
    ) -> Result<Option<Destination>> {
        path.as_ref().map(|path| self.add(path, content)).transpose()
    }

    /// Adds a destination for bytes that are not text.
    pub fn binary(&mut self, path: &Path, kind: FileKind) -> Result<Destination> {
        let destination = self.add(path, kind)?;
        if destination.path().is_none() && io::stdout().is_terminal() {
            return Err(Error::Options("a model is not text; write it to a file or a pipe".into()));
        }
        Ok(destination)
    }

    /// Adds a destination for a [`TableWriter`](super::TableWriter): by default, standard output.
    pub fn table(&mut self, path: &Option<PathBuf>, kind: TableKind) -> Result<Destination> {
        self.add(path.as_deref().unwrap_or(Path::new("-")), kind)
    }

    /// Whether one of them is standard output.
    pub fn uses_standard_output(&self) -> bool {
        self.standard
    }
}

/// A device or a pipe, such as `/dev/null`, which is written to and not replaced.
fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev/fd")
        || path == Path::new("/dev/stdout")
        || path.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir())
}

fn is_same_file(path: &Path, other: &Path) -> bool {
    if !path.is_file() {
        return !path.exists() && std::path::absolute(path).ok() == std::path::absolute(other).ok();
    }
    let other = match other {
        _ if other == Path::new("-") => Handle::stdin(),
        _ if other.is_file() => Handle::from_path(other),
        _ => return false,
    };
    matches!((Handle::from_path(path), other), (Ok(first), Ok(second)) if first == second)
}

/// An open [`Destination`]. Dropping it before [`finish`](Self::finish) leaves a file as it was.
pub struct Output {
    sink: Sink,
    destination: Destination,
}

enum Sink {
    File(CrcWriter<AtomicFile>),
    Stream(BufWriter<Box<dyn Write + Send>>),
}

impl Output {
    /// Puts the file in place.
    pub fn finish(self) -> Result<()> {
        match self.sink {
            Sink::File(file) => {
                let (checksum, _finishing) = (file.crc().sum(), FINISHING.lock());
                file.into_inner().commit()?;
                if let Some((path, Content::Table(kind))) = &self.destination.file {
                    kind.record(path, checksum);
                }
                Ok(())
            }
            Sink::Stream(mut stream) => stream.flush().map_err(|error| self.destination.error(error)),
        }
    }

    fn writer(&mut self) -> &mut dyn Write {
        match &mut self.sink {
            Sink::File(file) => file,
            Sink::Stream(stream) => stream,
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

//! The files of a folder that stands for one table.

use std::path::{Path, PathBuf};

use sidelight::{Error, Result};
use walkdir::{DirEntry, WalkDir};

/// The files in `folder` and below it, with `part.2` before `part.10`. A file or a folder whose name `is_skipped` is left out.
pub fn files_in(folder: &Path, is_skipped: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let is_wanted =
        |entry: &DirEntry| entry.depth() == 0 || !is_skipped(&entry.file_name().to_string_lossy());
    let in_order =
        |a: &DirEntry, b: &DirEntry| alphanumeric_sort::compare_os_str(a.file_name(), b.file_name());
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by(in_order).into_iter().filter_entry(is_wanted)
    {
        let entry = entry.map_err(|error| Error::Io {
            path: error.path().unwrap_or(folder).into(),
            source: error.into(),
        })?;
        files.extend(entry.file_type().is_file().then(|| entry.into_path()));
    }
    Ok(files)
}

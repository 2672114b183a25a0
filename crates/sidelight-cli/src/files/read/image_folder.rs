//! A folder of images, as a table with one column of their paths.

use std::io::{self, Write};
use std::path::Path;

use sidelight::unstable::cell::quoted;
use sidelight::unstable::is_image_path;
use sidelight::{Result, Run};
use sidelight_report::text::counted;

use super::folder::files_in;
use super::source::Source;

/// The name of that column.
pub const IMAGE: &str = "image";

/// The CSV text that lists the images in this `folder` and below it; `None` if it has none, or has Parquet files.
pub fn listing(folder: &Source, run: &Run) -> Result<Option<Source>> {
    let files = files_in(&folder.name, |name| name.starts_with('.') || name == "__MACOSX")?;
    let paths = files.iter().map(|file| file.strip_prefix(&folder.name).unwrap_or(file));
    let (images, others): (Vec<&Path>, Vec<&Path>) =
        paths.partition(|path| is_image_path(&path.to_string_lossy()));
    let is_parquet =
        |path: &&Path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("parquet"));
    if images.is_empty() || others.iter().any(is_parquet) {
        return Ok(None);
    }
    if let Some(first) = others.first() {
        run.warn(&format!(
            "{}: only PNG, JPEG, WebP, TIFF and BMP images are read, which leaves out {}, such as {}",
            folder.name.display(),
            counted(others.len(), "file"),
            quoted(&first.to_string_lossy())
        ));
    }
    let mut names = vec![IMAGE.to_owned()];
    for path in images {
        let not_text = || folder.error(format!("the name {path:?} is not UTF-8; rename the file"));
        let name = path.to_str().ok_or_else(not_text)?;
        // A cell loses its padding.
        names.push(if name.starts_with(char::is_whitespace) { format!("./{name}") } else { name.into() });
    }
    let write = || -> io::Result<_> {
        let mut writer = csv::Writer::from_writer(tempfile::tempfile()?);
        names.iter().try_for_each(|name| writer.write_record([name]))?;
        let mut file = writer.into_inner().map_err(|error| error.into_error())?;
        file.flush().map(|()| file)
    };
    Source::of_file(folder.name.clone(), write().map_err(|error| folder.io_error(error))?).map(Some)
}

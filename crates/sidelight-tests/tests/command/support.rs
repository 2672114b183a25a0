//! What the tests share.

use std::path::Path;

use sidelight::{Result, Run};
use sidelight_cli::files::{Chunk, Reading, Request, TableFile, Values, Want};

/// Reads these columns of a file.
pub fn read_file(path: &Path, reading: &Reading, wanted: &[(&str, Want)]) -> Result<Chunk> {
    let names: Vec<String> = wanted.iter().map(|(name, _)| name.to_string()).collect();
    let run = Run::new().n_jobs(1);
    let file = TableFile::open(path, reading, &names, &run)?;
    let mut request = Request::default();
    for (name, want) in wanted {
        request.many(file.select(&[name.to_string()], &[])?.into_iter().map(|column| (column, want.clone())));
    }
    file.reader(request, &run)?.read_all()
}

/// Reads these columns of a file with this content.
pub fn read(content: impl AsRef<[u8]>, reading: &Reading, wanted: &[(&str, Want)]) -> Result<Chunk> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("table.csv");
    std::fs::write(&path, content).unwrap();
    read_file(&path, reading, wanted)
}

/// A column's values: numbers bare, names in quotes, and `_` where one is missing.
pub fn shown(chunk: &Chunk, position: usize) -> String {
    let number = |value: f64| if value.is_nan() { "_".into() } else { value.to_string() };
    let cells: Vec<String> = match chunk.values(position) {
        Values::Narrow(values) => values.iter().map(|&value| number(value.into())).collect(),
        Values::Wide(values) => values.iter().copied().map(number).collect(),
        Values::Arrays(arrays) => {
            let list = |row| format!("[{}]", arrays.get(row).map(number).collect::<Vec<_>>().join(" "));
            (0..arrays.len()).map(list).collect()
        }
        Values::Names(names) => {
            let name =
                |&code: &u32| names.levels.get(code as usize).map_or("_".into(), |name| format!("'{name}'"));
            names.codes.iter().map(name).collect()
        }
    };
    cells.join(" ")
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

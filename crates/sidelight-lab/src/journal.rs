//! Finished measurements, a line of JSON each, so that a long experiment can be stopped and resumed.

use std::collections::HashMap;
use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sidelight::{Error, Result};

use crate::experiment::Method;

#[derive(Serialize, Deserialize)]
struct Entry {
    /// The experiment, its setting, its seed and its data. Entries under other conditions are passed over.
    conditions: String,
    method: String,
    size: usize,
    run: usize,
    value: f64,
}

pub struct Journal {
    conditions: String,
    values: HashMap<(String, usize, usize), f64>,
    file: Option<(File, PathBuf)>,
}

impl Journal {
    pub fn open(path: Option<&Path>, conditions: String) -> Result<Self> {
        let Some(path) = path else { return Ok(Self { conditions, values: HashMap::new(), file: None }) };
        let (failed, mut text) = (|source| Error::Io { path: path.into(), source }, String::new());
        let mut file = OpenOptions::new().read(true).append(true).create(true).open(path).map_err(failed)?;
        file.read_to_string(&mut text).map_err(failed)?;
        // A line that was cut short is measured again.
        if !text.is_empty() && !text.ends_with('\n') {
            writeln!(file).map_err(failed)?;
        }
        let entries = text.lines().filter_map(|line| serde_json::from_str::<Entry>(line).ok());
        let entries = entries.filter(|entry| entry.conditions == conditions);
        let values = entries.map(|entry| ((entry.method, entry.size, entry.run), entry.value)).collect();
        Ok(Self { conditions, values, file: Some((file, path.into())) })
    }

    pub fn get(&self, method: &Method, size: usize, run: usize) -> Option<f64> {
        self.values.get(&(method.title(), size, run)).copied()
    }

    pub fn record(&mut self, method: &Method, size: usize, run: usize, value: f64) -> Result<()> {
        self.values.insert((method.title(), size, run), value);
        let Some((file, path)) = &mut self.file else { return Ok(()) };
        let entry = Entry { conditions: self.conditions.clone(), method: method.title(), size, run, value };
        let line = format!("{}\n", serde_json::json!(entry));
        file.write_all(line.as_bytes()).map_err(|source| Error::Io { path: path.clone(), source })
    }
}

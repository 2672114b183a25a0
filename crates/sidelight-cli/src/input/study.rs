//! What `fit` and `assess` both take: a table, its columns' roles and the model's options.

use std::path::PathBuf;

use clap::Args;
use sidelight::{Result, SideOptions};

use super::relations::Relations;
use super::training::{Training, TrainingRows};
use crate::files::{Outputs, Reading};
use crate::flags::{Learning, Roles};
use crate::terminal::Terminal;

#[derive(Args)]
pub struct Study {
    /// The training rows: CSV, TSV or Parquet, perhaps gzipped; - is standard input
    table: PathBuf,
    #[command(flatten)]
    pub roles: Roles,
    #[command(flatten)]
    relations: Relations,
    #[command(flatten)]
    learning: Learning,
    #[command(flatten)]
    reading: Reading,
}

impl Study {
    /// For results that replace none of the tables.
    pub fn outputs(&self) -> Outputs {
        Outputs::beside(self.relations.paths().chain([&self.table]))
    }

    /// The rows and the options of one model for all of them.
    pub fn for_side(&self, terminal: &Terminal) -> Result<(TrainingRows, SideOptions)> {
        let (mut options, run) = (self.learning.side_options()?, &terminal.run);
        self.relations.fill(&mut options.pattern, &self.reading, run)?;
        options.check()?;
        let patterns = options.pattern.as_deref_mut().unwrap_or_default();
        let rows = Training::open(&self.table, &self.roles, &self.reading, patterns, run)?.read_all()?;
        terminal.note(rows.in_words());
        Ok((rows, options))
    }
}

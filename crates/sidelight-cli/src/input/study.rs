//! What `fit` and `assess` both take: tables, their columns' roles and the model's options.

use std::path::{Path, PathBuf};

use clap::Args;
use sidelight::unstable::RoleColumns;
use sidelight::{Distribution, Error, Model, Options, Result, SideModel};
use sidelight_report::text::counted;

use super::relations::Relations;
use super::{LabelColumn, RowReader};
use crate::files::{Outputs, Reading, name_of_all};
use crate::flags::{Learning, Pretraining, Roles, Transferring};
use crate::terminal::Terminal;

#[derive(Args)]
pub struct Study {
    /// The training rows: CSV or TSV, perhaps gzipped, Parquet, .xlsx or a folder of images; - is standard input. Several tables are read as one,
    /// with their columns matched by name
    #[arg(value_name = "TABLE", required = true)]
    tables: Vec<PathBuf>,
    #[command(flatten)]
    pub roles: Roles,
    #[command(flatten)]
    relations: Relations,
    #[command(flatten)]
    learning: Learning,
    #[command(flatten)]
    transferring: Transferring,
    #[command(flatten)]
    reading: Reading,
}

/// A file's name without its folders.
pub fn file_name(path: &Path) -> String {
    if path == Path::new("-") {
        "standard input".into()
    } else {
        path.file_name().unwrap_or_default().to_string_lossy().into()
    }
}

impl Study {
    /// With the default model.
    pub fn with_defaults(table: PathBuf, roles: Roles, pretraining: Pretraining, reading: Reading) -> Self {
        Self {
            tables: vec![table],
            roles,
            relations: Relations::default(),
            learning: Learning::with_pretraining(pretraining),
            transferring: Transferring::default(),
            reading,
        }
    }

    /// For results that replace none of the files that are read.
    pub fn outputs(&self) -> Outputs {
        Outputs::beside(
            self.relations
                .paths()
                .chain(&self.tables)
                .chain(&self.roles.sheets.labels)
                .chain(&self.learning.paths()),
        )
    }

    /// The table, yet to be read; the options of the model that the flags name; and its fitted encoder, if any.
    pub fn prepare(&self, terminal: &Terminal) -> Result<(RowReader, Options, Option<SideModel>)> {
        let has_tasks = self.roles.task.is_some();
        if !has_tasks && self.transferring != Transferring::default() {
            return Err(Error::Options(
                "the flags for transfer and for comparing tasks need --task COLUMN".into(),
            ));
        }
        let (mut options, encoder) = self.learning.options(has_tasks)?;
        self.transferring.fill(&mut options);
        options.has_exposure = self.roles.exposure.is_some();
        self.relations.fill(
            &mut options.pattern,
            self.roles.row_id.as_deref(),
            &self.reading,
            &terminal.run,
        )?;
        options.check(has_tasks)?;
        let table = self.open(&mut options, terminal)?;
        Ok((table, options, encoder))
    }

    fn open(&self, options: &mut Options, terminal: &Terminal) -> Result<RowReader> {
        let patterns = options.pattern.as_deref_mut().unwrap_or_default();
        let regression = self.roles.regression || options.distribution != Distribution::Auto;
        let roles = Roles { regression, ..self.roles.clone() };
        let table = roles.open(&self.tables, &self.reading, patterns, &terminal.run)?.with_soft_labels();
        table.note_agreement(terminal);
        if let [LabelColumn { rules: Some(rules), .. }] = table.labels()
            && rules.is_closed()
        {
            options.classes = rules.classes().to_vec();
        }
        if table.chosen_labels() > 0 {
            terminal.note(format!(
                "{} are of chosen rows, so a held-out score here ranks models, but is not the table's score. For that, \
                 test on rows from `select --random-share`",
                counted(table.chosen_labels(), "label")
            ));
        }
        Ok(table)
    }

    /// Lets later commands find the tasks, the labels and the row ids by themselves.
    pub fn name_columns(&self, model: &mut Model) {
        // One of several targets has its own name already.
        let label =
            model.columns.label.take().or_else(|| self.roles.sheets.label_name(self.roles.label.as_ref()));
        model.columns = RoleColumns { label, ..self.roles.columns() };
    }

    /// The table's name, for a report.
    pub fn name(&self) -> String {
        let names: Vec<String> = self.tables.iter().map(|path| file_name(path)).collect();
        name_of_all(&names)
    }
}

//! `sidelight partial-fit`.

use std::path::PathBuf;

use clap::Args;
use sidelight::Result;
use sidelight::unstable::{AnyModel, FileKind};

use crate::files::Outputs;
use crate::input::{Feed, UpdateRoles};
use crate::summary;
use crate::terminal::Terminal;

#[derive(Args)]
#[command(after_help = "\
A model that was saved with --retain-rows true is fitted again, on its rows and these. Any other keeps
its shared predictor: new labels update their tasks' random effects and the sources of transfer, or
without tasks one linear correction for all rows.
Every label is added, unless --row-id shows that it repeats or corrects an earlier one, which needs rows.

Examples:
  sidelight partial-fit model.safetensors labelled-store.csv --label label -o model.safetensors
  sidelight partial-fit model.safetensors unlabelled-stores.csv -o larger.safetensors")]
pub struct PartialFit {
    #[command(flatten)]
    feed: Feed,
    #[command(flatten)]
    roles: UpdateRoles,
    /// Where the model goes. It may be the model itself, which stays until the new one is whole
    #[arg(long, short, value_name = "MODEL", help_heading = "Options")]
    output: PathBuf,
}

impl PartialFit {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let output = Outputs::beside([&self.feed.table].into_iter().chain(&self.roles.sheets.labels))
            .binary(&self.output, FileKind::MODEL)?;
        let _turn = output.lock()?;
        let mut all = AnyModel::load(&self.feed.model)?;
        let mut table = self.roles.open(&self.feed, &all, &terminal.run)?.with_soft_labels();
        table.note_agreement(terminal);
        let mut rows = table.read_all()?;
        if rows.labels.is_empty() && all.models()[0].coding().is_ok() {
            terminal
                .note("These rows are added without labels; if they have some, name the column with --label");
        }
        let run = &rows.places.named_in(&terminal.run);
        let updated = match &mut all {
            AnyModel::One(model) => model.partial_fit(&rows.dataset(), run),
            AnyModel::Several(models) => {
                let targets = (!rows.labels.is_empty()).then(|| rows.take_targets()).transpose()?;
                models.partial_fit(&rows.dataset(), targets.as_ref(), run)
            }
        };
        updated.map_err(|error| rows.places.locate(error))?;
        for model in all.models_mut() {
            model.columns.row_id = self.roles.row_id.clone().or(model.columns.row_id.take());
        }

        terminal.write(&output, all.to_bytes()?)?;
        terminal.note(format!("\n{}\n", summary::models(&all)));
        terminal.wrote("the model", &output);
        Ok(())
    }
}

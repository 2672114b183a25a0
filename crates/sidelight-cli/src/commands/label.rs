//! `sidelight label`.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use clap::Args;
use sidelight::unstable::cell::quoted;
use sidelight::{Error, Result, RowOptions};
use sidelight_report::text::counted;

use super::fit::Fit;
use crate::files::Reading;
use crate::flags::{Choosing, Roles};
use crate::input::{Study, TableRows};
use crate::label::{
    Guard, Journal, Learner, Queue, Saving, Server, Shared, SheetFile, ShownTable, Site, Sitting, Target,
};
use crate::terminal::Terminal;

#[derive(Args)]
#[command(mut_arg("labels", |labels| labels.required(true).help(
    "The sheet that each answer is added to, which need not exist yet. Of several, the last; the others are only read"
)), after_help = "\
It serves a page from this machine, and prints its address. Stop it with Ctrl-C; the same command resumes.

Examples:
  sidelight label photos --labels labels.csv --classes cat,dog --pretrained
  sidelight label loans.csv --side 'c_*' --id loan --labels labels.csv
  sidelight label tickets.csv --label topic,urgent --labels ada.csv mine.csv")]
pub struct Label {
    /// The rows: CSV or TSV, perhaps gzipped, Parquet, .xlsx or a folder of images
    table: PathBuf,
    /// Stop once the sheet has this many rows [default: go on]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    k: Option<u32>,
    /// The share of the rows that are drawn at random, to score the model without bias [default: 0.2 of those after the first 20]
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true)]
    random_share: Option<f64>,
    /// Where the page saves the model [default: the sheet's name, with .safetensors]
    #[arg(long, short, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// Where it saves the model's report [default: the model's name, with .html]
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Your name, for the sheet's column labelled_by [default: each sheet counts as one person's]
    #[arg(long, value_name = "NAME")]
    labeller: Option<String>,
    /// Keep the side data off the page, and out of the sheet
    #[arg(long)]
    hide_side: bool,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Print the address without opening it
    #[arg(long)]
    no_browser: bool,
    /// As in `select`. The page asks about rows, even with --task
    #[arg(long, value_name = "WHAT", value_parser = ["rows"])]
    choose: Option<String>,
    #[command(flatten)]
    choosing: Choosing,
    #[command(flatten)]
    reading: Reading,
}

impl Label {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let run = &terminal.run;
        let mut options = RowOptions::default();
        options.pretrained = self.choosing.pretraining.choice()?.unwrap_or_default();
        self.check()?;
        let fit = self.fit();
        fit.destinations()?;
        let server = Server::bind(self.port.unwrap_or(0)).map_err(|error| self.cannot_serve(error))?;
        let guard = Guard::new().map_err(|error| self.cannot_serve(error))?;

        let (table, sitting) = self.open(terminal)?;
        let answered = counted(sitting.answered(), "row");
        let shared = Arc::new(Shared::new(sitting));
        let mut learner = Learner::new(table.clone(), shared.clone(), options);
        learner.choose_first(run)?;
        shared.lock().start();

        let origin = format!("http://{}", server.address);
        let (page, ticket) = (guard.page(), guard.ticket());
        let site = Arc::new(Site { guard, table, shared: shared.clone() });
        let quiet = run.silenced();
        thread::Builder::new()
            .spawn(move || server.serve(&site))
            .map_err(|error| self.cannot_serve(error))?;
        thread::Builder::new()
            .spawn(move || learner.keep_up(&quiet))
            .map_err(|error| self.cannot_serve(error))?;
        terminal
            .note(format!("{answered} answered so far. Label more at this address, and stop with Ctrl-C:"));
        terminal.print(format!("{origin}{page}"))?;
        if !self.no_browser {
            // Without a browser on this machine, the address still serves through a tunnel.
            _ = open::that_detached(format!("{origin}{ticket}"));
        }
        loop {
            let sitting = shared.lock_when(|sitting| matches!(sitting.saving, Saving::Wanted));
            let (rows, is_mixed) = (sitting.answered(), sitting.has_classes_and_numbers());
            drop(sitting);
            let saved = self.save(&fit, rows, is_mixed, terminal).inspect_err(|error| terminal.fail(error));
            shared.lock().saving = saved.unwrap_or_else(|error| Saving::Failed(error.to_string()));
        }
    }

    fn check(&self) -> Result<()> {
        let refuse = |message: &str| Err(Error::Options(message.into()));
        let is_pipe = self.table.metadata().is_ok_and(|about| !about.is_file() && !about.is_dir());
        if self.table == Path::new("-") || is_pipe {
            return refuse(
                "the table is read again to save a model and to resume, so it cannot be a pipe; name a file",
            );
        }
        if same_file::is_same_file(&self.table, self.sheet()).unwrap_or(false) {
            return refuse(
                "answers are added to the sheet, so it cannot be the table; give --labels a new name",
            );
        }
        if [self.model(), self.report()].iter().any(|path| path == Path::new("-")) {
            return refuse("standard output has the page's address; name files for the model and the report");
        }
        if self.random_share.is_some_and(|share| !(0.0..1.0).contains(&share)) {
            return refuse(
                "--random-share must be at least 0 and less than 1, so that some labels are learned from",
            );
        }
        Ok(())
    }

    fn sheet(&self) -> &Path {
        self.choosing.sheets.labels.last().map_or(Path::new(""), PathBuf::as_path)
    }

    fn model(&self) -> PathBuf {
        self.output.clone().unwrap_or_else(|| self.sheet().with_extension("safetensors"))
    }

    fn report(&self) -> PathBuf {
        self.report.clone().unwrap_or_else(|| self.model().with_extension("html"))
    }

    fn cannot_serve(&self, error: io::Error) -> Error {
        let port = self
            .port
            .map_or(String::new(), |port| format!(" on port {port}; choose another, or leave out --port"));
        Error::Input(format!("the page cannot be served ({error}){port}"))
    }

    /// Reads the table and the sheets, and takes the last of those for the answers.
    fn open(&self, terminal: &Terminal) -> Result<(Arc<ShownTable>, Sitting)> {
        let run = &terminal.run;
        let file = SheetFile::lock(self.sheet())?;
        let mut roles: Roles = self.choosing.roles();
        roles.sheets.last_is_new = file.length() == 0;
        let mut reader = roles.open(std::slice::from_ref(&self.table), &self.reading, &mut [], run)?;
        let rows = reader.read_all()?;
        terminal.note(rows.in_words());
        check_ids(&rows)?;
        reader.note_agreement(terminal);
        let targets: Vec<Target> =
            reader.labels().iter().map(|labels| Target::new(labels, &self.reading)).collect();
        let table = Arc::new(ShownTable::new(rows, reader.into_file(), &roles, self.hide_side, run)?);

        let names: Vec<String> = targets.iter().map(|target| target.name.clone()).collect();
        let labeller =
            self.labeller.as_deref().map(str::trim).filter(|name| !name.is_empty()).map(String::from);
        let sheet = roles.sheets.labels.len() - 1;
        let person = labeller.clone().unwrap_or_else(|| roles.sheets.person_of_sheet(sheet));
        let journal = Journal::open(file, &table, &names, labeller, &self.reading, run)?;
        let queue = Queue::new(table.row_count(), self.random_share, &targets[0].votes, run);
        let budget = self.k.map(|k| k as usize);
        Ok((table.clone(), Sitting::new(table, targets, queue, journal, (sheet, person), budget)))
    }

    /// The `fit --labels` that the page's button runs.
    fn fit(&self) -> Fit {
        let pretraining = self.choosing.pretraining.clone();
        let study = Study::with_defaults(
            self.table.clone(),
            self.choosing.roles(),
            pretraining,
            self.reading.clone(),
        );
        Fit::new(study, self.model(), self.report())
    }

    /// One model cannot have both classes and numbers, so if the targets are mixed, each gets a file of its own.
    fn save(&self, fit: &Fit, rows: usize, is_mixed: bool, terminal: &Terminal) -> Result<Saving> {
        let models = if is_mixed {
            fit.run_apart(terminal)?
        } else {
            fit.run(terminal).map(|()| vec![self.model()])?
        };
        let models: Vec<String> = models.iter().map(|path| path.display().to_string()).collect();
        let page = std::fs::read_to_string(self.report())
            .map_err(|source| Error::Io { path: self.report(), source })?;
        let words = format!(
            "Saved a model of {} to {}, and its report to {}.",
            counted(rows, "answered row"),
            models.join(" and "),
            self.report().display()
        );
        Ok(Saving::Done { words, page })
    }
}

/// A fit refuses two labelled rows of one task with one id. That should not come out only once they are labelled.
fn check_ids(rows: &TableRows) -> Result<()> {
    let Some(ids) = &rows.row_id else { return Ok(()) };
    let mut seen = HashMap::new();
    for (row, id) in (0..ids.len()).filter_map(|row| Some((row, ids.get(row)?))) {
        if let Some(earlier) = seen.insert((rows.task.as_ref().map(|task| task.get(row)), id), row) {
            return Err(Error::Input(format!(
                "{}: the id {} is in {} too; give --id a column that tells rows apart, or name this one with --groups or --ignore",
                rows.places.describe(row),
                quoted(id),
                rows.places.describe(earlier)
            )));
        }
    }
    Ok(())
}

//! `sidelight reproduce`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use sidelight::{Error, Result, Run};
use sidelight_lab::{
    Characters, Circle, Distillation, Experiment, Results, Row, Settings, Stroke, Walk, reproduce,
};
use sidelight_report::text::counted;

use crate::files::{Field, Outputs, Reading, Request, TableFile, TableKind, TableWriter, Want};
use crate::summary::table;
use crate::terminal::Terminal;

const RESULTS: TableKind = TableKind::new("results", &["method", "size", "mean", "standard_error", "runs"]);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Name {
    /// Side information: a hidden position among distractors
    Walk,
    /// Side information: images of letters, with the pen's path. It needs --data, and takes hours in full
    Characters,
    /// Side information: a teacher's soft labels
    Distillation,
    /// Many tasks: Gaussians in the plane
    Circle,
}

#[derive(Args)]
#[command(after_help = "\
It prints a table, and writes NAME.csv and NAME.svg. Finished work is kept in NAME.journal, so after
Ctrl-C the same command goes on where it stopped; delete that file to start afresh.

Examples:
  sidelight reproduce walk --quick
  sidelight reproduce circle --at 20,50,100 -o results
  sidelight reproduce characters --data character_trajectories.csv.gz --runs 3 --at 5 --only 'clusters: multi-task'")]
pub struct Reproduce {
    /// The experiment
    name: Name,
    /// For characters: the pen's velocities, in the columns sample, character, t, vx and vy
    #[arg(long, value_name = "FILE", required_if_eq("name", "characters"))]
    data: Option<PathBuf>,
    /// Fewer runs, less data and shorter training, to see that it works
    #[arg(long)]
    quick: bool,
    /// The number of runs to average
    #[arg(long, value_name = "N")]
    runs: Option<usize>,
    /// The numbers of rows, of labels for each letter or of labelled tasks, with commas between
    #[arg(long, value_name = "SIZES", value_delimiter = ',')]
    at: Vec<usize>,
    /// Only the methods whose names contain this. It may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// The folder for the results
    #[arg(long, short, value_name = "FOLDER", default_value = ".")]
    output: PathBuf,
}

impl Reproduce {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        let experiment: Box<dyn Experiment> = match (self.name, &self.data) {
            (Name::Characters, Some(path)) => Box::new(Characters::new(&strokes(path, &terminal.run)?)?),
            (Name::Walk, None) => Box::new(Walk),
            (Name::Distillation, None) => Box::new(Distillation),
            (Name::Circle, None) => Box::new(Circle),
            _ => return Err(Error::Options("only characters takes --data; leave it out".into())),
        };
        std::fs::create_dir_all(&self.output)
            .map_err(|source| Error::Io { path: self.output.clone(), source })?;
        let file = |ending| self.output.join(experiment.outline().name).with_extension(ending);
        let mut outputs = Outputs::beside(&self.data);
        let (csv, plot) =
            (outputs.add(&file("csv"), RESULTS)?, outputs.add(&file("svg"), sidelight_report::CHARTS)?);
        let settings = Settings { quick: self.quick, runs: self.runs, sizes: self.at, methods: self.only };
        let results = reproduce(&*experiment, &settings, Some(&file("journal")), &terminal.run)?;

        let each = || results.rows.iter();
        let fields = [
            Field::text(each().map(|row| &row.method)),
            Field::Counts(each().map(|row| row.size as i64).collect()),
            Field::Narrow(each().map(|row| row.mean as f32).collect()),
            Field::Narrow(each().map(|row| row.standard_error as f32).collect()),
            Field::Counts(each().map(|row| row.runs as i64).collect()),
        ];
        TableWriter::whole(&csv, RESULTS.columns(), &fields)?;
        terminal.write(&plot, results.svg())?;
        terminal.print(in_words(&results))?;
        terminal.wrote("the table", &csv);
        terminal.wrote("the learning curves", &plot);
        Ok(())
    }
}

fn in_words(results: &Results) -> String {
    let headings: Vec<String> = results.sizes.iter().map(|size| format!("#{size}")).collect();
    let headings: Vec<&str> = [""].into_iter().chain(headings.iter().map(String::as_str)).collect();
    let cell = |Row { mean, standard_error, runs, .. }: &Row| match runs {
        1 => format!("{mean:.3}"),
        _ => format!("{mean:.3} ± {standard_error:.3}"),
    };
    let rows = results.rows.chunks(results.sizes.len());
    let rows = rows.map(|rows| [rows[0].method.clone()].into_iter().chain(rows.iter().map(cell)).collect());
    let ([_, measure, size], runs) = (results.names(), counted(results.rows[0].runs, "run"));
    format!("Mean {measure} over {runs}, with its standard error, by {size}\n\n{}", table(&headings, rows))
}

/// The strokes that have a character.
fn strokes(path: &Path, run: &Run) -> Result<Vec<Stroke>> {
    let names = ["sample", "character", "t", "vx", "vy"].map(String::from);
    let (file, mut request) = (TableFile::open(path, &Reading::default(), &names, run)?, Request::default());
    for (place, name) in names.iter().enumerate() {
        request.one(file.find(name)?, if place < 2 { Want::Ids } else { Want::Numbers });
    }
    let mut chunk = file.reader(request, run)?.read_all()?;
    let (samples, characters, numbers) =
        (chunk.ids(0)?, chunk.ids(1)?, [2, 3, 4].map(|at| chunk.numbers(at)));
    let mut rows: Vec<usize> = (0..samples.len()).filter(|&row| characters.get(row).is_some()).collect();
    for (at, values) in (2..).zip(&numbers) {
        if let Some(&row) = rows.iter().find(|&&row| !values[row].is_finite()) {
            return Err(chunk.cell_error(row, at, "the value is missing or infinite; give a number"));
        }
    }
    let (sample, [time, across, up]) = (|row: &usize| samples.codes()[*row], &numbers);
    rows.sort_by(|a, b| sample(a).cmp(&sample(b)).then(time[*a].total_cmp(&time[*b])));
    let stroke = |rows: &[usize]| Stroke {
        character: characters.get(rows[0]).unwrap_or_default().into(),
        velocities: rows.iter().map(|&row| [across[row], up[row]]).collect(),
    };
    Ok(rows.chunk_by(|a, b| sample(a) == sample(b)).map(stroke).collect())
}

//! The commands, a file each.

mod admit;
mod assess;
mod check;
mod demo;
mod export;
mod fit;
mod inspect;
mod label;
mod partial_fit;
mod predict;
mod reproduce;
mod score;
mod select;
mod select_tasks;

use clap::{Args, CommandFactory, Subcommand};
use clap_complete::Shell;
use sidelight::Result;

use crate::terminal::Terminal;

#[derive(Subcommand)]
pub enum Command {
    /// Walk through both jobs on generated data, from a table with no labels
    Demo(demo::Demo),
    /// Fit a model from a few labels, with side data, related tasks or both
    Fit(Box<fit::Fit>),
    /// Predict each row of a table, perhaps with its interval and its explanation
    Predict(predict::Predict),
    /// Measure a model on a table with labels
    Score(score::Score),
    /// Detect drift: say which columns of a table differ from the training data, and whether that matters
    Check(check::Check),
    /// Choose which rows or tasks to label (active learning)
    Select(Box<select::Select>),
    /// Label rows in the browser, while a model chooses the next and plots its learning curve
    Label(Box<label::Label>),
    /// Decide for each new task: transfer, or ask for labels
    Admit(admit::Admit),
    /// Add rows, labels or tasks to a saved model
    PartialFit(partial_fit::PartialFit),
    /// Measure whether side data, or transfer between tasks, really helps
    Assess(Box<assess::Assess>),
    /// Write each row's representation
    Transform(predict::Transform),
    /// Describe a model: its columns, how it was chosen, and the training rows that it retains
    Inspect(inspect::Inspect),
    /// Write a model as an ONNX graph
    Export(export::Export),
    /// Run a published experiment
    Reproduce(reproduce::Reproduce),
    /// Print a shell's completion script
    Completions(Completions),
}

impl Command {
    pub fn run(self, terminal: &Terminal) -> Result<()> {
        match self {
            Self::Demo(command) => command.run(terminal),
            Self::Select(command) => command.run(terminal),
            Self::Label(command) => command.run(terminal),
            Self::Admit(command) => command.run(terminal),
            Self::PartialFit(command) => command.run(terminal),
            Self::Reproduce(command) => command.run(terminal),
            Self::Fit(command) => command.run(terminal),
            Self::Predict(command) => command.run(terminal),
            Self::Score(command) => command.run(terminal),
            Self::Check(command) => command.run(terminal),
            Self::Assess(command) => command.run(terminal),
            Self::Transform(command) => command.run(terminal),
            Self::Inspect(command) => command.run(terminal),
            Self::Export(command) => command.run(terminal),
            Self::Completions(command) => command.run(terminal),
        }
    }
}

#[derive(Args)]
#[command(after_help = "\
Examples:
  sidelight completions bash > ~/.local/share/bash-completion/completions/sidelight
  sidelight completions fish > ~/.config/fish/completions/sidelight.fish")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    fn run(self, terminal: &Terminal) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Arguments::command(), "sidelight", &mut script);
        terminal.print(String::from_utf8_lossy(&script).trim_end())
    }
}

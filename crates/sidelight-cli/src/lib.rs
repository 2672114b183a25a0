//! The `sidelight` command.

mod answers;
mod commands;
#[doc(hidden)]
pub mod files;
mod flags;
mod input;
mod label;
mod sheets;
mod summary;
mod suspects;
mod terminal;

use std::ffi::OsString;
use std::io::ErrorKind;

use clap::Parser;
use sidelight::Error;

use crate::commands::Command;
use crate::terminal::{INTERRUPTED, Job, Terminal};

// For the tests.
#[doc(hidden)]
pub use input::{HELD_VALUES, Spanning};

const EXAMPLES: &str = "\
Examples:
  sidelight demo
  sidelight label photos --labels labels.csv
  sidelight fit train.csv --label label --features 'x_*' --side 'c_*' -o model.safetensors
  sidelight predict model.safetensors new.csv -o predictions.csv

`sidelight COMMAND --help` has each command's flags and examples.";

/// Good models from few labels, by using side information and related tasks.
#[derive(Parser)]
#[command(name = "sidelight", version, arg_required_else_help = true, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    job: Job,
}

/// Runs the command with these arguments, the first of which is the program's name, and returns
/// its exit status: 1 if the work failed, 2 if the arguments are wrong, and 130 after Ctrl-C.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    run_with(arguments.into_iter().map(Into::into).collect())
}

fn run_with(arguments: Vec<OsString>) -> u8 {
    let Arguments { command, job } = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(error) => {
            _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let terminal = Terminal::open(&job);
    match command.run(&terminal) {
        Ok(()) => 0,
        // Whatever reads our output, such as `head`, has all that it wants.
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => 0,
        Err(error) => {
            terminal.fail(&error);
            match error {
                Error::Cancelled => INTERRUPTED,
                Error::Options(_) => 2,
                _ => 1,
            }
        }
    }
}

//! The `sidelight` command.

#[doc(hidden)]
pub mod files;

use std::ffi::OsString;

use clap::Parser;

/// Good models from few labels, by using side information and related tasks.
#[derive(Parser)]
#[command(name = "sidelight", version, arg_required_else_help = true)]
struct Arguments {}

/// Runs the command with these arguments, the first of which is the program's name, and returns
/// its exit status.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    match Arguments::try_parse_from(arguments) {
        Ok(_) => 0,
        Err(error) => {
            _ = error.print();
            error.exit_code() as u8
        }
    }
}

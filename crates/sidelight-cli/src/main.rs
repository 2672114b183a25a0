//! The `sidelight` command.

fn main() -> std::process::ExitCode {
    sidelight_cli::run(std::env::args_os()).into()
}

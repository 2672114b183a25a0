//! What a person sees and does while a command runs: progress, warnings and Ctrl-C.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};
use std::time::{Duration, Instant};

use clap::Args;
use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use sidelight::{Error, Progress, Result, Run};

use crate::files::{Destination, FINISHING};

/// The exit status after Ctrl-C.
pub const INTERRUPTED: u8 = 130;
/// Work that is over sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(300);
const BAR: &str = "{spinner:.cyan} {msg:28!} {bar:30.cyan/dim} {percent:>3}% {elapsed:.dim}";

/// The flags that every command takes.
#[derive(Debug, Args)]
#[command(next_help_heading = "Running", next_display_order = 900)]
pub struct Job {
    /// The seed. The same seed and data give the same result
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    random_state: u64,
    /// The number of threads [default: all cores]
    #[arg(long, global = true, value_name = "N", allow_negative_numbers = true,
          value_parser = clap::value_parser!(i32).range(-1..))]
    n_jobs: Option<i32>,
    /// Name each stage of the work on standard error, even if that is not a terminal
    #[arg(long, short, global = true)]
    verbose: bool,
    /// Show only results, warnings and errors
    #[arg(long, short, global = true, conflicts_with = "verbose")]
    quiet: bool,
}

/// Standard error, which the bar and the messages share.
struct Screen {
    started: Instant,
    quiet: bool,
    verbose: bool,
    bar: Option<ProgressBar>,
    /// The stages and warnings that have been named. Each is named once.
    said: HashSet<String>,
}

impl Screen {
    fn advance(&mut self, Progress { stage, done, total, .. }: Progress<'_>) {
        if self.verbose && self.said.insert(stage.to_owned()) {
            self.say(format!("[{:6.1} s] {stage}", self.started.elapsed().as_secs_f64()));
        }
        if self.quiet || (self.started.elapsed() < PATIENCE && done > 0) {
            return;
        }
        // It hides itself unless standard error is a terminal.
        let bar = self.bar.get_or_insert_with(|| {
            let look = ProgressStyle::with_template(BAR).unwrap_or_else(|_| ProgressStyle::default_bar());
            let bar = ProgressBar::new(1).with_style(look.progress_chars("━╸─"));
            if !bar.is_hidden() {
                bar.enable_steady_tick(Duration::from_millis(120));
            }
            bar
        });
        bar.set_length(total as u64);
        bar.set_position(done as u64);
        bar.set_message(stage.to_owned());
    }

    fn clear(&mut self) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
    }

    fn say(&self, message: impl Display) {
        let write = || _ = writeln!(std::io::stderr(), "{message}");
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    fn warn(&mut self, message: &str) {
        if self.said.insert(message.to_owned()) {
            self.say(format!("{} {message}", style("warning:").for_stderr().yellow().bold()));
        }
    }
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One command's [`Run`], joined to the terminal.
pub struct Terminal {
    pub run: Run,
    screen: Arc<Mutex<Screen>>,
}

/// The command that Ctrl-C stops. A process has one handler, though Python may run many commands in it.
static CURRENT: Mutex<Option<Arc<Mutex<Screen>>>> = Mutex::new(None);

/// Ends the process at once. A file that is half written has no name, and goes with it.
fn interrupt() {
    let _finishing = locked(&FINISHING);
    if let Some(screen) = &*locked(&CURRENT) {
        let mut screen = locked(screen);
        screen.clear();
        screen.say(Error::Cancelled);
    }
    std::process::exit(INTERRUPTED.into());
}

impl Terminal {
    pub fn open(job: &Job) -> Self {
        static HANDLER: Once = Once::new();
        let Job { random_state, n_jobs, verbose, quiet } = *job;
        let screen = Screen { started: Instant::now(), quiet, verbose, bar: None, said: HashSet::new() };
        let screen = Arc::new(Mutex::new(screen));
        let (for_progress, for_warnings) = (screen.clone(), screen.clone());
        let run = Run::new()
            .random_state(random_state)
            .n_jobs(n_jobs.map_or(0, |threads| threads.max(0) as usize))
            .on_progress(move |progress| locked(&for_progress).advance(progress))
            .on_warning(move |message| locked(&for_warnings).warn(message));
        *locked(&CURRENT) = Some(screen.clone());
        // Without a handler, Ctrl-C still ends the process.
        HANDLER.call_once(|| _ = ctrlc::set_handler(interrupt));
        Self { run, screen }
    }

    /// Takes the bar down for good if results are about to stream onto the same screen.
    pub fn make_way(&self, destination: &Destination) {
        let mut screen = locked(&self.screen);
        screen.clear();
        screen.quiet |= destination.path().is_none() && console::user_attended();
    }

    /// Writes a result to standard output.
    pub fn print(&self, result: impl Display) -> Result<()> {
        self.write(&Destination::default(), format!("{result}\n"))
    }

    /// Writes a whole result.
    pub fn write(&self, destination: &Destination, result: impl AsRef<[u8]>) -> Result<()> {
        locked(&self.screen).clear();
        self.run.check()?;
        destination.write(result)
    }

    /// Tells what was done, on standard error, so that it never mixes with results.
    pub fn note(&self, message: impl Display) {
        let mut screen = locked(&self.screen);
        screen.clear();
        if !screen.quiet {
            screen.say(message);
        }
    }

    /// Notes that a file was written.
    pub fn wrote(&self, what: impl Display, destination: &Destination) {
        if let Some(path) = destination.path() {
            self.note(format!("Wrote {what} to {}", path.display()));
        }
    }

    pub fn fail(&self, error: &Error) {
        let mut screen = locked(&self.screen);
        screen.clear();
        match error {
            Error::Cancelled => screen.say(error),
            _ => screen.say(format!("{} {error}", style("error:").for_stderr().red().bold())),
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        locked(&self.screen).clear();
        *locked(&CURRENT) = None;
    }
}

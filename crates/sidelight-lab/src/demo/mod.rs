//! Both jobs on generated data, step by step from a table with no labels.

mod devices;
mod pumps;

pub use devices::many_tasks;
pub use pumps::side_information;
use sidelight::Result;

/// What one step of a job found.
pub struct Step {
    /// What was done.
    pub title: &'static str,
    /// The command that does it to a file; empty for the outline of a job.
    pub command: &'static str,
    /// What came of it.
    pub text: String,
    /// Names and their figures, to be shown as a table.
    pub figures: Vec<(String, String)>,
}

impl Step {
    fn new(title: &'static str, command: &'static str, text: impl Into<String>) -> Self {
        Self { title, command, text: text.into(), figures: Vec::new() }
    }

    fn with_figures<N: Into<String>>(self, figures: impl IntoIterator<Item = (N, String)>) -> Self {
        Self { figures: figures.into_iter().map(|(name, figure)| (name.into(), figure)).collect(), ..self }
    }
}

/// It is given each step as soon as that is done.
pub type Show<'a> = &'a dyn Fn(Step) -> Result<()>;

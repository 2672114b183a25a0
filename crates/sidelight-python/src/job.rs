//! Runs work without the GIL, while the calling thread attends to Ctrl-C, warnings and progress.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;
use sidelight::{Result, Run};

use crate::errors::to_python;

const POLL: Duration = Duration::from_millis(40);

/// What the work has said since the calling thread last looked.
#[derive(Default)]
struct Inbox {
    warnings: Vec<String>,
    progress: Option<(String, usize, usize)>,
    /// The parts that an ablation could have left out.
    parts: Vec<String>,
    finished: bool,
}

fn open(inbox: &Mutex<Inbox>) -> MutexGuard<'_, Inbox> {
    inbox.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `_job.Job`.
#[derive(FromPyObject)]
pub struct Job<'py> {
    seed: u64,
    threads: usize,
    warn: Bound<'py, PyAny>,
    progress: Bound<'py, PyAny>,
    /// Whether it is told of every stage, or only of those of pretrained encoders.
    is_verbose: bool,
    ablation: Option<Ablation<'py>>,
}

/// `_job.Ablation`.
#[derive(FromPyObject)]
struct Ablation<'py> {
    left_out: Vec<String>,
    met: Bound<'py, PyAny>,
}

impl Job<'_> {
    fn listening(&self) -> (Run, Arc<Mutex<Inbox>>) {
        let inbox = Arc::<Mutex<Inbox>>::default();
        let (warnings, progress) = (inbox.clone(), inbox.clone());
        let mut run = Run::new().random_state(self.seed).n_jobs(self.threads);
        run = run.on_warning(move |message| open(&warnings).warnings.push(message.into()));
        let is_verbose = self.is_verbose;
        run = run.on_progress(move |at| {
            if is_verbose || at.stage.starts_with("downloading") || at.stage == "embedding" {
                open(&progress).progress = Some((at.stage.into(), at.done, at.total));
            }
        });
        if let Some(ablation) = &self.ablation {
            let (left_out, met) = (ablation.left_out.clone(), inbox.clone());
            run = run.filtering_parts(move |part| {
                open(&met).parts.push(part.into());
                !left_out.iter().any(|name| name == part)
            });
        }
        (run, inbox)
    }

    /// Passes the news on to Python, and says whether the work has finished.
    fn relay(&self, inbox: &Mutex<Inbox>) -> PyResult<bool> {
        let news = std::mem::take(&mut *open(inbox));
        if let Some(progress) = news.progress {
            self.progress.call1(progress)?;
        }
        for message in news.warnings {
            self.warn.call1((message,))?;
        }
        if let Some(ablation) = &self.ablation {
            ablation.met.call_method1("update", (news.parts,))?;
        }
        Ok(news.finished)
    }

    /// Does `work` on another thread. An exception on this one, such as KeyboardInterrupt, cancels it.
    pub fn run<T: Send>(&self, work: impl FnOnce(&Run) -> Result<T> + Send) -> PyResult<T> {
        let (py, caller) = (self.warn.py(), thread::current());
        let (run, inbox) = self.listening();
        thread::scope(|scope| {
            let worker = thread::Builder::new().spawn_scoped(scope, || {
                let result = work(&run);
                open(&inbox).finished = true;
                caller.unpark();
                result
            })?;
            let attended = (|| -> PyResult<()> {
                loop {
                    py.detach(|| thread::park_timeout(POLL));
                    py.check_signals()?;
                    // A worker that panicked has not said that it finished.
                    let ended = worker.is_finished();
                    if self.relay(&inbox)? || ended {
                        return Ok(());
                    }
                }
            })();
            if attended.is_err() {
                run.cancel();
            }
            let result = py.detach(|| worker.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            attended.and(result.map_err(to_python))
        })
    }

    /// Like [`run`](Self::run), but work that is `brief` stays on this thread.
    pub fn run_unless<T: Send>(
        &self,
        brief: bool,
        work: impl FnOnce(&Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        if !brief {
            return self.run(work);
        }
        let (run, inbox) = self.listening();
        let result = self.warn.py().detach(|| work(&run));
        self.relay(&inbox)?;
        result.map_err(to_python)
    }
}

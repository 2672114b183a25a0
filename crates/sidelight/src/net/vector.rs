//! The choice of vector instructions, made at run time.

use pulp::{Arch, WithSimd};

/// The instructions that a network's kernels use.
#[derive(Debug, Clone, Copy)]
pub struct Path(Arch);

impl Path {
    /// The widest that this processor has.
    pub fn best() -> Self {
        Self(Arch::new())
    }

    #[inline]
    pub(super) fn run<K: WithSimd>(self, kernel: K) -> K::Output {
        self.0.dispatch(kernel)
    }

    /// Runs plain loops, compiled for these instructions.
    #[inline]
    pub(super) fn compile<T>(self, loops: impl FnOnce() -> T) -> T {
        self.run(loops)
    }
}

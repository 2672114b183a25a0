//! The features that are left when some columns are set apart.

use std::ops::Range;
use std::sync::Arc;

use super::Part;
use crate::layout::Layout;

#[derive(Debug)]
pub struct OtherColumns {
    /// Their features, in as few runs as can be.
    pub features: Vec<Range<usize>>,
    pub layout: Arc<Layout>,
    /// Their number, counting each element of a vector.
    pub count: usize,
}

impl OtherColumns {
    /// Those of all `parts` whose position `is_kept`.
    pub fn of(parts: &[Part<'_>], is_kept: impl Fn(usize) -> bool) -> Self {
        let mut features: Vec<Range<usize>> = Vec::new();
        let mut layout = Layout::default();
        let mut count = 0;
        for (position, part) in parts.iter().enumerate() {
            if !is_kept(position) || part.features.is_empty() {
                continue;
            }
            count += 1;
            part.code.layout().into_iter().for_each(|(width, kind)| layout.push(width, kind));
            match features.last_mut() {
                Some(last) if last.end == part.features.start => last.end = part.features.end,
                _ => features.push(part.features.clone()),
            }
        }
        Self { features, layout: layout.into(), count }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

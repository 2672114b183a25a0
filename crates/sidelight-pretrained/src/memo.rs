//! The embeddings that this process has made, so that folds, rounds and repeated predictions pay for each once.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use sidelight_engines::linear::dot;
use sidelight_engines::{Result, ensure};
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// It holds 160,000 embeddings of 384 numbers, which is six times the rows of the largest search.
const MAX_BYTES: usize = 256 << 20;
/// What an entry costs beside its numbers.
const ENTRY_BYTES: usize = 96;

/// A vector of length 1.
pub type Embedding = Arc<[f32]>;

/// A hash of a text or a file, and of all else that decides its embedding. No text is kept.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key(u128);

struct Memo {
    entries: LruCache<Key, Embedding>,
    bytes: usize,
    made: usize,
}

fn memo() -> MutexGuard<'static, Memo> {
    static MEMO: LazyLock<Mutex<Memo>> =
        LazyLock::new(|| Mutex::new(Memo { entries: LruCache::unbounded(), bytes: 0, made: 0 }));
    MEMO.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The number of texts and images that this process has run through an encoder.
pub fn embeddings_made() -> usize {
    memo().made
}

impl Key {
    /// `encoder` stands for the weights and the settings.
    pub fn new(encoder: u64, content: &[u8]) -> Self {
        Self(xxh3_128_with_seed(content, encoder))
    }

    pub fn recall(self) -> Option<Embedding> {
        memo().entries.get(&self).cloned()
    }

    /// Keeps an encoder's `output` at length 1, in place of the embeddings that were used longest ago.
    pub fn remember(self, output: &[f32]) -> Result<Embedding> {
        let length = dot(output, output).sqrt();
        ensure!(
            length.is_finite(),
            Diverged,
            "the pretrained encoder's output is not finite; use another encoder"
        );
        let embedding: Embedding = output.iter().map(|value| value / length.max(1e-12)).collect();
        memo().insert(self, embedding.clone(), MAX_BYTES);
        Ok(embedding)
    }
}

impl Memo {
    fn insert(&mut self, key: Key, embedding: Embedding, max_bytes: usize) {
        let bytes = |embedding: &[f32]| size_of_val(embedding) + ENTRY_BYTES;
        self.made += 1;
        self.bytes += bytes(&embedding);
        if let Some(replaced) = self.entries.put(key, embedding) {
            self.bytes -= bytes(&replaced);
        }
        while self.bytes > max_bytes
            && let Some((_, oldest)) = self.entries.pop_lru()
        {
            self.bytes -= bytes(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_memo_forgets_what_was_used_longest_ago() {
        let mut memo = Memo { entries: LruCache::unbounded(), bytes: 0, made: 0 };
        for key in [1, 2, 1, 3] {
            memo.insert(Key(key), vec![0.0; 10].into(), 2 * (40 + ENTRY_BYTES));
        }
        assert_eq!([1, 2, 3].map(|key| memo.entries.contains(&Key(key))), [true, false, true]);
    }
}

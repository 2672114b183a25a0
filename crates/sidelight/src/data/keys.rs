//! Keys that put rows in a random order which does not depend on how a table was cut.
//!
//! Saved models hold hashes that are made from them, so their definition never changes.

/// The key of a number: SplitMix64's finaliser, which gives distinct numbers distinct keys.
pub fn row_key(seed: u64, number: u64) -> u64 {
    let mixed = seed.wrapping_add(number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

/// The key of a text.
pub fn text_key(text: &str) -> u64 {
    text.bytes().fold(1, |key, byte| row_key(key, byte.into()))
}

//! How many words a text has, also in the scripts that put no space between them.

use unicode_segmentation::UnicodeSegmentation;

/// The letters of a usual word, if this letter's script has no spaces. Unicode's rules take each such letter for a word.
fn letters_per_word(letter: char) -> Option<u8> {
    match letter {
        // Chinese characters, hiragana, and the syllables of Tibetan.
        '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => Some(2),
        '\u{3040}'..='\u{309f}' | '\u{f00}'..='\u{fff}' => Some(2),
        // Thai and Lao, Burmese, and Khmer.
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Some(4),
        _ => None,
    }
}

fn is_unspaced(letter: char) -> bool {
    letters_per_word(letter).is_some()
}

/// The number of words, which in a script without spaces is an estimate.
pub fn word_count(text: &str) -> f64 {
    let letters = |word: &str| word.chars().next().and_then(letters_per_word).unwrap_or(1);
    text.unicode_words().map(|word| f64::from(letters(word)).recip()).sum()
}

/// Whether it has several words. A code such as `AB-12` is one.
pub fn is_phrase(text: &str) -> bool {
    text.contains(char::is_whitespace) || (text.contains(is_unspaced) && word_count(text) >= 2.0)
}

/// Its letters, without the words that have a digit. `order 17` and `order A18` have the same.
pub fn wording(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || is_unspaced(letter));
    let mut letters: String = words.filter(|word| !word.contains(char::is_numeric)).collect();
    letters.extend(text.chars().filter(|&letter| is_unspaced(letter) && !letter.is_numeric()));
    letters
}

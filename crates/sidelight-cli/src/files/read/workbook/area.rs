//! Places in a sheet, and their names such as `B2:C7`.

use std::fmt;

const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;

/// A cell's place, counting from 0. Places are ordered as a sheet stores them, row by row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub row: u32,
    pub column: u32,
}

/// A rectangle of cells, with both its corners.
#[derive(Debug, Clone, Copy)]
pub struct Area {
    pub first: Place,
    pub last: Place,
}

impl Place {
    /// `None` if no sheet has such a cell.
    pub fn new(row: u32, column: u32) -> Option<Self> {
        (row < MAX_ROWS && column < MAX_COLUMNS).then_some(Self { row, column })
    }

    /// From a name such as `B2` or `$B$2`.
    pub fn parse(name: &str) -> Option<Self> {
        let name = name.trim().replace('$', "").to_ascii_uppercase();
        let (letters, digits) = name.split_at(name.find(|letter: char| !letter.is_ascii_uppercase())?);
        if letters.len() > 3 {
            return None;
        }
        let column = letters.bytes().fold(0, |number, letter| 26 * number + u32::from(letter - b'A') + 1);
        Self::new(digits.parse::<u32>().ok()?.checked_sub(1)?, column.checked_sub(1)?)
    }
}

impl Area {
    /// From a name such as `B2:C7`.
    pub fn parse(name: &str) -> Option<Self> {
        let (first, last) = name.split_once(':')?;
        let area = Self { first: Place::parse(first)?, last: Place::parse(last)? };
        (area.first.row <= area.last.row && area.first.column <= area.last.column).then_some(area)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut letters = String::new();
        let mut number = self.column + 1;
        while number > 0 {
            letters.insert(0, char::from(b'A' + ((number - 1) % 26) as u8));
            number = (number - 1) / 26;
        }
        write!(out, "{letters}{}", self.row + 1)
    }
}

impl fmt::Display for Area {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.first, self.last)
    }
}

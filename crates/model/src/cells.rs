//! Cell ranges in A1 notation.

use crate::{Advice, Code, Error, Result};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

pub const MAX_CELLS: u64 = 10_000;

/// A rectangle of cells. Rows and columns count from 0.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellRange {
    pub rows: RangeInclusive<i32>,
    pub columns: RangeInclusive<i32>,
}

/// Returns the row and column of a name such as `B7`.
pub fn parse_cell(name: &str) -> Option<(i32, i32)> {
    let name = name.trim().replace('$', "").to_ascii_uppercase();
    let (letters, digits) = name.split_at(name.find(|c: char| !c.is_ascii_uppercase())?);
    let column =
        letters.bytes().try_fold(0i32, |sum, letter| sum.checked_mul(26)?.checked_add(i32::from(letter - b'A') + 1))?;
    let row: i32 = digits.parse().ok()?;
    (row > 0 && column > 0).then(|| (row - 1, column - 1))
}

pub fn cell_name(row: i32, column: i32) -> String {
    let mut letters = String::new();
    let mut rest = i64::from(column) + 1;
    while rest > 0 {
        letters.insert(0, char::from(b'A' + ((rest - 1) % 26) as u8));
        rest = (rest - 1) / 26;
    }
    format!("{letters}{}", i64::from(row) + 1)
}

impl CellRange {
    pub fn parse(text: &str) -> Result<Self> {
        let (from, to) = text.split_once(':').unwrap_or((text, text));
        let (Some(from), Some(to)) = (parse_cell(from), parse_cell(to)) else {
            return Err(Error::invalid("range", "must look like \"A1:C10\" or \"B2\""));
        };
        let count = u64::from(from.0.abs_diff(to.0) + 1) * u64::from(from.1.abs_diff(to.1) + 1);
        if count > MAX_CELLS {
            return Err(Error::new(Code::LimitExceeded, format!("range has {count} cells; the limit is {MAX_CELLS}"))
                .next(Advice::ReadRangeInParts));
        }
        Ok(Self { rows: from.0.min(to.0)..=from.0.max(to.0), columns: from.1.min(to.1)..=from.1.max(to.1) })
    }

    pub fn cells(&self) -> impl Iterator<Item = (i32, i32)> {
        self.rows.clone().flat_map(|row| self.columns.clone().map(move |column| (row, column)))
    }
}

impl std::fmt::Display for CellRange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (first, last) = ((self.rows.start(), self.columns.start()), (self.rows.end(), self.columns.end()));
        write!(f, "{}:{}", cell_name(*first.0, *first.1), cell_name(*last.0, *last.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_read_in_any_corner_order_and_case() {
        assert_eq!(CellRange::parse("aa10:$B$2").unwrap(), CellRange { rows: 1..=9, columns: 1..=26 });
        assert_eq!(CellRange::parse("aa10:$B$2").unwrap().to_string(), "B2:AA10");
    }

    #[test]
    fn bad_and_huge_ranges_are_refused() {
        for bad in ["", "A", "1", "A0", "A-1", "É1", "ZZZZZZZZZZ1", "A1:B"] {
            assert_eq!(CellRange::parse(bad).unwrap_err().code, Code::InvalidArgument, "{bad}");
        }
        assert_eq!(CellRange::parse("A1:XFD1048576").unwrap_err().code, Code::LimitExceeded);
    }
}

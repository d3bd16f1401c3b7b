//! Cells that are already spelt as their column spells them, as most cells of most files are.

use chrono::NaiveDate;

use super::ColumnReader;
use super::moments::{MOST_YEARS_AHEAD, THIS_YEAR};
use crate::values::{ColumnType, DecimalMark};

impl ColumnReader {
    /// What [`read`](Self::read) would append for this text with no remark, if that is the text or a start of it. The
    /// value has no control character and no backslash.
    #[inline]
    pub fn plain<'t>(&self, text: &'t str) -> Option<&'t str> {
        let is_plain = match self.column_type {
            ColumnType::Text { max, padded: false } => {
                max.is_none_or(|max| text.len() <= max) && self.repertoire.is_none() && !has_special(text.as_bytes())
            }
            ColumnType::Integer { .. } => !text.is_empty() && self.is_canonical(text),
            ColumnType::Numeric(Some((precision, scale @ 0..))) => return self.plain_decimal(text, precision, scale),
            ColumnType::Boolean => matches!(text, "true" | "false"),
            ColumnType::Date => self.date_format.is_none() && is_near_date(text.as_bytes()).is_some(),
            _ => false,
        };
        is_plain.then_some(text)
    }

    #[inline]
    fn plain_decimal<'t>(&self, text: &'t str, precision: i32, scale: i32) -> Option<&'t str> {
        let whole = text.bytes().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len());
        let fraction = match &text.as_bytes()[whole..] {
            [] => &[][..],
            [b'.', fraction @ ..] if self.decimal.map_or(self.met_point, |mark| mark == DecimalMark::Point) => fraction,
            _ => return None,
        };
        let is_plain = (1..=i64::from(precision - scale)).contains(&(whole as i64))
            && (whole == 1 || !text.starts_with('0'))
            && (whole == text.len() || (1..=scale as usize).contains(&fraction.len()))
            && fraction.iter().all(u8::is_ascii_digit);
        let decimals = fraction.iter().rposition(|digit| *digit != b'0').map_or(0, |last| last + 2);
        is_plain.then(|| &text[..whole + decimals])
    }
}

/// Eight bytes at a time, with no early exit among them.
#[inline]
fn has_special(bytes: &[u8]) -> bool {
    let is_special = |byte: &u8| (*byte < b' ') | (*byte == b'\\');
    let has_any = |word: &[u8; 8]| word.iter().fold(false, |has, byte| has | is_special(byte));
    match bytes.last_chunk() {
        Some(last) => has_any(last) || bytes.as_chunks().0.iter().any(has_any),
        None => bytes.iter().any(is_special),
    }
}

#[inline]
fn is_near_date(bytes: &[u8]) -> Option<NaiveDate> {
    let &[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = bytes else { return None };
    let [y1, y2, y3, y4, m1, m2, d1, d2] = [y1, y2, y3, y4, m1, m2, d1, d2].map(|it| u32::from(it.wrapping_sub(b'0')));
    let year = (y1 * 1000 + y2 * 100 + y3 * 10 + y4).cast_signed();
    let are_digits = [y1, y2, y3, y4, m1, m2, d1, d2].iter().all(|digit| *digit < 10);
    let is_near = are_digits && (1000..*THIS_YEAR + MOST_YEARS_AHEAD).contains(&year);
    NaiveDate::from_ymd_opt(year, m1 * 10 + m2, d1 * 10 + d2).filter(|_| is_near)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::Cell;
    use crate::values::{Reading, ValueOptions};

    /// Every text of up to five of these pieces.
    fn texts(pieces: &[&str]) -> Vec<String> {
        let longer = |texts: &Vec<String>| {
            Some(texts.iter().flat_map(|text| pieces.iter().map(move |piece| format!("{text}{piece}"))).collect())
        };
        std::iter::successors(Some(vec![String::new()]), longer).skip(1).take(5).flatten().collect()
    }

    #[test]
    fn a_plain_cell_is_what_a_full_reading_gives() {
        let numbers = ["0", "7", "10", "999", ".", ",", "-"];
        for (column_type, pieces) in [
            (ColumnType::Integer { bits: 16 }, &numbers[..]),
            (ColumnType::Numeric(Some((6, 3))), &numbers),
            (ColumnType::Numeric(Some((2, 2))), &numbers),
            (ColumnType::Numeric(Some((3, 0))), &numbers),
            (ColumnType::Date, &["2024", "0999", "2900", "-02", "-13", "-29", "-30"]),
            (ColumnType::Boolean, &["true", "false", "TRUE"]),
            (ColumnType::Text { max: Some(9), padded: false }, &["a", "long", "é", "\0", "\t", "\\"]),
        ] {
            for decimal in [None, Some(DecimalMark::Point), Some(DecimalMark::Comma)] {
                let options = ValueOptions { decimal, ..ValueOptions::default() };
                let (mut reader, mut plain_cells) = (ColumnReader::new(column_type.clone(), &options), 0);
                for text in texts(pieces) {
                    let (plain, mut value) = (reader.plain(&text), String::new());
                    let reading = reader.read(Cell::Text(&text), &mut value);
                    if let Some(plain) = plain {
                        assert_eq!((reading, &*value, reader.remarks()), (Reading::Value, plain, &[][..]), "{text}");
                        assert!(!plain.contains(['\t', '\\']));
                        plain_cells += 1;
                    }
                }
                assert!(plain_cells > 0 || column_type == ColumnType::Numeric(Some((2, 2))), "{column_type:?}");
            }
        }
    }
}

//! Gathers what a column's cells say about how it is written.

use super::ColumnReader;
use crate::read::{Cell, trim};
use crate::values::moment::Day;
use crate::values::moment_text::{self, Typed};
use crate::values::number_text::{self, Marks};
use crate::values::{ColumnType, DecimalMark, structured};

impl ColumnReader {
    /// Notes what the cell in this row says about the column's conventions, for [`settle`](crate::values::settle).
    pub fn survey(&mut self, row: u64, cell: Cell<'_>) {
        self.evidence.date_cells += u64::from(matches!(cell, Cell::DateTime(_) | Cell::Time(_)));
        let Cell::Text(text) = cell else { return };
        let (text, seen) = (trim(text), &mut self.evidence);
        seen.has_opposite |= if self.column_type == ColumnType::Boolean {
            structured::opposes_cross(text)
        } else {
            text.starts_with(['▼', '▽'])
        };
        if let ColumnType::Text { .. } = self.column_type {
            let has_digits = !text.starts_with('#') && text.contains(|c: char| c.is_ascii_digit());
            seen.words += u64::from(!has_digits);
            seen.codes += u64::from(
                has_digits && moment_text::date_and_time(text).is_none() && moment_text::time(text).is_none(),
            );
        } else if self.column_type.is_number() && self.decimal.is_none() {
            let Some(typed) = number_text::split(text, &mut self.scratch) else { return };
            match typed.marks() {
                Some(Marks::Only(DecimalMark::Point)) => seen.point.add(row, text),
                Some(Marks::Only(DecimalMark::Comma)) => seen.comma.add(row, text),
                Some(Marks::Lone(DecimalMark::Point)) => {
                    seen.lone_point.add(row, text);
                    let zeros = typed.body.iter().rev().take_while(|digit| **digit == b'0').count() as i32;
                    if self.column_type.scale().is_some_and(|scale| (3 - zeros..3).contains(&scale)) {
                        seen.padded_point.add(row, text);
                    }
                }
                Some(Marks::Lone(DecimalMark::Comma)) => {
                    seen.lone_comma.add(row, text);
                    seen.lone_comma_splits |= !typed.body.ends_with(b"000");
                }
                Some(Marks::Any) | None => {}
            }
        } else if self.column_type.has_date() && self.date_order.is_none() && self.date_format.is_none() {
            let typed = moment_text::date_and_time(moment_text::narrowed(text, &mut self.scratch));
            if let Some(Typed { day, short_year: true, .. }) = typed {
                let reversed = Day { year: 2000 + day.day as i32, month: day.month, day: day.year as u32 % 100 };
                let is_padded = text
                    .as_bytes()
                    .get(..8)
                    .is_some_and(|date| [0, 1, 3, 4].iter().all(|at| date[*at].is_ascii_digit()));
                if is_padded && day.day < 32 && reversed.exists() {
                    seen.either_end.add(row, text);
                    seen.end_numbers = [seen.end_numbers[0] | 1 << day.day, seen.end_numbers[1] | 1 << reversed.day];
                } else {
                    seen.has_year_last = true;
                }
            }
            match typed.filter(|typed| typed.unordered).map(|typed| (typed.day.exists(), typed.day.swapped().exists()))
            {
                Some((true, true)) => seen.either_order.add(row, text),
                Some((true, false)) => seen.day_first.add(row, text),
                Some((false, true)) => seen.month_first.add(row, text),
                Some((false, false)) | None => {}
            }
        }
    }
}

//! Spells a cell so that it has one meaning in any file.

use super::moments::has_far_short_year;
use super::{ColumnReader, Reading};
use crate::read::Cell;
use crate::values::moment_text::Typed;
use crate::values::number_text::Marks;
use crate::values::words::narrow;
use crate::values::{DateOrder, DecimalMark, moment_text, number_text};

impl ColumnReader {
    /// For a number cell, which has one meaning: text that has only that meaning among this column's texts.
    pub fn spell_number(&self, cell: Cell<'_>) -> Option<String> {
        if !self.column_type.is_number() || !matches!(cell, Cell::Number { .. } | Cell::Decimal(_)) {
            return None;
        }
        let text = cell.to_string();
        let (whole, fraction) = text.split_once('.')?;
        let mark = if self.decimal == Some(DecimalMark::Comma) { ',' } else { '.' };
        let like_a_group = fraction.len() == 3 && fraction.bytes().all(|byte| byte.is_ascii_digit());
        Some(format!("{whole}{mark}{fraction}{}", if like_a_group { "0" } else { "" }))
    }

    /// For a text that the settled column reads in one of two ways: a spelling with only that meaning.
    pub fn spell_out(&mut self, text: &str) -> Option<String> {
        if self.column_type.is_number() {
            let Marks::Lone(used) = number_text::split(text.trim(), &mut self.scratch)?.marks()? else { return None };
            let is_mark = |c: char| matches!(narrow(c), '.' | ',');
            let end = text.char_indices().rfind(|(_, c)| c.is_numeric()).map(|(at, c)| at + c.len_utf8())?;
            return Some(match self.decimal? {
                mark if mark != used => text.replace(is_mark, ""),
                // It has to be typed again, so its owner should see what they typed.
                DecimalMark::Point if self.read(Cell::Text(text), &mut String::new()) != Reading::Value => return None,
                _ => format!("{}0{}", &text[..end], &text[end..]),
            });
        }
        let narrow = moment_text::narrowed(text.trim(), &mut self.scratch);
        // With a date format, every file of the task is read alike.
        let is_open = |typed: &Typed| typed.unordered && self.column_type.has_date() && self.date_format.is_none();
        // A century that was too doubtful to take must not be written out as if it had been typed.
        let typed = moment_text::date_and_time(narrow).filter(is_open).filter(|typed| !has_far_short_year(typed))?;
        let day = if self.date_order? == DateOrder::Mdy { typed.day.swapped() } else { typed.day };
        let mut spelt = String::new();
        day.write(&mut spelt);
        day.exists().then(|| spelt + &narrow[typed.date_length..])
    }
}

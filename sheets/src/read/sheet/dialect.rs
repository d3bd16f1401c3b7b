//! Signs in a text file's first rows that it is split under the wrong separator or quote.

use waybill_messages::{Diagnostic, Prompt};

use super::Sheet;
use crate::read::{Cell, ReadError, Result, Row};

/// What else stands between words, and so is no separator by itself.
const PUNCTUATION: &str = " .,_-/()[]'\"@&+%";

impl Sheet {
    /// Refuses a file whose rows all show a separator that nobody has named. `used` is the one that split them.
    pub(super) fn check_separator(&self, used: &str, names_columns: bool) -> Result<()> {
        let found = match &self.headers[..] {
            [header] if !names_columns => self.separator_within(header),
            [first, .., last] => self.separator_around(used, first, last),
            _ => None,
        };
        let Some(found) = found.filter(|found| found.len() <= 16) else { return Ok(()) };
        let message = message!(other_separator, found = quoted(&found));
        let advice = message!(other_separator_advice, used = quoted(&used));
        Err(ReadError::option("separator", message, advice))
    }

    fn separator_within(&self, header: &str) -> Option<String> {
        let runs = header.split(|c: char| c.is_alphanumeric() || c == ' ' || c == '_');
        let mut runs = runs.filter(|run| run.contains(|c| !PUNCTUATION.contains(c)));
        let run = runs.next().filter(|run| !header.ends_with(run) && !header.starts_with(run))?;
        let has_as_many = |row: &Row| matches!(row.cell(0), Cell::Text(text) if text.matches(run).count() == header.matches(run).count());
        (!self.ahead.is_empty() && self.ahead.iter().all(has_as_many)).then(|| run.to_owned())
    }

    /// `~|~` leaves a mark on both sides of each `|`.
    fn separator_around(&self, used: &str, first: &str, last: &str) -> Option<String> {
        let is_mark = |c: char| !c.is_alphanumeric() && !PUNCTUATION.contains(c);
        let (before, after) = (
            &first[first.trim_end_matches(is_mark).len()..],
            &last[..last.len() - last.trim_start_matches(is_mark).len()],
        );
        let is_marked =
            |cells: Vec<String>| cells.windows(2).all(|pair| pair[0].ends_with(before) && pair[1].starts_with(after));
        let has_marks =
            |row: &Row| row.slots.len() > 1 && is_marked(row.cells().map(|cell| cell.to_string()).collect());
        let is_everywhere =
            before.len() + after.len() > 0 && is_marked(self.headers.clone()) && self.ahead.iter().any(has_marks);
        is_everywhere.then(|| [before, used, after].concat())
    }

    /// Asks about a column whose values all stand in single quotes.
    pub(super) fn doubt_quotes(&mut self) {
        let is_quoted = |column: &usize| {
            let texts = || self.ahead.iter().map(|row| row.cell(*column).to_string()).filter(|text| !text.is_empty());
            texts().all(|text| text.starts_with('\'')) && texts().any(|text| text.len() > 2 && text.ends_with('\''))
        };
        if let Some(column) = (0..self.headers.len()).find(is_quoted) {
            let letters = crate::read::letters(column);
            let message = message!(single_quotes, letters);
            let advice = message!(single_quotes_advice);
            let notice = Diagnostic::new("single_quotes", message).settled_by("quote", advice);
            self.warnings.push(notice.ask(Prompt::default().answers(["single"])));
        }
    }
}

//! Settles a table's headers.

use waybill_messages::{Diagnostic, Prompt};

use super::Sheet;
use crate::read::look::{Looks, is_labels};
use crate::read::{IsColumn, ReadError, Result, Row, header, position};

impl Sheet {
    /// Takes the headers from the options or the first rows, and says whether they name any column.
    pub(super) fn find_header(&mut self, is_column: IsColumn) -> Result<bool> {
        let is_headless = self.options.columns.is_some() && self.options.header_row.is_none();
        let found = is_headless || self.read_header(is_column)?;
        if let Some(columns) = &self.options.columns {
            self.rules.check_column(columns.len().saturating_sub(1))?;
            self.headers = columns.iter().map(|column| column.trim().to_owned()).collect();
        }
        // A column with no header goes by its letter, once that is mapped.
        for (letters, _) in self.options.headers.iter().filter(|_| !self.headers.is_empty()).collect::<Vec<_>>() {
            let column = position(letters).filter(|column| *column < self.headers.len().max(26));
            if let Some(column) = column.filter(|_| !self.headers.contains(letters)) {
                self.headers.resize(self.headers.len().max(column + 1), String::new());
                if self.headers[column].is_empty() {
                    self.headers[column].clone_from(letters);
                }
            }
        }
        Ok(found || self.options.columns.is_some())
    }

    fn read_header(&mut self, is_column: IsColumn) -> Result<bool> {
        let (mut head, error) = header::head(self.rows.as_mut(), &self.options);
        let best = header::find(&head, is_column);
        match error {
            Some(error) if best.matches == 0 => return Err(error),
            error => self.error_ahead = error,
        }
        let number = head.get(best.index).map(Row::number);
        if let Some(named) = self.options.header_row.filter(|named| number != Some(*named)) {
            return Err(ReadError::option(
                "header_row",
                message!(header_row_empty, named),
                message!(header_row_empty_advice),
            ));
        }
        let Some(number) = number else { return Ok(false) };
        self.headers = header::texts_of(&head[best.index]);
        let joined = |upper: usize| {
            Some((upper, header::join(&head[upper], head.get(upper + 1)?, &head[best.index], is_column)?))
        };
        // With no column in any one row, the likeliest may be data below a header of two rows.
        let uppers =
            [best.index.checked_sub(1), Some(best.index), best.index.checked_sub(2).filter(|_| best.matches == 0)];
        // With no table to match, two rows of labels are one header where each has gaps that the other fills.
        let completed = || {
            let upper = best.index.checked_sub(1).filter(|_| best.matches == 0)?;
            let (above, row) = (&head[upper], &head[best.index]);
            let fills_gap =
                (0..above.slots.len()).any(|column| row.cell(column).is_empty() && !above.cell(column).is_empty());
            let is_half = fills_gap && is_labels(above) && (2..row.slots.len()).contains(&above.filled());
            Some((upper, header::join(above, row, row, &|_| true).filter(|_| is_half)?))
        };
        let (mut first, mut last) = (best.index, best.index);
        if let Some((upper, headers)) = uppers.into_iter().flatten().find_map(joined).or_else(completed) {
            (first, last) = (upper, upper + 1);
            let (upper, lower) = (head[first].number, head[last].number);
            let message = message!(two_header_rows, upper, lower);
            self.warnings.push(Diagnostic::new("two_header_rows", message));
            self.options.columns = Some(headers);
        }
        self.options.header_row = Some(head[last].number);
        self.header_labels = Some(header::Labels::of(head[last].cells()));
        let below = Looks::of(&head[last + 1..]);
        if let Some(row) = header::data_among(&head[..first], best, &below, is_column) {
            let message = message!(rows_above_header, number, row);
            let advice = message!(header_row_advice);
            let notice = Diagnostic::new("rows_above_header", message).settled_by("header_row", advice);
            self.warnings.push(notice.ask(Prompt::default()));
        } else if best.matches * 2 <= best.filled.max(2) && best.matches < best.filled && first == last {
            self.warnings.extend(doubt(&head[first..], best.matches, is_column));
        }
        self.ahead = head.split_off(last + 1).into();
        Ok(best.matches > 0)
    }
}

/// The question about a header, which is the first of these rows and names few columns or none.
fn doubt(rows: &[Row], matches: usize, is_column: IsColumn) -> Option<Diagnostic> {
    let number = rows.first()?.number;
    let (message, answers) = match header::rival(rows).filter(|_| matches == 0) {
        _ if matches > 0 && Looks::of(&rows[1..]).is_headed_by(&rows[0]) => return None,
        _ if header::looks_like_data(rows, is_column) => {
            let message = message!(header_like_data, number);
            (message, vec![number])
        }
        Some(other) => (message!(header_in_either_row, number, other), vec![number, other]),
        None => return None,
    };
    let advice = message!(unclear_header_advice);
    Some(
        Diagnostic::new("unclear_header", message)
            .settled_by("header_row", advice)
            .ask(Prompt::default().answers(answers)),
    )
}

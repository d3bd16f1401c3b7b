//! Settles a table's headers.

use super::{IsColumn, Sheet};
use crate::read::{ReadError, Result, Row, header, position};
use crate::{Notice, Question, words};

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
                words!("row {named}, named as the header, is empty", "指定为表头的第 {named} 行是空行"),
                words!("name another with --header-row", "请用 --header-row 另行指定"),
            ));
        }
        let Some(number) = number else { return Ok(false) };
        self.headers = header::texts_of(&head[best.index]);
        let joined = |upper: usize| {
            Some((upper, header::join(&head[upper], head.get(upper + 1)?, &head[best.index], is_column)?))
        };
        // With no column in any one row, the fullest may be data below a header of two rows.
        let mut uppers =
            [best.index.checked_sub(1), Some(best.index), best.index.checked_sub(2).filter(|_| best.matches == 0)]
                .into_iter()
                .flatten();
        let (mut first, mut last) = (best.index, best.index);
        if let Some((upper, headers)) = uppers.find_map(joined) {
            (first, last) = (upper, upper + 1);
            let (upper, lower) = (head[first].number, head[last].number);
            let message = words!(
                "rows {upper} and {lower} were read as one header",
                "第 {upper} 行和第 {lower} 行已合并为一个表头"
            );
            self.warnings.push(Notice::new("two_header_rows", message));
            self.options.columns = Some(headers);
        }
        self.options.header_row = Some(head[last].number);
        self.header_labels = Some(header::Labels::of(head[last].cells()));
        self.ahead = head.split_off(last + 1).into();
        if let Some(row) = header::data_among(&head[..first], best.filled, is_column) {
            let message = words!(
                "the header is in row {number}, and row {row} above it looks like data, which would not be read",
                "表头在第 {number} 行，其上的第 {row} 行像是数据，但不会被读取"
            );
            let advice = words!("name the header's row with --header-row", "请用 --header-row 指定表头所在的行");
            let notice = Notice::new("rows_above_header", message).settled_by("header_row", advice);
            self.warnings.push(notice.ask(Question::default()));
        }
        Ok(best.matches > 0)
    }
}

//! A row's cells, in buffers that are used again for the next row.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use waybill_messages::Message;

use super::Cell;

/// About the length of a number or a date as text.
const VALUE_BYTES: usize = 12;

/// One row of a file. Pass the same one to each [`Sheet::read`](super::Sheet::read), and nothing is allocated.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub(super) number: u64,
    pub(super) fault: Option<RowFault>,
    pub(super) is_hidden: bool,
    pub(super) text: String,
    pub(super) slots: Vec<Slot>,
    /// What else is known of some cells, by column, each with a span of `text`. Most rows have none.
    pub(super) marks: Vec<(usize, Mark, usize, usize)>,
}

/// Something about a cell that its value does not tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    /// Its text before it was trimmed, or lost a spreadsheet's guard.
    Original,
    /// Its text as the sheet shows it, where the format carries meaning.
    Shown,
    /// It stood in quotes. Noted only where it matters: for `""`, and for the word `NULL`.
    Quoted,
    /// A JSON string or `null`. Or a value in a wrapper such as `{"$oid": …}`, which is then the mark's text.
    Json,
    /// The currency or the unit that its number format shows.
    Unit,
    /// A date whose format shows no year.
    Yearless,
    /// It has a hyperlink.
    Link,
    /// Its formula sums up cells of its own column.
    Total,
    /// The record lacks the key.
    Absent,
    /// Its value is that of a merged range above it.
    Merged,
    /// Its text comes from an [edit](super::Edits).
    Edited,
    /// It may stand under the wrong header, in a row whose fault an edit has lifted.
    Shifted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Slot {
    Value(Cell<'static>),
    Span(Kind, usize, usize),
}

/// The cells that hold text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Text,
    Decimal,
    Error,
    Json,
}

impl Row {
    /// A row of these cells.
    pub fn new<'a>(number: u64, cells: impl IntoIterator<Item = Cell<'a>>) -> Self {
        let mut row = Self { number, ..Self::default() };
        cells.into_iter().enumerate().for_each(|(column, cell)| row.set(column, cell));
        row
    }

    /// The row number that a spreadsheet shows; the line in JSON Lines; the record's position in JSON and XML.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Why the row must fail, whatever its cells are.
    pub fn fault(&self) -> Option<&RowFault> {
        self.fault.as_ref()
    }

    /// Whether its sheet does not show it, as behind a filter.
    pub fn is_hidden(&self) -> bool {
        self.is_hidden
    }

    /// The cell under the header with this index. Past the row's end it is empty.
    #[inline]
    pub fn cell(&self, column: usize) -> Cell<'_> {
        match self.slots.get(column) {
            None => Cell::Empty,
            Some(&Slot::Value(cell)) => cell,
            Some(&Slot::Span(kind, start, end)) => {
                let text = &self.text[start..end];
                match kind {
                    Kind::Text => Cell::Text(text),
                    Kind::Decimal => Cell::Decimal(text),
                    Kind::Error => Cell::Error(text),
                    Kind::Json => Cell::Json(text),
                }
            }
        }
    }

    /// The cells from the first column on. There may be fewer or more of them than headers.
    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'_>> {
        (0..self.slots.len()).map(|column| self.cell(column))
    }

    /// The text of the cell's mark, if it has that mark.
    #[inline]
    pub fn mark(&self, column: usize, mark: Mark) -> Option<&str> {
        let first = self.marks.partition_point(|found| found.0 < column);
        let (.., start, end) =
            self.marks[first..].iter().take_while(|found| found.0 == column).find(|found| found.1 == mark)?;
        Some(&self.text[*start..*end])
    }

    #[inline]
    pub fn has_marks(&self) -> bool {
        !self.marks.is_empty()
    }

    pub fn is_edited(&self) -> bool {
        self.marks.iter().any(|(_, mark, ..)| *mark == Mark::Edited)
    }

    pub(crate) fn has_shifted_cells(&self) -> bool {
        self.marks.iter().any(|(_, mark, ..)| *mark == Mark::Shifted)
    }

    /// Fails an edited row of which a sensitive value may still stand in another column that `is_read`.
    pub(crate) fn refuse_shifted_cells(&mut self, is_read: impl Fn(usize) -> bool) {
        if self.marks.iter().any(|(column, mark, ..)| *mark == Mark::Shifted && is_read(*column)) {
            self.fault.get_or_insert(RowFault::Shifted);
        }
    }

    /// The cell for a column of text, which gets what the sheet shows.
    #[inline]
    pub fn shown(&self, column: usize) -> Cell<'_> {
        self.mark(column, Mark::Shown).map_or_else(|| self.cell(column), Cell::Text)
    }

    /// For a column of JSON, the text of a cell that was JSON itself. A string that holds an object or an array is
    /// read as that, unless `is_dump`.
    pub fn json(&self, column: usize, is_dump: bool) -> Option<Cow<'_, str>> {
        match (self.mark(column, Mark::Json)?, self.cell(column)) {
            ("", Cell::Text(text)) => {
                let holds_json = text.starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok();
                Some(if holds_json && !is_dump {
                    text.into()
                } else {
                    serde_json::Value::from(text).to_string().into()
                })
            }
            ("", _) => None,
            (wrapper, _) => Some(wrapper.into()),
        }
    }

    pub(super) fn add_mark(&mut self, column: usize, mark: Mark, text: &str) {
        self.text.push_str(text);
        self.mark_span(column, mark, self.text.len() - text.len(), self.text.len());
    }

    pub(super) fn mark_span(&mut self, column: usize, mark: Mark, start: usize, end: usize) {
        self.marks.insert(self.marks.partition_point(|found| found.0 <= column), (column, mark, start, end));
    }

    /// About how much memory its cells take.
    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(self.slots.as_slice()) + size_of_val(self.marks.as_slice())
    }

    /// About how long its values are as one line of text.
    pub fn line_bytes(&self) -> usize {
        let values = self.slots.iter().filter(|slot| matches!(slot, Slot::Value(_))).count();
        self.text.len() + self.slots.len() + values * VALUE_BYTES
    }

    pub(super) fn clear(&mut self, number: u64) {
        self.number = number;
        self.fault = None;
        self.is_hidden = false;
        self.text.clear();
        self.slots.clear();
        self.marks.clear();
    }

    pub(super) fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }

    pub(super) fn is_blank(&self) -> bool {
        self.fault.is_none() && self.cells().all(|cell| cell.is_empty())
    }

    /// Adds a text cell whose bytes are already in `text`, at or after the row's end.
    #[inline]
    pub(super) fn push_span(&mut self, column: usize, start: usize, end: usize) {
        if self.slots.len() < column {
            self.slots.resize(column, Slot::Value(Cell::Empty));
        }
        self.slots.push(Slot::Span(Kind::Text, start, end));
    }

    pub(super) fn set(&mut self, column: usize, cell: Cell<'_>) {
        let mut span = |kind, text: &str| {
            self.text.push_str(text);
            Slot::Span(kind, self.text.len() - text.len(), self.text.len())
        };
        let slot = match cell {
            Cell::Empty if column >= self.slots.len() => return,
            Cell::Empty => Slot::Value(Cell::Empty),
            Cell::Text(text) => span(Kind::Text, text),
            Cell::Decimal(text) => span(Kind::Decimal, text),
            Cell::Error(text) => span(Kind::Error, text),
            Cell::Json(text) => span(Kind::Json, text),
            Cell::Number { value, computed } => Slot::Value(Cell::Number { value, computed }),
            Cell::Bool(value) => Slot::Value(Cell::Bool(value)),
            Cell::DateTime(moment) => Slot::Value(Cell::DateTime(moment)),
            Cell::Time(time) => Slot::Value(Cell::Time(time)),
            Cell::Duration(span) => Slot::Value(Cell::Duration(span)),
            Cell::BadDate(serial) => Slot::Value(Cell::BadDate(serial)),
            Cell::Unsaved => Slot::Value(Cell::Unsaved),
        };
        if column >= self.slots.len() {
            self.slots.resize(column + 1, Slot::Value(Cell::Empty));
        }
        self.slots[column] = slot;
    }
}

/// What is wrong with a row as a whole.
#[derive(Clone, Debug, PartialEq)]
pub enum RowFault {
    /// It is a totals row at the end of the table, or a total or subtotal within it.
    Totals,
    /// It is a note below the table.
    Footnote,
    /// It repeats the header, as where files were joined or pages printed.
    RepeatedHeader,
    /// It belongs to another table, below the first.
    SecondTable,
    /// It is, or may be, a part of a record that a line break has split.
    Broken,
    /// It has a value under no header, in the column with this index.
    Unheaded(usize),
    /// The record cannot be split into cells, for this reason.
    Malformed(Message),
    /// It has so many cells, where the header and most rows have more.
    Short { cells: usize, width: usize },
    /// Its table has sensitive columns, and some of its cells that may have shifted are not edited.
    Shifted,
    /// Its owner has left it out. It fails so that it takes no key from another row, and the engine counts it as filtered.
    Omitted,
}

impl RowFault {
    /// Whether a separator too many or too few may have moved values to other columns.
    pub fn may_shift_cells(&self) -> bool {
        matches!(self, Self::Unheaded(_) | Self::Malformed(_) | Self::Broken | Self::Short { .. })
    }
    /// The reason for programs.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Totals => "totals_row",
            Self::Footnote => "footnote",
            Self::RepeatedHeader => "repeated_header",
            Self::SecondTable => "second_table",
            Self::Broken => "broken_line",
            Self::Unheaded(_) => "no_header",
            Self::Malformed(_) | Self::Shifted => "malformed_row",
            Self::Short { .. } => "short_rows",
            Self::Omitted => "left_out",
        }
    }

    /// The reason for people.
    pub fn message(&self) -> Message {
        match self {
            Self::Totals => message!(row_totals),
            Self::Footnote => message!(row_footnote),
            Self::RepeatedHeader => message!(row_repeats_header),
            Self::SecondTable => message!(row_of_second_table),
            Self::Broken => message!(row_broken),
            Self::Unheaded(column) => message!(row_unheaded, letters = letters(*column)),
            Self::Malformed(cause) => message!(row_malformed, cause),
            Self::Short { cells, width } => message!(row_short, cells, width),
            Self::Shifted => message!(row_shifted),
            Self::Omitted => message!(row_left_out),
        }
    }
}

/// A column's name in a spreadsheet: A for 0, AA for 26.
pub fn letters(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    if column < 26 { last.into() } else { format!("{}{last}", letters(column / 26 - 1)) }
}

/// The column with these capital [`letters`].
pub fn position(letters: &str) -> Option<usize> {
    let is_name = (1..=3).contains(&letters.len()) && letters.bytes().all(|letter| letter.is_ascii_uppercase());
    is_name.then(|| letters.bytes().fold(0, |column, letter| column * 26 + usize::from(letter - b'A' + 1)) - 1)
}

//! What the owner should know or must settle about how the cells of a column were read, each said once.

use std::collections::BTreeMap;

use waybill_messages::{Diagnostic, Prompt};

use crate::ReadOptions;
use crate::problem::{Fault, Field, shorten};
use crate::read::{Cell, ERRORS, Mark, Row, is_null_word};
use crate::values::{ColumnReader, ColumnType, Remark, Witnesses, is_abbreviated};

/// The last words of names under which whole numbers are no amounts.
const NUMBERINGS: [&str; 12] =
    ["id", "no", "nr", "num", "number", "code", "key", "year", "quarter", "month", "week", "day"];
/// The words of a name under which the owner wants a link's target.
const LINKS: [&str; 6] = ["url", "link", "href", "website", "uri", "链接"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    Null,
    Shown,
    Unguarded,
    MergedAmount,
    /// A text whose hyperlink leads somewhere that it does not spell out.
    Link,
    /// A number that is no percentage, and one of those that is over 1.
    Plain,
    OverOne,
    /// A number cell that is shown in per cent.
    ShownPercent,
    Read(Remark),
    /// These fail their rows, and an option would settle them.
    TooFine,
    Offset,
    NoDate,
}

/// One cell, as a column's reader has had it.
pub(super) struct Read<'a> {
    pub column: usize,
    pub field: &'a Field,
    pub is_identifier: bool,
    pub row: &'a Row,
    /// Among the file's headers.
    pub place: usize,
    pub cell: Cell<'a>,
}

pub(super) struct CellWarnings {
    cells: BTreeMap<(usize, Sort), Witnesses>,
    /// For each column: whether a plain number over 1 has been noted, which spares all later ones a search.
    has_plain: Vec<bool>,
}

impl CellWarnings {
    pub fn new(columns: usize) -> Self {
        Self { cells: BTreeMap::new(), has_plain: vec![false; columns] }
    }
    /// Whether neither [`of`] nor [`taken`](Self::taken) would find anything in this text, where it has no mark or remark.
    #[inline]
    pub fn is_usual(&self, column: usize, reader: &ColumnReader, text: &str) -> bool {
        let may_be_damaged = matches!(text.as_bytes(), [] | [b'#' | b'\\', ..] | b"NULL" | [.., b'E', b'+', _, _]);
        !may_be_damaged && (self.has_plain[column] || !reader.column_type().is_number())
    }

    /// Notes a cell that has given this value.
    #[inline]
    pub fn taken(&mut self, read: &Read<'_>, reader: &ColumnReader, value: &str) {
        if value == "NULL" && read.row.mark(read.place, Mark::Quoted).is_none() {
            self.note(read, Sort::Null);
        } else if !self.has_plain[read.column] && reader.column_type().is_number() && is_plain(read, reader, value) {
            self.note(read, Sort::Plain);
            if value.parse().is_ok_and(|value: f64| value.abs() > 1.0) {
                self.has_plain[read.column] = true;
                self.note(read, Sort::OverOne);
            }
        }
        reader.remarks().iter().for_each(|remark| self.note(read, Sort::Read(*remark)));
        if read.row.has_marks() {
            self.note_marks(read, reader.column_type());
        }
    }

    /// Notes a cell that fails its row.
    pub fn refused(&mut self, read: &Read<'_>, fault: &Fault) {
        let text = read.cell.to_string();
        let is_fraction = || text.replace(',', ".").parse::<f64>().is_ok_and(f64::is_finite);
        match fault {
            Fault::ErrorText => {}
            _ if is_null_word(&text) => self.note(read, Sort::Null),
            Fault::TooManyDecimals { .. } | Fault::TooPrecise { .. } => self.note(read, Sort::TooFine),
            Fault::NotAnInteger if is_fraction() => self.note(read, Sort::TooFine),
            Fault::UnexpectedOffset => self.note(read, Sort::Offset),
            Fault::NotADate | Fault::NotATimestamp if text.contains(|c: char| c.is_ascii_digit()) => {
                self.note(read, Sort::NoDate)
            }
            _ => {}
        }
    }

    fn note_marks(&mut self, read: &Read<'_>, column_type: &ColumnType) {
        let mark = |mark| read.row.mark(read.place, mark);
        if matches!(column_type, ColumnType::Text { .. }) {
            if mark(Mark::Shown).is_some_and(|shown| shown != read.row.cell(read.place).to_string()) {
                self.note(read, Sort::Shown);
            }
            let is_address = |text: &str| !text.contains(' ') && text.contains(['.', '@']);
            if mark(Mark::Link).is_some() && !is_address(&read.cell.to_string()) {
                self.note(read, Sort::Link);
            }
            // White space has always been trimmed.
            if mark(Mark::Original).is_some_and(|original| Cell::Text(original.trim()) != read.cell) {
                self.note(read, Sort::Unguarded);
            }
        } else if mark(Mark::Merged).is_some() && is_amount(read, column_type) {
            self.note(read, Sort::MergedAmount);
        } else if mark(Mark::Shown).is_some_and(|shown| shown.contains('%')) {
            self.note(read, Sort::ShownPercent);
        }
    }

    fn note(&mut self, read: &Read<'_>, sort: Sort) {
        let original = read.row.mark(read.place, Mark::Original).filter(|_| sort == Sort::Unguarded);
        self.cells
            .entry((read.column, sort))
            .or_default()
            .add(read.row.number(), original.map_or(read.cell, Cell::Text));
    }

    pub fn warnings<'f>(&self, field: impl Fn(usize) -> (&'f Field, &'f ColumnType)) -> Vec<Diagnostic> {
        let warning = |((column, sort), cells): (&(usize, Sort), &Witnesses)| {
            let has = |remark| self.cells.contains_key(&(*column, Sort::Read(remark)));
            let (field, column_type) = field(*column);
            // A plain cell up to 1 beside those that are shown in per cent has merely lost its format.
            let rival = if *sort == Sort::ShownPercent { Sort::OverOne } else { Sort::Plain };
            if let (Sort::Read(Remark::Percent) | Sort::ShownPercent, Some(plain)) =
                (sort, self.cells.get(&(*column, rival)))
            {
                return Some(mixed_percent(field, cells, plain));
            }
            let is_said = match sort {
                Sort::Read(Remark::SwappableDateCell) => {
                    has(Remark::UnswappableDateText) && !has(Remark::UnswappedDate)
                }
                Sort::Offset => column_type.has_date(),
                _ => true,
            };
            warning(*sort, field, cells).filter(|_| is_said)
        };
        self.cells.iter().filter_map(warning).collect()
    }
}

/// Zero means the same on either scale, and a cell that is shown in per cent is on that one.
fn is_plain(read: &Read<'_>, reader: &ColumnReader, value: &str) -> bool {
    !reader.remarks().contains(&Remark::Percent)
        && value.contains(|digit| matches!(digit, '1'..='9'))
        && !read.row.mark(read.place, Mark::Shown).is_some_and(|shown| shown.contains('%'))
}

fn is_amount(read: &Read<'_>, column_type: &ColumnType) -> bool {
    let last_word = read.field.name.rsplit(['_', ' ']).next().unwrap_or_default().to_lowercase();
    column_type.is_number() && !read.is_identifier && !NUMBERINGS.contains(&&*last_word) && read.cell.to_string() != "0"
}

fn mixed_percent(field: &Field, percent: &Witnesses, plain: &Witnesses) -> Diagnostic {
    let (label, other) = (shorten(&field.label), plain.cite(field));
    let message = message!(mixed_percent, label, percent = percent.cite(field), other);
    Diagnostic::new("mixed_percent", message).ask(Prompt::about([percent.cells(field), plain.cells(field)].concat()))
}

fn warning(sort: Sort, field: &Field, cells: &Witnesses) -> Option<Diagnostic> {
    let (cell, count) = (cells.cite(field), cells.count);
    let (code, cause) = match sort {
        Sort::Null => ("null_word", message!(null_word, cell)),
        Sort::Shown => ("shown_text", message!(shown_text, cell)),
        Sort::Unguarded => ("marks_removed", message!(marks_removed, cell)),
        Sort::MergedAmount => ("merged_amount", message!(merged_amount, cell)),
        Sort::Read(Remark::RoundedResult) => ("rounded", message!(rounded_results, count)),
        Sort::Read(Remark::Rounded) => ("rounded", message!(rounded, count, cell)),
        Sort::Read(Remark::RoundedSeconds) => ("rounded", message!(rounded_seconds, count, cell)),
        Sort::Read(Remark::Percent) => ("percent", message!(percent, cell)),
        Sort::Read(Remark::ShortYear) => ("short_year", message!(short_year, cell)),
        Sort::Read(Remark::SwappableDateCell) => ("swapped_dates", message!(swapped_dates, cell)),
        Sort::Link => ("links", message!(links, cell)),
        Sort::Read(Remark::UnclearZone) => ("time_zone", message!(zone_in_header, cell)),
        Sort::Plain | Sort::OverOne | Sort::ShownPercent | Sort::Read(_) => return None,
        Sort::TooFine => ("needs_rounding", message!(needs_rounding, cell)),
        Sort::Offset => ("needs_time_zone", message!(needs_time_zone, cell)),
        Sort::NoDate => ("needs_date_format", message!(needs_date_format, cell)),
    };
    let label = shorten(&field.label);
    let notice = Diagnostic::new(code, message!(in_column, label, cause));
    Some(match sort {
        Sort::MergedAmount | Sort::Read(Remark::SwappableDateCell) => notice.ask(Prompt::about(cells.cells(field))),
        Sort::Link if LINKS.iter().any(|word| field.name.to_lowercase().split('_').any(|own| own == *word)) => {
            let advice = message!(links_advice);
            notice.advise(advice).ask(Prompt::about(cells.cells(field)))
        }
        Sort::Read(Remark::UnclearZone) => {
            let advice = message!(zone_advice);
            notice.settled_by("time_zone", advice).ask(Prompt::about(cells.cells(field)))
        }
        Sort::Null => {
            let word = cells.first().unwrap_or_default();
            notice.settled_by("null", message!(null_advice, word))
        }
        Sort::Unguarded => notice.settled_by("no_trim", message!(no_trim_advice)),
        Sort::TooFine => notice.settled_by("round", message!(round_advice)),
        Sort::Offset => notice.settled_by("time_zone", message!(column_zone_advice)),
        Sort::NoDate => notice.settled_by("date_format", message!(date_format_advice)),
        _ => notice,
    })
}

const NULL_MARKER: &str = "\\N";

/// Whether the text fails its row in a column of any type.
pub(crate) fn is_no_value(text: &str, options: &ReadOptions) -> bool {
    (ERRORS.contains(&text) && !options.no_trim && !options.accepts(Fault::ErrorText.code()))
        || (text == NULL_MARKER
            && !options.accepts(Fault::NullMarker.code())
            && !options.null.iter().any(|null| null == text))
}

/// What is wrong with the cell that the reader has just taken.
#[inline]
pub(super) fn of(read: &Read<'_>, reader: &mut ColumnReader, options: &ReadOptions) -> Option<Fault> {
    if read.row.has_marks() {
        let mark = |mark| read.row.mark(read.place, mark);
        let is_text = matches!(reader.column_type(), ColumnType::Text { .. });
        if let Some(Err(fault)) = mark(Mark::Unit).map(|unit| reader.meet_unit(unit)) {
            return Some(fault);
        } else if is_text && mark(Mark::Yearless).is_some() {
            return Some(Fault::CodeAsDate);
        }
    }
    let of_remark = |remark: &Remark| of_remark(*remark, options);
    let Cell::Text(text) = read.cell else { return reader.remarks().iter().find_map(of_remark) };
    match text.as_bytes() {
        // A dump has these only where its database did.
        [b'#', ..] if ERRORS.contains(&text) && !options.no_trim => Some(Fault::ErrorText),
        // In a column of floating point that is how a large number is written.
        [_, b'.' | b',', .., b'E', b'+', _, _]
            if is_abbreviated(text)
                && !options.no_trim
                && !matches!(reader.column_type(), ColumnType::Real | ColumnType::Double) =>
        {
            Some(Fault::LooksAbbreviated)
        }
        // Where the marker is named, one that is left was quoted or escaped.
        b"\\N" if !options.null.iter().any(|null| null == NULL_MARKER) => Some(Fault::NullMarker),
        _ => reader.remarks().iter().find_map(of_remark),
    }
}

fn of_remark(remark: Remark, options: &ReadOptions) -> Option<Fault> {
    match remark {
        Remark::FarYear if !options.no_trim => Some(Fault::FarYear),
        Remark::HexText if !options.no_trim => Some(Fault::HexText),
        Remark::CodeAsDate => Some(Fault::CodeAsDate),
        Remark::FutureYear => Some(Fault::FutureYear),
        Remark::AmbiguousHour => Some(Fault::AmbiguousHour),
        _ => None,
    }
}

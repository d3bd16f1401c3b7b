//! The result of an import: the input's rows with their verdicts, in a file that imports as it is once it is fixed.

mod respell;

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::io::{BufWriter, Seek, Write};
use std::sync::LazyLock;

use waybill_messages::{Language, Message};

use self::respell::Respeller;
use super::own_columns::{OwnColumns, added_headers, is_added_header};
use super::text::looks_defused;
use super::{Destination, FileFormat, WriteError, XlsxWriter, text};
use crate::Cancellation;
use crate::read::{Cell, Input, Mark, ReadError, Row, RowFault, Sheet};
use crate::values::ColumnReader;

/// A reason is for reading, and must not be what makes a row too long for a workbook.
const MAX_REASON_CHARS: usize = 8_000;

/// The input of an import, as its precheck read it.
pub struct ResultInput {
    /// With settled options.
    pub file: Input,
    /// Each imported column's name, its index among the headers, and a new reader for it. With the readers, a value
    /// that only the whole file gave a meaning, such as `1.234` or `03/04/2024`, keeps it among the failed rows alone.
    pub columns: Vec<(String, usize, ColumnReader)>,
    /// Whether a sync marks the rows that the file lacks, and does not delete them.
    pub marks_missing: bool,
}

#[derive(Clone, Copy)]
pub struct ResultLayout {
    pub language: Language,
    /// Whether there is a column for the status, as not every row has failed.
    pub status: bool,
    pub csv: bool,
}

pub struct Verdict {
    /// None for a stored row that a sync's file lacks.
    pub row: Option<u64>,
    pub status: RowStatus,
    pub reason: String,
    /// The names of the columns at fault.
    pub columns: Vec<String>,
}

/// Writes rows under their original headers, each followed by its number and its verdict.
///
/// It makes a workbook with the bad cells marked, or CSV if that is asked for or if xlsx cannot hold the rows.
pub struct ResultWriter {
    input: Input,
    layout: ResultLayout,
    sheet: Sheet,
    row: Row,
    /// The input's columns, but for those that an earlier result added.
    kept: Vec<usize>,
    positions: HashMap<String, usize>,
    /// The input's own columns, if its rows can lack keys.
    absent: Option<OwnColumns>,
    respeller: Respeller,
    files: Files,
}

impl ResultWriter {
    pub fn create(to: Destination, input: ResultInput, layout: ResultLayout) -> Result<Self, WriteError> {
        let ResultInput { file: input, columns, .. } = input;
        let sheet = input.reopen()?;
        let found = sheet.headers();
        let kept: Vec<usize> = (0..found.len()).filter(|column| !is_added_header(&found[*column])).collect();
        let mut headers: Vec<String> = kept.iter().map(|column| found[*column].clone()).collect();
        let absent = Some(OwnColumns::find(found, &input.options)).filter(|own| own.has_absent() || sheet.lacks_keys());
        headers.extend(added_headers(layout.language, layout.status, absent.is_some()));
        let name = input.options.sheet.as_deref().unwrap_or_default();
        let mut files = Files::create(to, name, &headers, layout.csv, &input.cancellation)?;
        if let Some(workbook) = &mut files.workbook {
            let reason = headers.len() - 1 - usize::from(absent.is_some());
            workbook.wrap(reason);
        }
        let positions = columns.iter().map(|(name, place, _)| (name.clone(), *place)).collect();
        let header = |place: usize| found.get(place).map_or("", |header| header.trim_end_matches(" *"));
        let readers = columns.into_iter().map(|(_, place, reader)| (place, reader.under(header(place)))).collect();
        let respeller = Respeller::new(readers, kept.len() < found.len());
        Ok(Self { input, layout, sheet, row: Row::default(), kept, positions, absent, respeller, files })
    }

    /// The verdicts must come in the order of their rows.
    pub fn write(&mut self, verdict: &Verdict) -> Result<(), WriteError> {
        let Some(number) = verdict.row else { return self.write_missing(verdict) };
        while self.row.number() < number && self.sheet.read(&mut self.row)? {
            self.input.cancellation.check().map_err(ReadError::from)?;
        }
        let (row, layout) = (&self.row, self.layout);
        if row.number() != number {
            return Err(WriteError::NoSuchRow(number));
        }
        let respelt = self.respeller.respell(row, &self.input)?;
        let mut bad: Vec<usize> = verdict.columns.iter().filter_map(|name| self.positions.get(name)).copied().collect();
        if let Some(RowFault::Unheaded(column)) = row.fault() {
            bad.push(*column);
        }
        bad.sort_unstable();
        let original = |column: usize| {
            let cell = self.respeller.cell(row, column, &respelt);
            Entry { cell, bad: bad.binary_search(&column).is_ok(), number_text: self.respeller.as_text(column, cell) }
        };

        let reason: String = verdict.reason.chars().take(MAX_REASON_CHARS).collect();
        let absent = self.absent.map(|own| {
            let is_absent = |(place, header): &(usize, &String)| {
                row.mark(*place, Mark::Absent).is_some() || own.marks_absent(row, header)
            };
            let headers = self.sheet.headers().iter().enumerate().filter(is_absent);
            headers.map(|(_, header)| header.as_str()).collect::<Vec<_>>().join("\n")
        });
        let status = layout.status.then(|| verdict.status.message().in_language(layout.language));
        let added = [
            Some(Cell::Number { value: number as f64, computed: false }),
            status.as_deref().map(Cell::Text),
            Some(if reason.is_empty() { Cell::Empty } else { Cell::Text(&reason) }),
            absent.as_deref().map(|keys| if keys.is_empty() { Cell::Empty } else { Cell::Text(keys) }),
        ];
        // Values beyond the last header stay under none.
        let cells: Vec<_> = (self.kept.iter().copied().map(original))
            .chain(added.into_iter().flatten().map(|cell| Entry { cell, bad: false, number_text: None }))
            .chain((self.sheet.headers().len()..row.cells().len()).map(original))
            .collect();
        self.files.write(&cells)
    }

    fn write_missing(&mut self, Verdict { status, reason, .. }: &Verdict) -> Result<(), WriteError> {
        let status = status.message().in_language(self.layout.language);
        let status = self.layout.status.then_some(Cell::Text(&status));
        let cells = std::iter::repeat_n(Cell::Empty, self.kept.len() + 1).chain(status).chain([Cell::Text(reason)]);
        let cells = cells.chain(self.absent.map(|_| Cell::Empty));
        self.files.write(&cells.map(|cell| Entry { cell, bad: false, number_text: None }).collect::<Vec<_>>())
    }

    pub fn finish(self) -> Result<FileFormat, WriteError> {
        self.files.finish()
    }
}

/// What became of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowStatus {
    Failed,
    Inserted,
    Updated,
    Unchanged,
    Filtered,
    Deleted,
    NotWritten,
    ToDelete,
    ToMark,
}

impl RowStatus {
    /// Whether the word, in any language, says that the table got the row.
    pub(in crate::write) fn is_written(word: &str) -> bool {
        static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
            let written = [RowStatus::Inserted, RowStatus::Updated, RowStatus::Unchanged];
            Language::all().flat_map(|language| written.map(|status| status.message().in_language(language))).collect()
        });
        WORDS.iter().any(|written| written == word)
    }

    fn message(self) -> Message {
        match self {
            Self::Failed => message!(status_failed),
            Self::Inserted => message!(status_inserted),
            Self::Updated => message!(status_updated),
            Self::Unchanged => message!(status_unchanged),
            Self::Filtered => message!(status_filtered),
            Self::Deleted => message!(status_deleted),
            Self::NotWritten => message!(status_not_written),
            Self::ToDelete => message!(status_to_delete),
            Self::ToMark => message!(status_to_mark),
        }
    }
}

/// A cell of a result file.
struct Entry<'a> {
    pub cell: Cell<'a>,
    pub bad: bool,
    /// How CSV spells it, if it is a number cell.
    pub number_text: Option<String>,
}

/// Both are written at once, since verdicts can be read only once.
struct Files {
    file: File,
    workbook: Option<XlsxWriter>,
    csv: BufWriter<File>,
    scratch: String,
}

impl Files {
    fn create(
        to: Destination,
        name: &str,
        headers: &[String],
        csv: bool,
        cancellation: &Cancellation,
    ) -> Result<Self, WriteError> {
        let created = (!csv).then(|| XlsxWriter::create(&to, name, headers, cancellation.clone()));
        let workbook = unless_unfit(created.transpose())?.flatten();
        let mut csv = BufWriter::new(tempfile::tempfile_in(&to.folder)?);
        let mut scratch = String::new();
        csv.write_all(text::BOM)?;
        let cells = headers.iter().map(|header| if header.is_empty() { Cell::Empty } else { Cell::Text(header) });
        text::csv_row(&mut csv, cells, b',', true, &mut scratch)?;
        Ok(Self { file: to.file, workbook, csv, scratch })
    }

    fn write(&mut self, row: &[Entry<'_>]) -> Result<(), WriteError> {
        // An import takes one `'` from such a text, so it gets one more.
        let escape = |entry: &Entry<'_>| match entry.cell {
            Cell::Text(text) if looks_defused(text) => Some(format!("'{text}")),
            _ => None,
        };
        let escaped: Vec<Option<String>> = row.iter().map(escape).collect();
        let cells =
            || row.iter().zip(&escaped).map(|(entry, escaped)| escaped.as_deref().map_or(entry.cell, Cell::Text));
        let in_csv = cells().zip(row).map(|(cell, entry)| entry.number_text.as_deref().map_or(cell, Cell::Decimal));
        text::csv_row(&mut self.csv, in_csv, b',', true, &mut self.scratch)?;
        if let Some(workbook) = &mut self.workbook {
            workbook.next_row()?;
            let written =
                cells().enumerate().try_for_each(|(column, cell)| workbook.cell(column, cell, row[column].bad));
            if unless_unfit(written)?.is_none() {
                self.workbook = None;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<FileFormat, WriteError> {
        if let Some(workbook) = self.workbook {
            return workbook.finish().map(|()| FileFormat::Xlsx);
        }
        let mut csv = self.csv.into_inner().map_err(|error| error.into_error())?;
        csv.rewind()?;
        io::copy(&mut csv, &mut self.file)?;
        Ok(FileFormat::Csv)
    }
}

/// `None` if it failed because a workbook cannot hold something.
fn unless_unfit<T>(result: Result<T, WriteError>) -> Result<Option<T>, WriteError> {
    match result {
        Err(error @ WriteError::Io(_)) => Err(error),
        other => Ok(other.ok()),
    }
}

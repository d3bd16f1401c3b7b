//! The result of an import: the input's rows with their verdicts, in a file that imports as it is once it is fixed.

mod files;
mod meaning;
mod words;

use std::collections::HashMap;
use std::path::Path;

use waybill_api::{Detail, Language, Report, Result, Source};

use self::files::{Entry, Files};
use self::meaning::Meanings;
pub use self::words::is_added_header;
use super::background::{Background, Feed};
use super::xlsx::SHEET_ROWS;
use super::{Destination, FileFormat, WriteError};
use crate::read::{Cell, ReadError, Row, RowFault, Sheet};
use crate::values::ColumnReader;

/// Counts verdicts and their problems alike, since a row may have a problem in every column.
const PARCEL_SIZE: usize = 1_000;
/// A reason is for reading, and must not be what makes a row too long for a workbook.
const MAX_REASON_CHARS: usize = 8_000;

/// The input of an import, as its precheck read it.
pub struct ResultInput {
    /// Opens the file at this path again. It runs on a blocking thread, and at most twice.
    #[expect(clippy::type_complexity)]
    pub open: Box<dyn Fn(&Path) -> Result<Sheet, ReadError> + Send>,
    /// The index among the headers of each column that a problem's `field` may name.
    pub positions: HashMap<String, usize>,
    /// A new reader for each imported column, with its index among the headers. With them, a value that only the
    /// whole file gave a meaning, such as `1.234` or `03/04/2024`, keeps that meaning among the failed rows alone.
    pub readers: Vec<(usize, ColumnReader)>,
}

/// Writes the report's rows under their original headers, followed by the row's number and its verdict.
///
/// It is a workbook with the bad cells marked, or CSV if that is asked for or if xlsx cannot hold the rows.
pub async fn result_workbook(source: &Source, report: &mut Report, input: ResultInput) -> Result<()> {
    let stem = source.name().trim_end_matches(".gz");
    let stem = stem.rsplit_once('.').map_or(stem, |(stem, _)| stem);
    let stem = stem.trim_end_matches("-errors").trim_end_matches("-result");
    let stem = format!("{stem}-{}", if report.all_items() { "result" } else { "errors" });
    let name = |format: FileFormat| format!("{stem}.{}", format.extension());

    let csv = report.wants_csv() || report.count() > u64::from(SHEET_ROWS);
    let layout = Layout { language: source.language(), status: report.all_items(), csv };
    let from = source.file().await?.to_owned();
    let to = Destination::create(&report.create_file(name(FileFormat::Xlsx))).map_err(WriteError::abort)?;
    // The input's path is valid only while a clone of the source lives.
    let keep = source.clone();
    let writer = Background::start(move |feed| {
        let _keep = keep;
        merge(feed, &from, to, input, layout)
    });
    let (mut parcel, mut size) = (Vec::new(), 0);
    while let Some(verdict) = report.next().await? {
        size += 1 + verdict.problems.len();
        parcel.push(verdict);
        if size >= PARCEL_SIZE {
            size = 0;
            if !writer.send(std::mem::take(&mut parcel)).await {
                break;
            }
        }
    }
    writer.send(parcel).await;
    report.create_file(name(writer.finish().await?));
    Ok(())
}

#[derive(Clone, Copy)]
struct Layout {
    language: Language,
    /// Whether there is a column for the status, as not every row has failed.
    status: bool,
    csv: bool,
}

fn merge(
    mut feed: Feed<Vec<Detail>>,
    from: &Path,
    to: Destination,
    input: ResultInput,
    layout: Layout,
) -> Result<FileFormat> {
    let ResultInput { open, positions, readers } = input;
    let open = || open(from).map_err(ReadError::abort);
    let mut sheet = open()?;
    let width = sheet.headers().len();
    let kept: Vec<usize> = (0..width).filter(|column| !is_added_header(&sheet.headers()[*column])).collect();
    let mut headers: Vec<String> = kept.iter().map(|column| sheet.headers()[*column].clone()).collect();
    headers.extend(words::added_headers(layout.language, layout.status));
    let name = sheet.settled().sheet.clone().unwrap_or_default();
    let mut files = Files::create(to, &name, &headers, layout.csv, &feed.stop).map_err(WriteError::abort)?;
    let mut meanings = Meanings::new(readers, sheet.headers().iter().any(|header| is_added_header(header)));

    let (mut row, mut more) = (Row::default(), true);
    while let Some(verdicts) = feed.next()? {
        for verdict in verdicts {
            let number = verdict.item_no.unsigned_abs();
            while more && row.number() < number {
                feed.stop.check()?;
                more = sheet.read(&mut row).map_err(ReadError::abort)?;
            }
            if !more || row.number() != number {
                return Err(waybill_api::Error::abort(format!("the input has no row {number} to report on")));
            }
            let respelt = meanings.respell(&row, &open, &feed.stop)?;
            let fields = verdict.problems.iter().filter_map(|problem| positions.get(problem.field.as_ref()?));
            let mut bad: Vec<usize> = fields.copied().collect();
            if let Some(RowFault::Unheaded(column)) = row.fault() {
                bad.push(*column);
            }
            bad.sort_unstable();
            let original = |column: usize| {
                let cell = meanings.cell(&row, column, &respelt);
                Entry { cell, bad: bad.binary_search(&column).is_ok(), number_text: meanings.as_text(column, cell) }
            };

            let reason: String = verdict.message.iter().flat_map(|text| text.chars()).take(MAX_REASON_CHARS).collect();
            let added = [
                Some(Cell::Number { value: number as f64, computed: false }),
                layout.status.then(|| Cell::Text(words::status(&verdict, layout.language))),
                Some(if reason.is_empty() { Cell::Empty } else { Cell::Text(&reason) }),
            ];
            // Values beyond the last header stay under none.
            let cells: Vec<_> = (kept.iter().copied().map(original))
                .chain(added.into_iter().flatten().map(|cell| Entry { cell, bad: false, number_text: None }))
                .chain((width..row.cells().len()).map(original))
                .collect();
            files.write(&cells).map_err(WriteError::abort)?;
        }
    }
    files.finish().map_err(WriteError::abort)
}

//! A file as its owner is shown it: how it is read, and the cells of some rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde::Serialize;
use tokio::task::spawn_blocking;
use utoipa::ToSchema;
use waybill_api::{Error, Kind, Notice, Params, Result, Source, engine};
use waybill_sheets::Hint;
use waybill_sheets::problem::{Field, MASK, shorten};
use waybill_sheets::read::{Input, ReadError, letters};
use waybill_sheets::rows::{Grid, Heading, Presence, RowReader};

use crate::{CancelOnDrop, Columns, Destination, Parser, boundary};

/// The data of the error by which [`cells`] refuses too many rows.
pub const TOO_LARGE: &str = "too large";
/// The rows of a [`Sample`].
const SAMPLE_ROWS: usize = 5;
/// The rows in which a header's sample values are looked for.
const SEARCHED_ROWS: usize = 50;
const SAMPLE_VALUES: usize = 3;
const MOST_BYTES: usize = 32 << 20;

/// Nothing here writes, and every value is masked if it is sensitive.
pub trait FileView: Send + Sync {
    /// A file that cannot be read is no error here: the outline says why.
    fn outline<'a>(&'a self, source: &'a Source) -> BoxFuture<'a, Result<Outline>>;

    /// The rows with these numbers, which ascend.
    fn cells<'a>(&'a self, source: &'a Source, rows: Vec<i64>) -> BoxFuture<'a, Result<Cells>>;
}

/// Lets the owners of the kind's tasks see and fix their files.
pub fn offer(mut kind: Kind, view: impl FileView + 'static) -> Kind {
    engine::traits_mut(&mut kind).extensions.insert::<Arc<dyn FileView>>(Arc::new(view));
    kind
}

pub fn of(kind: &Kind) -> Option<&dyn FileView> {
    engine::traits(kind).extensions.get::<Arc<dyn FileView>>().map(|view| &**view)
}

pub async fn outline(source: &Source, destination: Arc<impl Destination>) -> Result<Outline> {
    let columns = destination.columns();
    let input = crate::input(source, columns.read.clone(), columns.limits).await?;
    let _cancel = CancelOnDrop(input.cancellation.clone());
    let read = move || {
        let mut outline = Outline { columns: columns.shown(), ..Outline::default() };
        let reader =
            columns.fill(&mut outline, input).and_then(|it| RowReader::open(it, columns.schema, &columns.values));
        (outline, reader.map_err(Error::from).and_then(|reader| sample(destination.parser(reader)?)))
    };
    let (outline, sampled) = spawn_blocking(read).await?;
    match boundary(async { sampled }).await {
        Ok(sample) => Ok(Outline { sample, ..outline }),
        Err(error) => match engine::notice(&error) {
            Some(notice) => Ok(Outline { error: Some(notice.notice(source.language())), ..outline }),
            None => Err(error),
        },
    }
}

fn sample(mut parser: impl Parser) -> Result<Sample> {
    let mut rows = Vec::new();
    while rows.len() < SAMPLE_ROWS && parser.reader().advance()? {
        if parser.reader().row().fault().is_none() {
            rows.push(SampleRow { item_no: parser.reader().row().number().cast_signed(), values: parser.sample()? });
        }
    }
    parser.reader().check_settled()?;
    Ok(Sample { columns: parser.sampled_columns(), rows })
}

pub async fn cells(source: &Source, columns: Columns, numbers: Vec<i64>) -> Result<Cells> {
    let input = crate::input(source, columns.read.clone(), columns.limits).await?;
    let _cancel = CancelOnDrop(input.cancellation.clone());
    let read = move || {
        let (mut grid, mut cells, mut bytes) = (Grid::open(input, &columns.schema)?, Cells::default(), 0);
        for number in numbers {
            if grid.seek(number.unsigned_abs())? {
                let row = grid.cells();
                bytes += row.iter().map(|cell| size_of::<String>() + cell.len()).sum::<usize>();
                if bytes > MOST_BYTES && !cells.rows.is_empty() {
                    return Err(Error::reject(message!(cells_too_large)).data(TOO_LARGE.into()));
                }
                cells.rows.insert(number, row);
            }
        }
        Ok(Cells { headers: columns.headers(&grid), columns: columns.shown(), ..cells })
    };
    spawn_blocking(read).await?
}

/// A value of a [`Sample`], masked or shortened.
pub fn shown(field: &Field, value: Stored) -> Stored {
    let show = |text: String| if field.sensitive && !text.is_empty() { MASK.to_owned() } else { shorten(&text) };
    match value {
        Stored::Value(text) => Stored::Value(show(text)),
        Stored::Failed(text) => Stored::Failed(show(text)),
        other => other,
    }
}

impl Columns {
    /// Fills in all that can be told before the file is refused. Returns it with its options settled.
    fn fill(&self, outline: &mut Outline, mut input: Input) -> Result<Input, ReadError> {
        outline.reading = input.options.params();
        outline.sheets = input.sheet_names()?.unwrap_or_default();
        let mut grid = match Grid::open(input.clone(), &self.schema) {
            // No header fits, or the sheet is not there. The first one is shown, so that it can be mapped.
            Err(error) if matches!(error.hint(), Some(Hint::Sheet { .. })) && !outline.sheets.is_empty() => {
                input.options.sheet = outline.sheets.first().cloned();
                Grid::open(input, &self.schema)?
            }
            grid => grid?,
        };
        (outline.reading, outline.header_set) = (grid.input().options.params(), Some(grid.header_set()));
        let mut samples: Vec<Vec<String>> = Vec::new();
        let searched = (0..SEARCHED_ROWS).try_for_each(|_| {
            let cells = if grid.advance()? { grid.cells() } else { Vec::new() };
            samples.resize(samples.len().max(cells.len()), Vec::new());
            for (values, cell) in samples.iter_mut().zip(cells.iter().map(|cell| shorten(cell))) {
                if values.len() < SAMPLE_VALUES && !cell.is_empty() && !values.contains(&cell) {
                    values.push(cell);
                }
            }
            Ok::<_, ReadError>(())
        });
        outline.headers = self.headers(&grid);
        outline.headers.iter_mut().zip(samples).for_each(|(header, samples)| header.samples = samples);
        searched?;
        grid.refusal.take().map_or_else(|| Ok(grid.input().clone()), Err)
    }

    fn headers(&self, grid: &Grid) -> Vec<Header> {
        let name = |column: usize| self.schema.columns[column].name.clone();
        let header = |(place, heading): (usize, &Heading)| {
            let takes_it = |column: &usize| {
                let is_source = |source: &usize| match self.schema.columns[*source].presence {
                    Presence::SameAs(other) => heading.column == Some(other),
                    _ => heading.column == Some(*source),
                };
                self.sources[*column].iter().any(is_source)
            };
            Header {
                header: heading.name.clone(),
                text: heading.header.clone(),
                letter: letters(place),
                column: heading.column.map(name),
                samples: Vec::new(),
                fields: (0..self.sources.len()).filter(takes_it).chain(heading.column).map(name).collect(),
            }
        };
        grid.headings.iter().enumerate().map(header).collect()
    }

    fn shown(&self) -> Vec<Column> {
        let read = self
            .schema
            .columns
            .iter()
            .enumerate()
            .filter(|(_, it)| it.presence.is_read() || it.presence == Presence::Rest);
        read.map(|(place, column)| Column {
            name: column.name.clone(),
            required: column.presence.is_needed() || column.presence == Presence::RequiredIfNew,
            sensitive: column.sensitive,
            choices: self.choices.get(place).filter(|_| !column.sensitive).cloned().unwrap_or_default(),
        })
        .collect()
    }
}

/// How a file is read.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Outline {
    /// The reading options, with the sheet, separator and header row that were found.
    #[schema(value_type = Object)]
    pub reading: Params,
    /// The sheets that have data, if the file is a workbook.
    pub sheets: Vec<String>,
    /// The file's columns, from the first on.
    pub headers: Vec<Header>,
    /// The columns that a header can fill.
    pub columns: Vec<Column>,
    /// The first rows, as they would be stored.
    pub sample: Sample,
    /// Why the file cannot be read this way.
    pub error: Option<Notice>,
    /// A digest that files share if one mapping fits them all.
    #[serde(skip)]
    pub header_set: Option<String>,
}

/// A column of a file.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Header {
    /// What names it in a mapping or an edit: its text, or its letter if that is empty or repeated.
    pub header: String,
    /// Its header as the file has it.
    pub text: String,
    /// Its name in a spreadsheet, such as `C`.
    pub letter: String,
    /// The column that it fills. With none it is left out.
    pub column: Option<String>,
    /// Its first values. Only an outline has them.
    pub samples: Vec<String>,
    /// The fields whose problems are its own.
    #[serde(skip)]
    pub fields: Vec<String>,
}

/// A column that a file can fill.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// Whether a file must have it.
    pub required: bool,
    /// Whether its values are masked.
    pub sensitive: bool,
    /// The values that it allows, if they are listed.
    pub choices: Vec<String>,
}

/// Rows as they would be stored. A lookup shows the name that it searches for.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Sample {
    /// The columns that get values from the file, or a default from the template.
    pub columns: Vec<String>,
    /// The rows.
    pub rows: Vec<SampleRow>,
}

/// A row as it would be stored.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SampleRow {
    /// Its number.
    pub item_no: i64,
    /// One for each column.
    pub values: Vec<Stored>,
}

/// What a cell comes to.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(tag = "is", content = "text", rename_all = "snake_case")]
pub enum Stored {
    /// This value.
    Value(String),
    /// NULL.
    Empty,
    /// The column's default.
    Default,
    /// Whatever the stored row has.
    Kept,
    /// This text of the file gives no value.
    Failed(String),
}

#[derive(Debug, Default)]
pub struct Cells {
    pub headers: Vec<Header>,
    pub columns: Vec<Column>,
    /// Those of the rows that the file has, with their cells from the first header on.
    pub rows: BTreeMap<i64, Vec<String>>,
}

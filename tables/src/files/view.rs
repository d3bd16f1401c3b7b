//! A file as its owner is shown it: how it is read, and the cells of some rows.

use tokio::task::spawn_blocking;
use waybill_api::engine::view::{Cells, Column, Header, Outline, ReadingOption, Sample, Stored, TOO_LARGE};
use waybill_api::{Error, Result, Source, engine};
use waybill_sheets::problem::{Field, MASK, shorten};
use waybill_sheets::read::{Input, ReadError, letters};
use waybill_sheets::rows::{Grid, Heading, Presence, Schema};
use waybill_sheets::{Hint, ReadOptions};

use super::{CancelOnDrop, boundary};

/// The rows of a [`Sample`].
pub const SAMPLE_ROWS: usize = 5;
/// The rows in which a header's sample values are looked for.
const SEARCHED_ROWS: usize = 50;
const SAMPLE_VALUES: usize = 3;
const MOST_BYTES: usize = 32 << 20;

/// The columns that a file is read into.
pub struct Destination {
    pub schema: Schema,
    /// For each column of the schema, the values that it allows.
    pub choices: Vec<Vec<String>>,
    /// For each column of the schema, those that give its value. There may be fewer than columns.
    pub sources: Vec<Vec<usize>>,
}

pub fn options(is_option: impl Fn(&String) -> bool) -> Vec<ReadingOption> {
    let option = |name: String| ReadingOption { places_cells: ReadOptions::PLACING.contains(&&*name), name };
    ReadOptions::names().into_iter().filter(is_option).map(option).collect()
}

/// `sample` reads the first rows of a file whose headers fit. It blocks.
pub async fn outline(
    source: &Source,
    input: Input,
    destination: Destination,
    sample: impl FnOnce(Input) -> Result<Sample> + Send + 'static,
) -> Result<Outline> {
    let _cancel = CancelOnDrop(input.cancellation.clone());
    let read = move || {
        let mut outline = Outline { columns: destination.columns(), ..Outline::default() };
        let sampled = destination.fill(&mut outline, input).map_err(Error::from).and_then(sample);
        (outline, sampled)
    };
    let (outline, sampled) = spawn_blocking(read).await?;
    match boundary(async { sampled }).await {
        Ok(sample) => Ok(Outline { sample, ..outline }),
        Err(error) => match engine::notice(&error) {
            Some(notice) => Ok(Outline { error: Some(notice.get(source.options().language).clone()), ..outline }),
            None => Err(error),
        },
    }
}

pub async fn cells(input: Input, destination: Destination, numbers: Vec<i64>) -> Result<Cells> {
    let _cancel = CancelOnDrop(input.cancellation.clone());
    let read = move || {
        let (mut grid, mut cells, mut bytes) = (Grid::open(input, &destination.schema)?, Cells::default(), 0);
        for number in numbers {
            if grid.seek(number.unsigned_abs())? {
                let row = grid.cells();
                bytes += row.iter().map(|cell| size_of::<String>() + cell.len()).sum::<usize>();
                if bytes > MOST_BYTES && !cells.rows.is_empty() {
                    return Err(Error::reject("these rows have over 32 MiB in their cells; ask for fewer")
                        .data(TOO_LARGE.into()));
                }
                cells.rows.insert(number, row);
            }
        }
        Ok(Cells { headers: destination.headers(&grid), columns: destination.columns(), ..cells })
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

impl Destination {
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
            let takes_it = |column: &usize| heading.column.is_some_and(|own| self.sources[*column].contains(&own));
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

    fn columns(&self) -> Vec<Column> {
        let read = self.schema.columns.iter().enumerate().filter(|(_, column)| column.presence.is_read());
        read.map(|(place, column)| Column {
            name: column.name.clone(),
            required: column.presence.is_needed() || column.presence == Presence::RequiredIfNew,
            sensitive: column.sensitive,
            choices: self.choices.get(place).filter(|_| !column.sensitive).cloned().unwrap_or_default(),
        })
        .collect()
    }
}

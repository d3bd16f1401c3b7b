//! The file of a Rust import as its owner is shown it.

use futures::future::BoxFuture;
use waybill_api::engine::view::{Cells, Outline, Sample, SampleRow, Stored};
use waybill_api::{Result, Source};
use waybill_sheets::read::ReadError;
use waybill_sheets::rows::{RowReader, Value};
use waybill_tables::files::view::{self, Destination, SAMPLE_ROWS};
use waybill_tables::files::{self, boundary};

use super::settings::Settings;
use super::shape::LOCAL;

pub(super) fn outline(source: &Source, settings: Result<Settings>) -> BoxFuture<'_, Result<Outline>> {
    boundary(async move {
        let settings = settings?;
        let (schema, values) = (settings.schema(), settings.values(source));
        let sample = move |input| Ok(sample(schema.columns.len(), RowReader::open(input, schema, &values)?)?);
        view::outline(source, settings.input(source).await?, destination(source, &settings), sample).await
    })
}

pub(super) fn cells(source: &Source, settings: Result<Settings>, rows: Vec<i64>) -> BoxFuture<'_, Result<Cells>> {
    boundary(async move {
        let settings = settings?;
        view::cells(settings.input(source).await?, destination(source, &settings), rows).await
    })
}

fn destination(source: &Source, settings: &Settings) -> Destination {
    let columns = settings.members.blank_columns();
    let choices = columns.iter().map(|column| column.offered(files::language(source))).collect();
    Destination { schema: settings.schema(), choices, sources: Vec::new() }
}

fn sample(width: usize, mut reader: RowReader) -> Result<Sample, ReadError> {
    let columns: Vec<usize> = (0..width).filter(|column| reader.place(*column).is_some()).collect();
    let mut rows = Vec::new();
    while rows.len() < SAMPLE_ROWS && reader.advance()? {
        if reader.row().fault().is_none() {
            let values = columns.iter().map(|column| value(&mut reader, *column)).collect::<Result<_, _>>()?;
            rows.push(SampleRow { item_no: reader.row().number().cast_signed(), values });
        }
    }
    reader.check_settled()?;
    Ok(Sample { columns: columns.iter().map(|column| reader.field(*column).name.clone()).collect(), rows })
}

fn value(reader: &mut RowReader, column: usize) -> Result<Stored, ReadError> {
    let mut text = String::new();
    let value = match reader.read(column, &mut text)? {
        Value::Text => Stored::Value(text.strip_suffix(&format!(" {LOCAL}")).unwrap_or(&text).into()),
        Value::Empty => Stored::Empty,
        Value::Fault(_) => Stored::Failed(reader.cell(column).to_string()),
    };
    Ok(view::shown(reader.field(column), value))
}

//! Reads a case's file, and holds what comes out against its table.

use super::Case;
use super::table::{Record, UNKNOWN, Value};
use crate::infer::{infer, snake_case};
use crate::read::{Input, ReadError};
use crate::rows::{self, ColumnSpec, Presence, RowReader, Schema};
use crate::values::ColumnType;

#[derive(Debug)]
pub struct Misreading {
    /// A smaller case shows the same fault only if this is the same.
    pub about: String,
    pub detail: String,
}

/// The values of the rows that pass, and the reasons of those that fail.
#[derive(Debug, Default)]
struct Loaded {
    rows: Vec<Vec<String>>,
    failures: Vec<String>,
}

/// A column that is read, with its place in the table.
struct Target {
    name: String,
    header: Option<String>,
    column_type: ColumnType,
    place: usize,
}

/// Gives the [events](super::EVENTS) that occurred.
pub fn judge(case: &Case) -> Result<Vec<&'static str>, Misreading> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &case.file.bytes).unwrap();
    let options = serde_json::from_value(case.file.options.clone()).unwrap();
    let mut input = Input::new(file.path().into(), case.file.name.clone(), options, Default::default());
    let own = case.table.columns.iter().enumerate().map(|(place, (header, kind))| Target {
        name: snake_case(header),
        header: None,
        column_type: kind.column_type(),
        place,
    });
    let own: Vec<Target> = own.collect();
    let mut events = vec![compare(case, &own, load(&input, &own), false)?];
    let inferred = match infer(input.clone()) {
        Ok(inferred) => inferred,
        Err(error) => return compare(case, &[], Err(error), true).map(|_| events),
    };
    let found = inferred.columns.iter().map(|column| {
        let place = own.iter().position(|target| target.name == column.name)?;
        let (name, header) = (column.name.clone(), column.header.clone());
        Some(Target { name, header, column_type: column.column_type.read_as(), place })
    });
    let Some(found) = found.collect::<Option<Vec<Target>>>() else {
        let names: Vec<&String> = inferred.columns.iter().map(|column| &column.name).collect();
        return Err(Misreading { about: "--create takes another header".into(), detail: format!("{names:?}") });
    };
    events.extend(
        found.iter().any(|it| !matches!(it.column_type, ColumnType::Text { .. })).then_some("typed by --create"),
    );
    input.options = inferred.options;
    compare(case, &found, load(&input, &found), true).map(|_| events)
}

/// A question ends it as a refusal does.
fn load(input: &Input, targets: &[Target]) -> Result<Loaded, ReadError> {
    let spec = |target: &Target| ColumnSpec {
        name: target.name.clone(),
        aliases: Vec::new(),
        comment: target.header.clone(),
        column_type: target.column_type.clone(),
        presence: Presence::Optional,
        has_default: false,
        is_identifier: false,
        sensitive: false,
        keeps_scale: false,
    };
    let schema = Schema { name: "t".into(), is_limited: false, columns: targets.iter().map(spec).collect() };
    let (mut reader, mut loaded) =
        (RowReader::open(input.clone(), schema, &input.options.values())?, Loaded::default());
    while reader.advance()? {
        let (mut values, mut fault) =
            (vec![String::new(); targets.len()], reader.row().fault().map(|fault| fault.code()));
        for (column, value) in values.iter_mut().enumerate() {
            if fault.is_none()
                && let rows::Value::Fault(own) = reader.read(column, value)?
            {
                fault = Some(own.code());
            }
        }
        match fault {
            Some(code) => loaded.failures.push(format!("row {}: {code}", reader.row().number())),
            None => loaded.rows.push(values),
        }
    }
    reader
        .finish()
        .into_iter()
        .find(|notice| notice.prompt.is_some())
        .map_or(Ok(loaded), |it| Err(ReadError::asked(it)))
}

fn compare(
    case: &Case,
    targets: &[Target],
    loaded: Result<Loaded, ReadError>,
    creates: bool,
) -> Result<&'static str, Misreading> {
    let misreading = |about: &str, detail: String| Misreading {
        about: format!("{}{about}", if creates { "with --create, " } else { "" }),
        detail,
    };
    let Loaded { rows, failures } = match loaded {
        Ok(loaded) => loaded,
        Err(ReadError::Refused(_)) if case.table.is_unclear || (creates && !case.table.has_typed_column()) => {
            return Ok("asked");
        }
        Err(error) => return Err(misreading("a sound file is not read", error.to_string())),
    };
    // A new column of text keeps a cell as it was typed.
    let is_right = |record: &Record, target: &Target, got: &String| {
        let (value, cell) = (&record.values[target.place], &record.cells[target.place]);
        let is_text = creates && matches!(target.column_type, ColumnType::Text { .. });
        let is_kept = (cell == value || *cell == Value::Text(UNKNOWN.into())) && *got == case.locale.spell(cell);
        // So does one of whole numbers, where truths were typed as 0 and 1.
        *got == value.canonical() || (is_kept && (is_text || (creates && matches!(value, Value::Flag(_)))))
    };
    let is_row = |record: &Record, row: &[String]| {
        let is_read =
            |(place, value): (usize, &Value)| *value == Value::Empty || targets.iter().any(|it| it.place == place);
        targets.iter().zip(row).all(|(target, got)| is_right(record, target, got))
            && record.values.iter().enumerate().all(is_read)
    };
    let records = &case.table.records;
    if let Some(row) = rows.iter().find(|row| !records.iter().any(|record| is_row(record, row))) {
        Err(misreading("a row is stored that is no record", format!("{row:?}")))
    } else if rows.len() + failures.len() < records.len() || !agree(records, &rows, &is_row) {
        Err(misreading(
            "a sound record is not stored",
            format!("{} of {} are, and these fail: {failures:?}", rows.len(), records.len()),
        ))
    } else {
        Ok(if rows.len() == records.len() { "read whole" } else { "rows failed" })
    }
}

/// Whether the rows are the records in their order, but for some that may fail.
fn agree(records: &[Record], rows: &[Vec<String>], is_row: &dyn Fn(&Record, &[String]) -> bool) -> bool {
    // How many of the rows the records so far may stand for.
    let mut counts = vec![0];
    for record in records {
        let taken = counts
            .iter()
            .filter(|count| rows.get(**count).is_some_and(|row| is_row(record, row)))
            .map(|count| count + 1);
        counts = taken.chain(counts.iter().copied().filter(|_| record.may_fail)).collect();
        counts.sort_unstable();
        counts.dedup();
    }
    counts.contains(&rows.len())
}

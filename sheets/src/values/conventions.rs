//! What is settled for a whole column: which of day and month comes first, and which mark is the decimal one.

use super::evidence::{Evidence, Witnesses};
use super::{ColumnReader, DateOrder, DecimalMark};
use crate::Hint;
use crate::problem::{Field, shorten};
use crate::read::ReadError;

const MARKS: &str = "--decimal point or --decimal comma";

/// What becomes of `1.234` in a column that proves no decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LonePoint {
    /// The point stands before decimals.
    Decimal,
    /// The same, with a warning.
    Doubted,
    /// The owner must say.
    Asked,
}

/// Ends the survey of a file: after it no reader answers `Unsettled`. Returns the warnings.
pub fn settle<'a>(
    columns: impl IntoIterator<Item = (&'a Field, &'a mut ColumnReader)>,
    lone_point: LonePoint,
) -> Result<Vec<String>, ReadError> {
    let mut warnings = Vec::new();
    let mut columns: Vec<_> = columns.into_iter().collect();
    let file = FileMarks {
        point: columns.iter().any(|(_, reader)| reader.evidence.point.any()),
        comma: columns.iter().any(|(_, reader)| reader.evidence.comma.any()),
    };
    for (field, reader) in &mut columns {
        if reader.date_order.is_none() {
            reader.date_order = Some(date_order(field, &reader.evidence)?);
        }
        if reader.decimal.is_none() {
            reader.decimal = Some(decimal_mark(field, reader, file)?);
            let seen = &reader.evidence;
            let is_unproven = !file.point && !seen.comma.any() && reader.decimal == Some(DecimalMark::Point);
            if lone_point != LonePoint::Decimal && seen.lone_point.any() && is_unproven {
                let doubt = ambiguity(field, "decimal", &either_mark(field, &seen.lone_point), MARKS);
                match lone_point {
                    LonePoint::Asked => return Err(doubt),
                    _ => warnings.push(format!("{doubt}; it was read as a decimal point")),
                }
            }
        }
    }
    Ok(warnings)
}

/// The decimal marks that some value of the file proves.
#[derive(Clone, Copy)]
struct FileMarks {
    point: bool,
    comma: bool,
}

fn date_order(field: &Field, seen: &Evidence) -> Result<DateOrder, ReadError> {
    let cause = match (seen.day_first.any(), seen.month_first.any()) {
        (true, true) => {
            format!("{} has the day first, but {} the month", seen.day_first.cite(field), seen.month_first.cite(field))
        }
        (false, false) if seen.either_order.any() => {
            format!("{} may have the day or the month first", seen.either_order.cite(field))
        }
        (false, true) => return Ok(DateOrder::Mdy),
        (_, false) => return Ok(DateOrder::Dmy),
    };
    Err(ambiguity(field, "date_order", &cause, "--date-order dmy or --date-order mdy"))
}

fn decimal_mark(field: &Field, reader: &ColumnReader, file: FileMarks) -> Result<DecimalMark, ReadError> {
    let seen = &reader.evidence;
    let doubtful = if seen.lone_comma.any() { &seen.lone_comma } else { &seen.lone_point };
    let whole = reader.column_type().scale() == Some(0);
    // `1,000` may be a quantity of one with three decimals, but `1,250` cannot be in a column of whole numbers.
    let commas_group = !seen.lone_point.any() && (file.point || (whole && seen.lone_comma_splits));
    let cause = match (seen.point.any(), seen.comma.any()) {
        (true, true) if doubtful.any() => format!(
            "{} has a decimal point and {} a decimal comma, so {} has two meanings",
            seen.point.cite(field),
            seen.comma.cite(field),
            doubtful.cite(field)
        ),
        // No value has two meanings here, so those of the rarer spelling fail alone.
        (_, true) if seen.comma.count > seen.point.count => return Ok(DecimalMark::Comma),
        (false, false) if whole && file.comma && !file.point && !seen.lone_comma.any() => {
            return Ok(DecimalMark::Comma);
        }
        (false, false) if doubtful.any() && (file.comma || (seen.lone_comma.any() && !commas_group)) => {
            either_mark(field, doubtful)
        }
        (false, false) if seen.padded_point.any() && !file.point => either_mark(field, &seen.padded_point),
        _ => return Ok(DecimalMark::Point),
    };
    Err(ambiguity(field, "decimal", &cause, MARKS))
}

fn either_mark(field: &Field, cells: &Witnesses) -> String {
    format!("the mark of {} may stand before decimals or group thousands", cells.cite(field))
}

fn ambiguity(field: &Field, option: &'static str, cause: &str, choices: &str) -> ReadError {
    let message = format!("column {}: {cause}; say how to read it with {choices}", shorten(&field.label));
    ReadError::Unfit { message, hint: Hint::Option { code: option, column: Some(field.name.clone()) } }
}

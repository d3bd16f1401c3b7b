//! What is settled for a whole column: which of day and month comes first, and which mark is the decimal one.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::json;
use waybill_api::engine::Repertoire;

use super::ColumnReader;
use crate::problem::{Field, shorten};

/// How `03/04/2024` is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// 3 April.
    Dmy,
    /// 4 March.
    Mdy,
}

impl FromStr for DateOrder {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word {
            "dmy" => Ok(Self::Dmy),
            "mdy" => Ok(Self::Mdy),
            _ => Err(format!("the date order must be `dmy` or `mdy`, not {word:?}")),
        }
    }
}

/// Which mark stands before the decimals. The other one groups thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl FromStr for DecimalMark {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word {
            "point" => Ok(Self::Point),
            "comma" => Ok(Self::Comma),
            _ => Err(format!("the decimal mark must be `point` or `comma`, not {word:?}")),
        }
    }
}

/// What a task says about its values. A convention left unset is settled by each column's values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ValueOptions {
    /// Day or month first.
    pub date_order: Option<DateOrder>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// The zone of a `timestamptz` with no offset, from [`time_zone`](super::time_zone). Unset, it is UTC.
    pub time_zone: Option<String>,
    /// The characters that the database can store. It is not saved, since cells are read only in the precheck.
    #[serde(skip)]
    pub repertoire: Repertoire,
}

/// A column that can be read in two ways. Pass it on with `map_err(Ambiguity::abort)`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Ambiguity {
    option: &'static str,
    column: String,
    message: String,
}

impl Ambiguity {
    /// The error that fails the task, with the option that a client should ask for.
    pub fn abort(self) -> waybill_api::Error {
        waybill_api::Error::abort(self.message).data(json!({ "code": self.option, "column": self.column }))
    }
}

/// The cells of one sort that a survey has met.
#[derive(Clone, Debug, Default)]
pub(super) struct Witnesses {
    count: u64,
    first: Option<(u64, String)>,
}

impl Witnesses {
    pub(super) fn add(&mut self, row: u64, text: &str) {
        self.count += 1;
        self.first.get_or_insert_with(|| (row, text.to_owned()));
    }

    fn any(&self) -> bool {
        self.count > 0
    }

    fn cite(&self, field: &Field) -> String {
        self.first.as_ref().map(|(row, text)| format!("{} in row {row}", field.show(text))).unwrap_or_default()
    }
}

/// What a column's values say about its conventions.
#[derive(Clone, Debug, Default)]
pub(super) struct Evidence {
    pub day_first: Witnesses,
    pub month_first: Witnesses,
    pub either_order: Witnesses,
    pub point: Witnesses,
    pub comma: Witnesses,
    /// Such as `1.234`.
    pub lone_point: Witnesses,
    /// Such as `1,234`.
    pub lone_comma: Witnesses,
    /// Whether some lone comma has other digits than `000` after it.
    pub lone_comma_splits: bool,
    /// Such as `1.000` or `1.250` in a column that keeps under three decimals, and would hold either meaning. Between
    /// semicolons, every lone point.
    pub padded_point: Witnesses,
}

/// Ends the survey of a file: after it no reader answers `Unsettled`.
pub fn settle<'a>(columns: impl IntoIterator<Item = (&'a Field, &'a mut ColumnReader)>) -> Result<(), Ambiguity> {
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
        }
    }
    Ok(())
}

/// The decimal marks that some value of the file proves.
#[derive(Clone, Copy)]
struct FileMarks {
    point: bool,
    comma: bool,
}

fn date_order(field: &Field, seen: &Evidence) -> Result<DateOrder, Ambiguity> {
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

fn decimal_mark(field: &Field, reader: &ColumnReader, file: FileMarks) -> Result<DecimalMark, Ambiguity> {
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
            format!("the mark of {} may stand before decimals or group thousands", doubtful.cite(field))
        }
        (false, false) if seen.padded_point.any() && !file.point => {
            format!("the mark of {} may stand before decimals or group thousands", seen.padded_point.cite(field))
        }
        _ => return Ok(DecimalMark::Point),
    };
    Err(ambiguity(field, "decimal", &cause, "--decimal point or --decimal comma"))
}

fn ambiguity(field: &Field, option: &'static str, cause: &str, choices: &str) -> Ambiguity {
    let message = format!("column {}: {cause}; say how to read it with {choices}", shorten(&field.label));
    Ambiguity { option, column: field.name.clone(), message }
}

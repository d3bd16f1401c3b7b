//! What is settled for a whole column: which of day and month comes first, and which mark is the decimal one.

use waybill_messages::{Diagnostic, Message, Prompt, message};

use super::evidence::{Evidence, Witnesses};
use super::{ColumnReader, DateOrder, DecimalMark};
use crate::problem::{Field, shorten};

/// What becomes of `1.234` in a column that proves no decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LonePoint {
    /// The point stands before decimals.
    Decimal,
    /// The owner must say.
    Asked,
}

/// Ends the survey of a file: after it no reader answers `Unsettled`. Returns the questions.
///
/// A column that is asked about gets a convention too, so that reading goes on to the file's other questions.
pub fn settle<'a>(
    columns: impl IntoIterator<Item = (&'a Field, &'a mut ColumnReader)>,
    lone_point: LonePoint,
) -> Vec<Diagnostic> {
    let mut questions = Vec::new();
    let mut columns: Vec<_> = columns.into_iter().collect();
    let file = FileMarks {
        point: columns.iter().any(|(_, reader)| reader.evidence.point.any()),
        comma: columns.iter().any(|(_, reader)| reader.evidence.comma.any()),
        lone_point,
    };
    for (field, reader) in &mut columns {
        reader.is_surveyed = true;
        if reader.date_order.is_none() {
            let order = date_order(field, &reader.evidence, reader.heading.date_order)
                .map_err(|question| questions.push(*question));
            reader.date_order = Some(order.unwrap_or(DateOrder::Dmy));
        }
        if reader.decimal.is_none() {
            let mark = decimal_mark(field, reader, file).map_err(|question| questions.push(*question));
            reader.decimal = Some(mark.unwrap_or(DecimalMark::Point));
        }
    }
    questions
}

/// The decimal marks that some value of the file proves.
#[derive(Clone, Copy)]
struct FileMarks {
    point: bool,
    comma: bool,
    lone_point: LonePoint,
}

fn date_order(field: &Field, seen: &Evidence, headed: Option<DateOrder>) -> Result<DateOrder, Box<Diagnostic>> {
    // A column tends to have more days than years.
    let [first_numbers, last_numbers] = seen.end_numbers.map(u32::count_ones);
    if !seen.has_year_last && headed.is_none() && last_numbers > first_numbers {
        let cell = seen.either_end.cite(field);
        let cause = message!(year_first_or_last, cell);
        return Err(ambiguity(field, "date_format", cause, &[&seen.either_end]));
    }
    let cause = match (seen.day_first.any(), seen.month_first.any()) {
        (true, true) => {
            let (day, month) = (seen.day_first.cite(field), seen.month_first.cite(field));
            message!(both_date_orders, day, month)
        }
        (false, false) if let Some(order) = headed => return Ok(order),
        (false, false) if seen.either_order.any() => {
            let cell = seen.either_order.cite(field);
            message!(day_or_month_first, cell)
        }
        (false, true) => return Ok(DateOrder::Mdy),
        (_, false) => return Ok(DateOrder::Dmy),
    };
    Err(ambiguity(field, "date_order", cause, &[&seen.day_first, &seen.month_first, &seen.either_order]))
}

fn decimal_mark(field: &Field, reader: &ColumnReader, file: FileMarks) -> Result<DecimalMark, Box<Diagnostic>> {
    let seen = &reader.evidence;
    let doubtful = if seen.lone_comma.any() { &seen.lone_comma } else { &seen.lone_point };
    let whole = reader.column_type().scale() == Some(0);
    // `1,000` may be a quantity of one with three decimals, but `1,250` cannot be in a column of whole numbers.
    let commas_group = !seen.lone_point.any() && (file.point || (whole && seen.lone_comma_splits));
    let cause = match (seen.point.any(), seen.comma.any()) {
        (true, true) if doubtful.any() => {
            let [point, comma, doubtful] = [&seen.point, &seen.comma, doubtful].map(|cells| cells.cite(field));
            message!(both_decimal_marks, point, comma, doubtful)
        }
        // No value has two meanings here, so those of the rarer spelling fail alone.
        (_, true) if seen.comma.count > seen.point.count => return Ok(DecimalMark::Comma),
        (false, false) if whole && file.comma && !file.point && !seen.lone_comma.any() => {
            return Ok(DecimalMark::Comma);
        }
        (false, false) if doubtful.any() && (file.comma || (seen.lone_comma.any() && !commas_group)) => {
            either_mark(field, doubtful)
        }
        (false, false) if seen.padded_point.any() && !file.point => either_mark(field, &seen.padded_point),
        (false, false) if file.lone_point == LonePoint::Asked && seen.lone_point.any() && !file.point => {
            either_mark(field, &seen.lone_point)
        }
        _ => return Ok(DecimalMark::Point),
    };
    Err(ambiguity(field, "decimal", cause, &[doubtful]))
}

fn either_mark(field: &Field, cells: &Witnesses) -> Message {
    let cell = cells.cite(field);
    message!(either_decimal_mark, cell)
}

fn ambiguity(field: &Field, option: &'static str, cause: Message, cells: &[&Witnesses]) -> Box<Diagnostic> {
    let answers = match option {
        "decimal" => ["point", "comma"],
        "date_order" => ["dmy", "mdy"],
        _ => ["YY/MM/DD", "DD/MM/YY"],
    };
    let [one, other] = answers.map(|answer| format!("--{} {answer}", option.replace('_', "-")));
    let label = shorten(&field.label);
    let cells = cells.iter().flat_map(|cells| cells.cells(field)).collect();
    let notice = Diagnostic::new(option, message!(in_column, label, cause))
        .settled_by(option, message!(either_option_advice, one, other));
    Box::new(notice.ask(Prompt { column: Some(field.name.clone()), ..Prompt::about(cells).answers(answers) }))
}

//! What is settled for a whole column: which of day and month comes first, and which mark is the decimal one.

use super::evidence::{Evidence, Witnesses};
use super::{ColumnReader, DateOrder, DecimalMark};
use crate::problem::{Field, shorten};
use crate::{Notice, Question, Words, words};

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
) -> Vec<Notice> {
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

fn date_order(field: &Field, seen: &Evidence, headed: Option<DateOrder>) -> Result<DateOrder, Box<Notice>> {
    // A column tends to have more days than years.
    let [first_numbers, last_numbers] = seen.end_numbers.map(u32::count_ones);
    if !seen.has_year_last && headed.is_none() && last_numbers > first_numbers {
        let Words { english, chinese } = seen.either_end.cite(field);
        let cause = words!("{english} may have the year first or last", "{chinese} 的年份可能在前，也可能在后");
        return Err(ambiguity(field, "date_format", cause, &[&seen.either_end]));
    }
    let cause = match (seen.day_first.any(), seen.month_first.any()) {
        (true, true) => {
            let (day, month) = (seen.day_first.cite(field), seen.month_first.cite(field));
            Words {
                english: format!("{} has the day first, but {} the month", day.english, month.english),
                chinese: format!("{} 是日在前，而{} 是月在前", day.chinese, month.chinese),
            }
        }
        (false, false) if let Some(order) = headed => return Ok(order),
        (false, false) if seen.either_order.any() => {
            let Words { english, chinese } = seen.either_order.cite(field);
            words!("{english} may have the day or the month first", "{chinese} 可能是日在前，也可能是月在前")
        }
        (false, true) => return Ok(DateOrder::Mdy),
        (_, false) => return Ok(DateOrder::Dmy),
    };
    Err(ambiguity(field, "date_order", cause, &[&seen.day_first, &seen.month_first, &seen.either_order]))
}

fn decimal_mark(field: &Field, reader: &ColumnReader, file: FileMarks) -> Result<DecimalMark, Box<Notice>> {
    let seen = &reader.evidence;
    let doubtful = if seen.lone_comma.any() { &seen.lone_comma } else { &seen.lone_point };
    let whole = reader.column_type().scale() == Some(0);
    // `1,000` may be a quantity of one with three decimals, but `1,250` cannot be in a column of whole numbers.
    let commas_group = !seen.lone_point.any() && (file.point || (whole && seen.lone_comma_splits));
    let cause = match (seen.point.any(), seen.comma.any()) {
        (true, true) if doubtful.any() => {
            let [point, comma, doubtful] = [&seen.point, &seen.comma, doubtful].map(|cells| cells.cite(field));
            Words {
                english: format!(
                    "{} has a decimal point and {} a decimal comma, so {} has two meanings",
                    point.english, comma.english, doubtful.english
                ),
                chinese: format!(
                    "{} 用点作小数点，{} 用逗号，因此{} 有两种读法",
                    point.chinese, comma.chinese, doubtful.chinese
                ),
            }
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

fn either_mark(field: &Field, cells: &Witnesses) -> Words {
    let Words { english, chinese } = cells.cite(field);
    words!(
        "the mark of {english} may stand before decimals or group thousands",
        "{chinese} 中的符号可能是小数点，也可能是千位分隔符"
    )
}

fn ambiguity(field: &Field, option: &'static str, cause: Words, cells: &[&Witnesses]) -> Box<Notice> {
    let answers = match option {
        "decimal" => ["point", "comma"],
        "date_order" => ["dmy", "mdy"],
        _ => ["YY/MM/DD", "DD/MM/YY"],
    };
    let [one, other] = answers.map(|answer| format!("--{} {answer}", option.replace('_', "-")));
    let (label, Words { english, chinese }) = (shorten(&field.label), cause);
    let cells = cells.iter().flat_map(|cells| cells.cells(field)).collect();
    let notice = Notice::new(option, words!("column {label}: {english}", "{label} 列：{chinese}"))
        .settled_by(option, words!("say how to read it with {one} or {other}", "请用 {one} 或 {other} 指定读法"));
    Box::new(notice.ask(Question { column: Some(field.name.clone()), ..Question::about(cells).answers(answers) }))
}

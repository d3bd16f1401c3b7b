//! What is settled for a whole column, by its cells or its header: the order of day and month, and the decimal mark.

use jiff::tz::{Offset, TimeZone};
use waybill_messages::{Diagnostic, Message, Prompt};

use super::duration::Unit;
use super::evidence::{Evidence, Witnesses};
use super::{ColumnReader, DateOrder, DecimalMark, moment, moment_text, words};
use crate::infer::snake_case;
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

/// Each may mean a zone with or without summer time, or several zones.
const ABBREVIATIONS: &str = "EST EDT ET CST CDT CT MST MDT MT PST PDT PT CET CEST MEZ MESZ EET WET BST IST JST KST AEST AEDT NZST NZDT \
    SGT HKT MSK";

#[derive(Clone, Debug, Default)]
pub(super) struct Heading {
    pub zone: Option<TimeZone>,
    /// Whether it has a zone's abbreviation, which does not say enough.
    pub hints_at_zone: bool,
    pub date_order: Option<DateOrder>,
    pub currency: Option<String>,
    pub duration: Option<Unit>,
}

/// Whether local times under this header would be read in a zone of its own.
pub fn names_zone(header: &str) -> bool {
    let heading = Heading::of(header);
    heading.zone.is_some() || heading.hints_at_zone
}

/// Whether this text in a header's brackets only says how its cells are written.
pub fn describes_cells(text: &str) -> bool {
    names_zone(&format!("({text})")) || order_named(text).is_some() || Unit::named(text).is_some()
}

impl Heading {
    pub fn of(header: &str) -> Self {
        let bracketed = header.rsplit_once(['(', '[', '（']).and_then(|(_, rest)| rest.split([')', ']', '）']).next());
        let bracketed = bracketed.map(|text| text.trim().trim_start_matches("in "));
        let name = snake_case(header);
        let words: Vec<&str> = name.split('_').collect();
        let parts = || header.split([' ', '(', ')', '[', ']', ',']);
        let is_spelt_out = |part: &&str| part.len() > 3 && part.starts_with(['U', 'G']);
        let east =
            parts().filter(is_spelt_out).find_map(moment_text::offset).and_then(|east| Offset::from_seconds(east).ok());
        // `gmt_create` is a convention for local times.
        let is_utc =
            words.contains(&"utc") || words.iter().skip(usize::from(words.len() > 1)).any(|word| *word == "gmt");
        let has_sign =
            header.rsplit_once(['C', 'T']).is_some_and(|(_, rest)| rest.trim_start().starts_with(['+', '-']));
        let named = || parts().filter(|part| part.contains('/')).find_map(moment::zone_named);
        Self {
            zone: east.map(TimeZone::fixed).or_else(named).or((is_utc && !has_sign).then_some(TimeZone::UTC)),
            hints_at_zone: is_utc || parts().any(|part| ABBREVIATIONS.split(' ').any(|known| known == part)),
            date_order: order_named(header),
            currency: bracketed
                .filter(|text| words::is_currency(text) && text.len() != 1 || *text == "$")
                .map(str::to_owned),
            duration: bracketed.or(words.last().copied().filter(|word| word.len() > 1)).and_then(Unit::named),
        }
    }
}

fn order_named(header: &str) -> Option<DateOrder> {
    let plain = header.to_lowercase().replace(['.', '-'], "/");
    let has = |patterns: &[&str]| patterns.iter().any(|pattern| plain.contains(pattern));
    has(&["dd/mm/y", "tt/mm/j", "jj/mm/a", "dd/mm/a"])
        .then_some(DateOrder::Dmy)
        .or(has(&["mm/dd/y"]).then_some(DateOrder::Mdy))
}

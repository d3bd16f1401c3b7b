//! Reads the cells of one column.

mod edited;
mod moments;
mod numbers;
mod plain;
mod spelling;
mod survey;

use std::fmt::Write;

use jiff::tz::TimeZone;
use serde::de::IgnoredAny;

pub use self::edited::Conventions;
use super::conventions::Heading;
use super::duration::{self, Respelt};
use super::evidence::Evidence;
use super::number::Number;
use super::{ColumnType, DateFormat, DateOrder, DecimalMark, Repertoire, ValueOptions, moment, structured};
use crate::problem::Fault;
use crate::read::{Cell, trim};

/// What became of a cell. Only with [`Value`](Self::Value) has the buffer changed.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub enum Reading {
    /// Its text for PostgreSQL was appended.
    Value,
    /// It is empty.
    Null,
    /// It fails its row. Report it with `Reason::cell(field, &cell.to_string(), fault)`.
    Fault(Fault),
    /// Its meaning depends on the column's other values: survey the file, then read it again.
    Unsettled,
}

/// Something about a cell that was read, which its owner may have to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    /// A formula's result was rounded to the column's scale.
    RoundedResult,
    /// It was rounded, as the task asks.
    Rounded,
    /// It had more than six decimals of a second.
    RoundedSeconds,
    Percent,
    ShortYear,
    /// Such a year, which lies so far ahead that it probably belongs to the century before.
    FutureYear,
    /// A year of four digits that lies so far ahead that it is probably a slip, or of another calendar.
    FarYear,
    /// A local time under a header that hints at its zone.
    UnclearZone,
    /// A date cell among codes, which a spreadsheet has probably made of one.
    CodeAsDate,
    /// Hex digits with no prefix in a column of bytes, which would get the digits and not the bytes.
    HexText,
    /// A local time that the zone's clocks show twice, or skip.
    AmbiguousHour,
    /// A date cell that is another date with day and month swapped.
    SwappableDateCell,
    /// A date cell with a day after the 12th, or a date's text that could be swapped. A spreadsheet that swaps makes neither.
    UnswappedDate,
    /// Text such as `14/03/2024`, which a spreadsheet of the other order leaves as text.
    UnswappableDateText,
}

/// Why a cell gave no value.
enum NoValue {
    Fault(Fault),
    Unsettled,
}

impl From<Fault> for NoValue {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// Reads the cells of one column, top to bottom. Equal values get the same text, unless the type
/// [needs the database](ColumnType::needs_database) or only one of two `timestamptz` values has an offset.
#[derive(Clone, Debug)]
pub struct ColumnReader {
    column_type: ColumnType,
    pub(super) date_order: Option<DateOrder>,
    pub(super) decimal: Option<DecimalMark>,
    /// What the options say of these two.
    given: Conventions,
    pub(super) is_surveyed: bool,
    pub(super) heading: Heading,
    date_format: Option<DateFormat>,
    pub(super) evidence: Box<Evidence>,
    /// Some value such as `12.5` was read, so a survey could only find a point or fail.
    met_point: bool,
    /// Those of the first amounts that had one, unless any will do.
    currency: Option<Option<String>>,
    unit: Option<Option<String>>,
    zone: String,
    local_zone: Option<TimeZone>,
    /// The zone of times that have no offset, unless its clocks never change.
    changing_zone: Option<TimeZone>,
    repertoire: Option<Repertoire>,
    keep_scale: bool,
    round: bool,
    remarks: Vec<Remark>,
    number: Number,
    scratch: String,
}

impl ColumnReader {
    /// A reader for a column of this type.
    pub fn new(column_type: ColumnType, options: &ValueOptions) -> Self {
        Self {
            column_type,
            date_order: options.date_order,
            decimal: options.decimal,
            given: Conventions { date_order: options.date_order, decimal: options.decimal },
            is_surveyed: false,
            heading: Heading::default(),
            date_format: options.date_format.as_deref().and_then(DateFormat::new),
            local_zone: options.local_zone.as_deref().and_then(moment::zone_named),
            changing_zone: [&options.time_zone, &options.local_zone]
                .into_iter()
                .find_map(|name| moment::zone_named(name.as_deref()?))
                .filter(|zone| {
                    zone.to_fixed_offset().is_err() && zone.following(jiff::Timestamp::MIN).next().is_some()
                }),
            round: options.round,
            evidence: Box::default(),
            met_point: false,
            currency: (!options.takes_any_currency).then_some(None),
            unit: (!options.takes_any_unit).then_some(None),
            zone: match options.time_zone.as_deref() {
                None | Some("UTC" | "Etc/UTC" | "GMT") => "+00".into(),
                Some(zone) => format!(" {zone}"),
            },
            repertoire: options.repertoire,
            keep_scale: false,
            remarks: Vec::new(),
            number: Number::default(),
            scratch: String::new(),
        }
    }

    /// Keeps the zeros of `12.50` for a `numeric` with no scale, which stores them. Use it for every column whose
    /// text is not compared, since `12.50` and `12.5` then differ.
    #[must_use]
    pub fn keep_scale(mut self) -> Self {
        self.keep_scale = true;
        self
    }

    /// Goes by what this header says of its cells too.
    #[must_use]
    pub fn under(mut self, header: &str) -> Self {
        self.heading = Heading::of(header);
        self.currency = self.currency.map(|_| self.heading.currency.clone());
        self
    }

    /// The type that it reads.
    pub fn column_type(&self) -> &ColumnType {
        &self.column_type
    }

    /// About the cell that last gave a value.
    #[inline]
    pub fn remarks(&self) -> &[Remark] {
        &self.remarks
    }

    /// Appends the cell's value to `out`, as text that PostgreSQL reads the same under any session settings.
    #[inline]
    pub fn read(&mut self, cell: Cell<'_>, out: &mut String) -> Reading {
        let takes_space = matches!(self.column_type, ColumnType::Text { .. });
        self.remarks.clear();
        match cell {
            Cell::Empty => return Reading::Null,
            Cell::Text(text)
                if !takes_space && !text.starts_with(|c: char| c.is_ascii_graphic()) && trim(text).is_empty() =>
            {
                return Reading::Null;
            }
            _ => {}
        }
        let start = out.len();
        let Err(cause) = self.append(cell, out) else { return Reading::Value };
        out.truncate(start);
        match cause {
            NoValue::Fault(_) if matches!(cell, Cell::Text(text) if text.contains('\0')) => {
                Reading::Fault(Fault::NulCharacter)
            }
            NoValue::Fault(fault) => Reading::Fault(fault),
            NoValue::Unsettled => Reading::Unsettled,
        }
    }

    fn append(&mut self, cell: Cell<'_>, out: &mut String) -> Result<(), NoValue> {
        match cell {
            Cell::Error(_) => return Err(Fault::ErrorCell.into()),
            Cell::Unsaved => return Err(Fault::FormulaWithoutValue.into()),
            _ if self.column_type.is_number() => return self.append_number(cell, out),
            _ if self.column_type.has_date() => return self.append_moment(cell, out),
            _ => {}
        }
        let start = out.len();
        if let ColumnType::Time(digits) = self.column_type {
            let clock = self.clock(cell)?;
            return Ok(self.rounded(clock, digits).write(digits, out)?);
        }
        match (&self.column_type, cell) {
            (ColumnType::Uuid, Cell::Text(text)) => structured::uuid(trim(text), out).ok_or(Fault::NotAUuid)?,
            (ColumnType::Uuid, _) => return Err(Fault::NotAUuid.into()),
            (ColumnType::Interval, Cell::Number { .. } | Cell::Decimal(_))
                if let Some(unit) = self.heading.duration =>
            {
                out.push_str(&unit.after(&cell.to_string()));
            }
            // PostgreSQL would take it for seconds, and a spreadsheet for days.
            (ColumnType::Interval, Cell::Number { value, .. }) if value != 0.0 => return Err(Fault::NoUnit.into()),
            (ColumnType::Interval, Cell::Text(text)) => match duration::respell(trim(text), self.heading.duration) {
                Respelt::AsTyped => out.push_str(text),
                Respelt::As(text) => out.push_str(&text),
                Respelt::Unclear => return Err(Fault::NoUnit.into()),
            },
            (ColumnType::Bytes, Cell::Text(text)) => {
                let is_hex =
                    |digits: &&str| digits.len().is_multiple_of(2) && digits.bytes().all(|it| it.is_ascii_hexdigit());
                let digits = text.strip_prefix("0x").or_else(|| text.strip_prefix("0X"));
                out.extend(digits.map_or(["", text], |digits| ["\\x", digits]));
                self.remarks.extend((text.len() >= 8 && is_hex(&text)).then_some(Remark::HexText));
            }
            (ColumnType::Composite(fields), Cell::Text(text) | Cell::Json(text)) if text.starts_with('{') => {
                structured::composite(text, fields, out).ok_or(Fault::UnlikeFields)?;
            }
            (ColumnType::Text { .. }, Cell::DateTime(_) | Cell::Time(_)) => {
                let seen = self.is_surveyed.then_some(&self.evidence).ok_or(NoValue::Unsettled)?;
                self.remarks.extend(
                    (seen.codes > 0 && seen.codes + seen.words >= seen.date_cells).then_some(Remark::CodeAsDate),
                );
                self.append_text(cell, out)?;
            }
            (ColumnType::Array, Cell::Text(text) | Cell::Json(text)) if text.starts_with('[') => {
                // `[0:1]={a,b}` is no JSON, and is PostgreSQL's own spelling.
                if structured::array(text, 0, out).is_none() {
                    out.truncate(start);
                    out.push_str(text);
                }
            }
            (ColumnType::Array, _) => {
                let mut text = String::new();
                self.append_text(cell, &mut text)?;
                match trim(&text).starts_with(['{', '[']) {
                    true => out.push_str(&text),
                    false => structured::list(&text, out).ok_or(Fault::UnclearList)?,
                }
            }
            (ColumnType::Boolean, Cell::Text(text)) if structured::is_cross(trim(text)) => {
                out.push_str(if self.has_opposite()? { text } else { "true" });
            }
            _ => self.append_text(cell, out)?,
        }
        if memchr::memchr(0, &out.as_bytes()[start..]).is_some() {
            return Err(Fault::NulCharacter.into());
        }
        // Afterwards, since `是` is stored as `true`.
        self.refine(start, out)?;
        let Some(repertoire) = self.repertoire else { return Ok(()) };
        match repertoire.lacks(&out[start..]) {
            None => Ok(()),
            character => Err(Fault::Unstorable { character, encoding: repertoire.encoding.into() }.into()),
        }
    }

    fn has_opposite(&self) -> Result<bool, NoValue> {
        self.is_surveyed.then_some(self.evidence.has_opposite).ok_or(NoValue::Unsettled)
    }

    fn append_text(&mut self, cell: Cell<'_>, out: &mut String) -> Result<(), Fault> {
        match cell {
            Cell::Text(text) | Cell::Decimal(text) | Cell::Json(text) => out.push_str(text),
            Cell::Number { value, .. } => {
                self.number.set_cell(value, &mut self.scratch);
                if self.number.outgrows_a_cell() {
                    return Err(Fault::DigitsLost);
                }
                self.number.write_plain(0, out);
            }
            Cell::BadDate(_) => return Err(Fault::NotADate),
            _ => {
                let _ = write!(out, "{cell}");
            }
        }
        Ok(())
    }

    /// Checks the text from `start` on against the type, and gives it the type's own spelling.
    fn refine(&self, start: usize, out: &mut String) -> Result<(), Fault> {
        let text = &out[start..];
        let spelling = match &self.column_type {
            ColumnType::Text { max, padded } => {
                let text = if *padded { text.trim_end_matches(' ') } else { text };
                if let Some(max) = max.filter(|max| text.len() > *max && text.chars().count() > *max) {
                    return Err(Fault::TooLong { max, length: text.chars().count() });
                }
                out.truncate(start + text.len());
                return Ok(());
            }
            ColumnType::Json => return serde_json::from_str::<IgnoredAny>(text).map(drop).or(Err(Fault::NotJson)),
            ColumnType::Boolean if matches!(text, "true" | "false") => return Ok(()),
            ColumnType::Boolean => match structured::boolean(trim(text)).ok_or(Fault::NotABoolean)? {
                true => "true",
                false => "false",
            },
            ColumnType::Enum(labels) => {
                structured::label(labels, text).ok_or_else(|| Fault::NotAllowed { choices: labels.clone() })?
            }
            _ => return Ok(()),
        };
        out.truncate(start);
        out.push_str(spelling);
        Ok(())
    }
}

use std::fmt::Write;

use jiff::tz::TimeZone;
use serde::de::IgnoredAny;

use super::evidence::Evidence;
use super::moment::{self, Clock, Day};
use super::moment_text::Typed;
use super::number::{self, Number};
use super::number_text::{self, Marks};
use super::{ColumnType, DateFormat, DateOrder, DecimalMark, Repertoire, ValueOptions, moment_text, structured, zone};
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
    /// It fails its row. Report it with `Problem::cell(field, &cell.to_string(), fault)`.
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
    pub(super) column_type: ColumnType,
    pub(super) date_order: Option<DateOrder>,
    pub(super) decimal: Option<DecimalMark>,
    /// Whether a cross is true.
    pub(super) cross: Option<bool>,
    pub(super) date_format: Option<DateFormat>,
    pub(super) evidence: Box<Evidence>,
    /// Some value such as `12.5` was read, so a survey could only find a point or fail.
    met_point: bool,
    currency: Option<String>,
    zone: String,
    local_zone: Option<TimeZone>,
    repertoire: Option<Repertoire>,
    keep_scale: bool,
    round: bool,
    remarks: Vec<Remark>,
    number: Number,
    pub(super) scratch: String,
}

impl ColumnReader {
    /// A reader for a column of this type.
    pub fn new(column_type: ColumnType, options: &ValueOptions) -> Self {
        Self {
            column_type,
            date_order: options.date_order,
            decimal: options.decimal,
            cross: None,
            date_format: options.date_format.as_deref().and_then(DateFormat::new),
            local_zone: options.local_zone.as_deref().and_then(zone::zone_named),
            round: options.round,
            evidence: Box::default(),
            met_point: false,
            currency: None,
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

    /// Notes what the cell in this row says about the column's conventions, for [`settle`](super::settle).
    pub fn survey(&mut self, row: u64, cell: Cell<'_>) {
        let Cell::Text(text) = cell else { return };
        let (text, seen) = (trim(text), &mut self.evidence);
        seen.opposes_cross |= self.column_type == ColumnType::Boolean && structured::opposes_cross(text);
        if self.column_type.is_number() && self.decimal.is_none() {
            let Some(typed) = number_text::split(text, &mut self.scratch) else { return };
            match typed.marks() {
                Some(Marks::Only(DecimalMark::Point)) => seen.point.add(row, text),
                Some(Marks::Only(DecimalMark::Comma)) => seen.comma.add(row, text),
                Some(Marks::Lone(DecimalMark::Point)) => {
                    seen.lone_point.add(row, text);
                    let zeros = typed.body.iter().rev().take_while(|digit| **digit == b'0').count() as i32;
                    if self.column_type.scale().is_some_and(|scale| (3 - zeros..3).contains(&scale)) {
                        seen.padded_point.add(row, text);
                    }
                }
                Some(Marks::Lone(DecimalMark::Comma)) => {
                    seen.lone_comma.add(row, text);
                    seen.lone_comma_splits |= !typed.body.ends_with(b"000");
                }
                Some(Marks::Any) | None => {}
            }
        } else if self.column_type.has_date() && self.date_order.is_none() && self.date_format.is_none() {
            let typed = moment_text::date_and_time(moment_text::narrowed(text, &mut self.scratch));
            if let Some(Typed { day, short_year: true, .. }) = typed {
                let reversed = Day { year: 2000 + day.day as i32, month: day.month, day: day.year as u32 % 100 };
                let is_padded = text
                    .as_bytes()
                    .get(..8)
                    .is_some_and(|date| [0, 1, 3, 4].iter().all(|at| date[*at].is_ascii_digit()));
                if is_padded && day.day < 32 && reversed.exists() {
                    seen.either_end.add(row, text);
                    seen.end_numbers = [seen.end_numbers[0] | 1 << day.day, seen.end_numbers[1] | 1 << reversed.day];
                } else {
                    seen.has_year_last = true;
                }
            }
            match typed.filter(|typed| typed.unordered).map(|typed| (typed.day.exists(), typed.day.swapped().exists()))
            {
                Some((true, true)) => seen.either_order.add(row, text),
                Some((true, false)) => seen.day_first.add(row, text),
                Some((false, true)) => seen.month_first.add(row, text),
                Some((false, false)) | None => {}
            }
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
            // PostgreSQL would take it for seconds, and a spreadsheet for days.
            (ColumnType::Interval, Cell::Number { value, .. }) if value != 0.0 => return Err(Fault::NoUnit.into()),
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
                out.push_str(if self.cross.ok_or(NoValue::Unsettled)? { "true" } else { text });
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

    fn append_number(&mut self, cell: Cell<'_>, out: &mut String) -> Result<(), NoValue> {
        let scale = self.column_type.scale();
        let integer = matches!(self.column_type, ColumnType::Integer { .. });
        let unreadable = if integer { Fault::NotAnInteger } else { Fault::NotANumber };
        match cell {
            Cell::Text(text) if self.is_canonical(text) => {
                out.push_str(text);
                return Ok(());
            }
            // Only as PostgreSQL writes them: to other programs `nan` is a missing value.
            Cell::Text(word @ ("NaN" | "Infinity" | "-Infinity")) if !integer => {
                if scale.is_some() && word != "NaN" {
                    return Err(number::out_of_range(&self.column_type).into());
                }
                out.push_str(word);
                return Ok(());
            }
            Cell::Text(text) if scale == Some(0) && number_text::is_abbreviated(text) => {
                return Err(Fault::Abbreviated.into());
            }
            Cell::Text(word @ ("inf" | "-inf")) if scale.is_none() => {
                out.push_str(if word == "inf" { "Infinity" } else { "-Infinity" });
                return Ok(());
            }
            Cell::Text(text) => self.set_typed(trim(text), None)?.ok_or(unreadable)?,
            Cell::Decimal(text) => self.set_typed(text, Some(DecimalMark::Point))?.ok_or(unreadable)?,
            Cell::Number { value, computed } => {
                self.number.set_cell(value, &mut self.scratch);
                if self.number.outgrows_a_cell() && !matches!(self.column_type, ColumnType::Real | ColumnType::Double) {
                    return Err(Fault::DigitsLost.into());
                }
                if computed && scale.is_some_and(|scale| self.number.round(scale)) {
                    self.remarks.push(Remark::RoundedResult);
                }
            }
            _ => return Err(unreadable.into()),
        }
        if self.round && scale.is_some_and(|scale| self.number.round(scale)) {
            self.remarks.push(Remark::Rounded);
        }
        Ok(self.number.write(&self.column_type, self.keep_scale, out)?)
    }

    /// Whether the text is a positive whole number that is too short to need any check.
    fn is_canonical(&self, text: &str) -> bool {
        let safe_digits = match self.column_type {
            ColumnType::Integer { bits } => (bits - 1) as usize * 3 / 10,
            ColumnType::Numeric(Some((precision, scale @ 0..))) => (precision - scale).max(0) as usize,
            _ => 0,
        };
        text.len() <= safe_digits && !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
    }

    /// Takes typed text as `self.number`. Gives `None` if it is no number.
    fn set_typed(&mut self, text: &str, known: Option<DecimalMark>) -> Result<Option<()>, NoValue> {
        let Some(typed) = number_text::split(text, &mut self.scratch) else { return Ok(None) };
        let mark = match known.or(self.decimal) {
            Some(mark) => mark,
            None if self.met_point && !typed.body.contains(&b',') && typed.parts(DecimalMark::Point).is_some() => {
                DecimalMark::Point
            }
            None => match typed.marks() {
                None => return Ok(None),
                Some(Marks::Any) => DecimalMark::Point,
                Some(Marks::Only(DecimalMark::Point)) => {
                    self.met_point = true;
                    DecimalMark::Point
                }
                Some(_) => return Err(NoValue::Unsettled),
            },
        };
        let Some((whole, fraction)) = typed.parts(mark) else { return Ok(None) };
        if let Some(sign) = typed.currency {
            let expected = self.currency.get_or_insert_with(|| sign.to_owned());
            if sign != expected {
                return Err(Fault::MixedCurrency { expected: expected.clone() }.into());
            }
        }
        self.number.set(typed.negative, whole, fraction, typed.exponent - if typed.percent { 2 } else { 0 });
        self.remarks.extend(typed.percent.then_some(Remark::Percent));
        Ok(Some(()))
    }

    fn append_moment(&mut self, cell: Cell<'_>, out: &mut String) -> Result<(), NoValue> {
        let (mut day, clock, mut offset) = match cell {
            Cell::DateTime(moment) => {
                let day = Day::from(moment.date());
                self.remarks.push(if day.day > 12 { Remark::UnswappedDate } else { Remark::SwappableDateCell });
                (day, moment.time().into(), None)
            }
            Cell::Text(word @ ("infinity" | "-infinity" | "Infinity" | "-Infinity")) => {
                out.push_str(&word.to_ascii_lowercase());
                return Ok(());
            }
            _ => {
                let typed = self.typed_moment(cell)?;
                (self.ordered(&typed)?, typed.clock, typed.offset)
            }
        };
        let mut clock = match self.column_type {
            ColumnType::Timestamp(digits) | ColumnType::TimestampTz(digits) => self.rounded(clock, digits),
            _ => clock,
        };
        if let (ColumnType::Timestamp(_), Some(zone), Some(east)) = (&self.column_type, &self.local_zone, offset)
            && let Some(local) = zone::local(zone, day, clock, east)
        {
            ((day, clock), offset) = (local, None);
        }
        Ok(moment::write(&self.column_type, (day, clock, offset), &self.zone, out)?)
    }

    fn typed_moment(&mut self, cell: Cell<'_>) -> Result<Typed, Fault> {
        let digits;
        let text = match cell {
            Cell::Text(text) | Cell::Decimal(text) => moment_text::narrowed(trim(text), &mut self.scratch),
            // A spreadsheet makes a number of `20240131`, and drops the zero of `010224`.
            Cell::Number { value, .. } if value.fract() == 0.0 => {
                let width = self.date_format.as_ref().map_or(0, |format| format.example.len());
                let is_short = value.to_string().len() + 1 == width;
                digits = format!("{}{value}", if is_short { "0" } else { "" });
                &digits
            }
            _ => "",
        };
        let Some(format) = &self.date_format else {
            let is_number = matches!(cell, Cell::Number { .. }) && self.column_type == ColumnType::Date;
            let unreadable = || if is_number { Fault::NumberForDate } else { moment::unreadable(&self.column_type) };
            return moment_text::date_and_time(text).ok_or_else(unreadable);
        };
        // The task's other columns may be written in a way that has one meaning.
        let plain = || moment_text::date_and_time(text).filter(|typed| !typed.unordered && !typed.short_year);
        format.read(text).or_else(plain).ok_or_else(|| Fault::UnlikeDateFormat { example: format.example.clone() })
    }

    /// The day, in the column's order.
    fn ordered(&mut self, typed: &Typed) -> Result<Day, NoValue> {
        self.remarks.extend(typed.short_year.then_some(Remark::ShortYear));
        if !typed.unordered {
            return Ok(typed.day);
        }
        let (day, swapped) = (typed.day, typed.day.swapped());
        self.remarks.push(if day.exists() && swapped.exists() {
            Remark::UnswappedDate
        } else {
            Remark::UnswappableDateText
        });
        match self.date_order {
            None if day.exists() || swapped.exists() => Err(NoValue::Unsettled),
            Some(DateOrder::Mdy) => Ok(swapped),
            _ => Ok(day),
        }
    }

    fn rounded(&mut self, mut clock: Clock, digits: u32) -> Clock {
        if self.round && clock.round(digits) {
            self.remarks.push(Remark::Rounded);
        } else if clock.nanos > 0 && clock.round(6) {
            self.remarks.push(Remark::RoundedSeconds);
        }
        clock
    }

    fn clock(&mut self, cell: Cell<'_>) -> Result<Clock, Fault> {
        let clock = match cell {
            Cell::Text(text) => match moment_text::time(moment_text::narrowed(trim(text), &mut self.scratch)) {
                Some((_, Some(_))) => return Err(Fault::UnexpectedOffset),
                typed => typed.map(|(clock, _)| clock),
            },
            Cell::Time(time) => Some(time.into()),
            Cell::Duration(span) => Clock::from_millis(span.num_milliseconds()),
            Cell::Number { value, .. } if (0.0..1.0).contains(&value) => {
                Clock::from_millis((value * 86_400_000.0).round() as i64)
            }
            _ => None,
        };
        clock.ok_or(Fault::NotATime)
    }
}

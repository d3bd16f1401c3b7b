//! A table of known values, and what is wrong or unclear in the file that holds it.

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta};

use super::dice::Dice;
use super::locale::Locale;
use crate::values::ColumnType;

const COLUMNS: [(&str, Kind); 14] = [
    ("Order No", Kind::Serial),
    ("Customer", Kind::Name),
    ("Amount", Kind::Amount),
    ("Region", Kind::Region),
    ("Remark", Kind::Remark),
    ("Quantity", Kind::Count),
    ("Price", Kind::Amount),
    ("Due", Kind::Day),
    ("Created", Kind::Moment),
    ("Paid", Kind::Flag),
    ("Zip", Kind::Padded),
    ("Sku", Kind::Code),
    ("Host", Kind::Address),
    ("Card", Kind::LongNumber),
];
const NAMES: [&str; 9] =
    ["Bo", "Ann Lee", "Müller GmbH", "李雷", "O'Neil", "Grand Hotel", "Summer Ltd", "Max", "Total Quartz"];
/// So many of the last names could be the label of a total.
const NAMES_LIKE_TOTALS: usize = 2;
pub const REGIONS: [&str; 4] = ["East", "West", "North", "South"];
/// The last has a line break.
const REMARKS: [&str; 9] = [
    "call back",
    "late, as usual",
    "5\" nails",
    "say \"hi\"",
    "red; blue",
    "this|that",
    "a <b> & c",
    "=1+1",
    "two\nlines",
];
/// What a person types where no value is known.
pub const UNKNOWN: &str = "tbd";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Serial,
    Name,
    Region,
    Remark,
    Count,
    Amount,
    Day,
    Moment,
    Flag,
    Padded,
    Code,
    Address,
    LongNumber,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Empty,
    Text(String),
    /// Digits that are text, and that a spreadsheet would take for a number.
    Digits(String),
    Id(i64),
    Count(i64),
    Cents(i64),
    Day(NaiveDate),
    Moment(NaiveDateTime),
    Flag(bool),
}

pub struct Table {
    pub columns: Vec<(&'static str, Kind)>,
    pub records: Vec<Record>,
    /// Whether the file may meet a question or a refusal.
    pub is_unclear: bool,
}

pub struct Record {
    pub values: Vec<Value>,
    /// The values with their damage.
    pub cells: Vec<Value>,
    /// Whether it is damaged, or cannot be told from a line that is.
    pub may_fail: bool,
}

impl Kind {
    pub fn column_type(self) -> ColumnType {
        match self {
            Self::Serial | Self::Count => ColumnType::Integer { bits: 64 },
            Self::Amount => ColumnType::Numeric(Some((12, 2))),
            Self::Day => ColumnType::Date,
            Self::Moment => ColumnType::Timestamp(6),
            Self::Flag => ColumnType::Boolean,
            _ => ColumnType::Text { max: None, padded: false },
        }
    }

    pub fn is_words(self) -> bool {
        matches!(self, Self::Name | Self::Region | Self::Remark)
    }

    fn value(self, dice: &mut Dice, row: usize, may_break_lines: bool) -> Value {
        let mut day = || NaiveDate::from_ymd_opt(2023, 1, 13).unwrap() + TimeDelta::days(dice.below(900) as i64);
        match self {
            Self::Day => Value::Day(day()),
            Self::Moment => {
                Value::Moment(NaiveDateTime::from(day()) + TimeDelta::seconds(1 + dice.below(86_399) as i64))
            }
            Self::Serial => Value::Id(101 + row as i64),
            Self::Name => Value::Text(dice.pick(&NAMES).into()),
            Self::Region => Value::Text(REGIONS[row / 3 % REGIONS.len()].into()),
            Self::Remark => Value::Text(dice.pick(&REMARKS[..REMARKS.len() - usize::from(!may_break_lines)]).into()),
            Self::Count => Value::Count(size(dice, &[20, 5000, 3_000_000])),
            Self::Amount => Value::Cents(size(dice, &[10_000, 900_000, 4_000_000]) * dice.pick(&[1, 1, 100, -1])),
            Self::Flag => Value::Flag(dice.chance(50)),
            Self::Padded => Value::Digits(format!("{:05}", size(dice, &[9000, 99_000]))),
            Self::Code => Value::Text(format!("{}-{:03}", dice.pick(&["A", "MAR", "X"]), dice.below(1000))),
            Self::Address => Value::Text(format!("192.168.{}.{}", 100 + dice.below(100), dice.pick(&[100, 205, 7]))),
            Self::LongNumber => Value::Digits(format!("41111111{:08}", dice.below(100_000_000))),
        }
    }
}

fn size(dice: &mut Dice, bounds: &[usize]) -> i64 {
    let bound = dice.pick(bounds);
    1 + dice.below(bound) as i64
}

impl Value {
    /// As PostgreSQL is to get it.
    pub fn canonical(&self) -> String {
        match self {
            Self::Cents(_) => Locale::PLAIN.spell(self).trim_end_matches('0').trim_end_matches('.').into(),
            Self::Moment(moment) => moment.to_string(),
            _ => Locale::PLAIN.spell(self),
        }
    }

    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Id(whole) | Self::Count(whole) => Some(whole as f64),
            Self::Cents(cents) => Some(cents as f64 / 100.0),
            _ => None,
        }
    }

    fn is_like_total(&self) -> bool {
        matches!(self, Self::Text(text) if NAMES[NAMES.len() - NAMES_LIKE_TOTALS..].contains(&&**text))
    }
}

impl Table {
    pub fn new(dice: &mut Dice, may_break_lines: bool) -> Self {
        let (mut unused, width) = (COLUMNS.to_vec(), dice.pick(&[2, 3, 3, 4, 5, 7, 1]));
        let columns: Vec<_> = (0..width).map(|_| unused.remove(dice.below(unused.len()))).collect();
        let (filled, gaps) = (dice.pick(&[0, 0, 0, width - 1]), dice.pick(&[0, 0, 10, 40]));
        let (mut records, going_on) = (Vec::new(), dice.pick(&[80, 80, 90, 90, 90, 90, 95, 99]));
        while records.is_empty() || (dice.chance(going_on) && records.len() < 150) {
            let value = |(place, (_, kind)): (usize, &(_, Kind))| {
                let (value, is_gap) = (kind.value(dice, records.len(), may_break_lines), dice.chance(gaps));
                if is_gap && place != filled { Value::Empty } else { value }
            };
            let values: Vec<Value> = columns.iter().enumerate().map(value).collect();
            // Its numbers may happen to be the sum of those above.
            let is_number =
                |value: &Value| matches!(value, Value::Empty | Value::Digits(_)) || value.number().is_some();
            let is_unlabelled = values[0] == Value::Empty && values.iter().all(is_number);
            let is_sparse = values.contains(&Value::Empty)
                || values[1..].iter().all(|it| is_number(it) || matches!(it, Value::Flag(_)));
            let may_fail = is_unlabelled || (is_sparse && values.iter().any(Value::is_like_total));
            records.push(Record { cells: values.clone(), values, may_fail });
        }
        Self { columns, records, is_unclear: false }
    }

    /// In a file with `fixed_types`, only text can be damaged.
    pub fn damage_cells(&mut self, dice: &mut Dice, has_fixed_types: bool) {
        while dice.chance(15) {
            let (row, place) = (dice.below(self.records.len()), dice.below(self.columns.len()));
            let is_text = matches!(self.columns[place].1.column_type(), ColumnType::Text { .. });
            let damage = match self.columns[place].1 {
                Kind::LongNumber => "4.11111E+15",
                _ if is_text => dice.pick(&["#N/A", "#REF!", "\\N"]),
                _ if has_fixed_types => continue,
                _ => dice.pick(&[UNKNOWN, "#DIV/0!"]),
            };
            self.records[row].cells[place] = Value::Text(damage.into());
            self.damage(row);
        }
    }

    pub fn damage(&mut self, row: usize) {
        (self.records[row].may_fail, self.is_unclear) = (true, true);
    }

    /// Notes the columns in which no value shows how the others are to be read.
    pub fn note_ambiguity(&mut self, locale: &Locale) {
        for place in 0..self.columns.len() {
            let is_open = |value: &Value| match value {
                Value::Day(day) if locale.has_unordered_dates() => Some(day.day() <= 12),
                Value::Moment(moment) if locale.has_unordered_dates() => Some(moment.day() <= 12),
                Value::Count(count @ 1000..) if locale.groups_by_mark() => {
                    Some(locale.spell(value).len() == count.to_string().len() + 1)
                }
                _ => None,
            };
            let sound = self.records.iter().filter(|record| !record.may_fail);
            let is_settled = sound.filter_map(|record| is_open(&record.cells[place])).any(|is_open| !is_open);
            for record in
                self.records.iter_mut().filter(|record| !is_settled && is_open(&record.cells[place]) == Some(true))
            {
                (record.may_fail, self.is_unclear) = (true, true);
            }
        }
    }

    /// Whether some cell shows by its look where the records start. Among words alone, any row may be the header.
    pub fn has_typed_column(&self) -> bool {
        let first = self.records[0].cells.iter().zip(&self.columns);
        first.into_iter().any(|(cell, (_, kind))| !kind.is_words() && *kind != Kind::Flag && *cell != Value::Empty)
    }
}

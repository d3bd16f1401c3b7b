//! What a template asks of one column, checked against the table and ready to apply.

use std::collections::HashMap;
use std::sync::Arc;

use regex::Regex;
use sqlx::PgConnection;
use waybill_api::{Error, Result};
use waybill_messages::Message;
use waybill_sheets::problem::{Fault, Field, Reason};
use waybill_sheets::read::Cell;
use waybill_sheets::rows;
use waybill_sheets::values::{ColumnReader, ColumnType, DecimalMark, Reading, ValueOptions};

use super::lookup::Lookup;
use super::scope::Scoping;
use super::target::about;
use super::template::whole_match;
use super::{ColumnRules, TEXT};
use crate::catalog::{Column, Table, column};
use crate::sql;

/// Values are spelt as the column's reader spells them.
#[derive(Clone, Debug)]
pub(crate) struct Rules {
    pub written: ColumnRules,
    /// The column's type, or that of the column which its lookup searches.
    pub read_as: ColumnType,
    pub lookup: Option<Lookup>,
    pub default: Option<String>,
    pub min: Option<String>,
    pub max: Option<String>,
    allowed: Arc<[String]>,
    pattern: Option<Regex>,
    /// The values that words stand for, by the words as they are written and in lower case.
    map: HashMap<String, String>,
}

impl Rules {
    pub async fn resolve(
        tx: &mut PgConnection,
        written: ColumnRules,
        table: &Table,
        place: usize,
        (scope, scoping): (&[usize], &Scoping<'_>),
        options: &ValueOptions,
    ) -> Result<Self> {
        let column = &table.columns[place];
        let mistake = |cause: Message| {
            Error::reject(message!(about, subject = format!("columns.{}", column.name), message = cause))
        };
        if written != ColumnRules::default() && (column.generated || scope.contains(&place)) {
            return Err(mistake(message!(filled_column_takes_no_rules)));
        }
        if let Some(conflict) = written.conflict() {
            return Err(mistake(conflict));
        }
        let lookup = Lookup::resolve(tx, &written, table, place, scoping)
            .await
            .map_err(about(format!("columns.{}", column.name)))?;
        let typed = lookup.as_ref().map_or(column, Lookup::first_searched);
        let read_as = if written.reads_cell() { TEXT } else { typed.read_as() };
        let typed = typed.clone();
        let rules = Self::of_type(written, read_as, lookup, options).map_err(mistake)?;
        let mapped = rules.map.values().filter(|value| !value.is_empty());
        let listed: sql::Texts<'_> =
            rules.default.iter().chain(&*rules.allowed).chain(mapped).map(|text| Some(text.into())).collect();
        if !listed.is_empty() && typed.needs_database() && !column::invalid(tx, &typed, listed).await?.is_empty() {
            return Err(mistake(message!(listed_values_invalid, declared = typed.declared)));
        }
        if !rules.is_in_order(tx, column).await? {
            return Err(mistake(message!(range_order)));
        }
        Ok(rules)
    }

    /// As far as it needs no database.
    pub fn of_type(
        written: ColumnRules,
        read_as: ColumnType,
        lookup: Option<Lookup>,
        options: &ValueOptions,
    ) -> Result<Self, Message> {
        let ordered = read_as.is_number() || read_as.has_date() || matches!(read_as, ColumnType::Time(_));
        if (written.min.is_some() || written.max.is_some()) && (!ordered || lookup.is_some()) {
            return Err(message!(range_needs_order));
        }
        let spell = |setting: &str, text: &String| {
            spell(&read_as, text, options).map_err(|fault| Reason::cell(&Field::new(setting), text, fault).message())
        };
        let one = |setting: &str, text: &Option<String>| text.as_ref().map(|text| spell(setting, text)).transpose();
        let (default, min, max) =
            (one("default", &written.default)?, one("min", &written.min)?, one("max", &written.max)?);
        let allowed = written.choices().iter().map(|text| spell("allowed", text)).collect::<Result<_, _>>()?;
        let mut map = HashMap::new();
        for (word, value) in &written.map {
            let value = if value.is_empty() { String::new() } else { spell("map", value)? };
            map.entry(word.to_lowercase()).or_insert_with(|| value.clone());
            map.insert(word.clone(), value);
        }
        let pattern = written.pattern.as_deref().map(whole_match).transpose().map_err(|error| error.to_string())?;
        let mut rules = Self { written, read_as, lookup, default: None, min, max, allowed, pattern, map };
        if let Some(mut default) = default {
            if let Some(fault) = rules.faults(&mut default).next() {
                return Err(Reason::cell(&Field::new("default"), &default, fault).message());
            }
            rules.default = Some(default);
        }
        Ok(rules)
    }

    /// For the values that a hook gives the column.
    pub fn reader(&self, options: &ValueOptions) -> ColumnReader {
        let reader = plain_reader(&self.read_as, options);
        if self.allowed.is_empty() { reader.keep_scale() } else { reader }
    }

    /// The value that a cell's word stands for. An empty one stands for an empty cell.
    pub fn mapped(&self, cell: Cell<'_>) -> Option<&str> {
        let word = cell.to_string();
        self.map.get(word.trim()).or_else(|| self.map.get(&word.trim().to_lowercase())).map(String::as_str)
    }

    /// Each word of the map that stands for a value, with that value.
    pub fn words(&self) -> impl Iterator<Item = (&String, &String)> {
        self.written.map.keys().filter_map(|word| Some((word, self.map.get(word).filter(|value| !value.is_empty())?)))
    }

    /// Whether [`faults`](Self::faults) can find any.
    pub fn restricts(&self) -> bool {
        self.pattern.is_some() || !self.allowed.is_empty()
    }

    /// The rules that a value breaks. One that is allowed but for its case takes the template's spelling.
    pub fn faults(&self, value: &mut String) -> impl Iterator<Item = Fault> + use<> {
        let mut unlisted = None;
        if !self.allowed.is_empty() && !self.allowed.contains(value) {
            let lower = value.to_lowercase();
            match self.allowed.iter().filter(|allowed| allowed.to_lowercase() == lower).collect::<Vec<_>>()[..] {
                [allowed] => value.clone_from(allowed),
                _ => unlisted = Some(Fault::NotAllowed { choices: self.written.choices().into() }),
            }
        }
        let unmatched = self.pattern.as_ref().is_some_and(|pattern| !pattern.is_match(value));
        unlisted.into_iter().chain(unmatched.then(|| Fault::Pattern { hint: self.written.pattern_hint.clone() }))
    }

    async fn is_in_order(&self, tx: &mut PgConnection, column: &Column) -> Result<bool> {
        let values = [&self.min, &self.default, &self.max].into_iter().flatten();
        let values: Vec<String> = values.map(|text| format!("{}::{}", sql::literal(text), column.base)).collect();
        if values.len() < 2 {
            return Ok(true);
        }
        let ascending = sql::all(values.windows(2).map(|pair| sql::join(pair, " <= ")));
        Ok(sql::query(&format!("SELECT WHERE {ascending}")).fetch_optional(tx).await?.is_some())
    }
}

/// A template or a hook means the same whichever way a file spells its numbers and dates.
pub(crate) fn plain_reader(read_as: &ColumnType, options: &ValueOptions) -> ColumnReader {
    let (time_zone, repertoire) = (options.time_zone.clone(), options.repertoire);
    let options = ValueOptions { decimal: Some(DecimalMark::Point), time_zone, repertoire, ..ValueOptions::default() };
    ColumnReader::new(read_as.clone(), &options)
}

pub(crate) fn read_plain(reader: &mut ColumnReader, cell: Cell<'_>, out: &mut String) -> rows::Value {
    match reader.read(cell, out) {
        Reading::Unsettled if *reader.column_type() == ColumnType::Boolean => rows::Value::Fault(Fault::NotABoolean),
        Reading::Unsettled => rows::Value::Fault(Fault::NotADate),
        reading => reading.into(),
    }
}

pub(super) fn spell(read_as: &ColumnType, text: &str, options: &ValueOptions) -> Result<String, Fault> {
    let mut value = String::new();
    match read_plain(&mut plain_reader(read_as, options), Cell::Text(text), &mut value) {
        rows::Value::Text => Ok(value),
        rows::Value::Empty => Err(Fault::Required),
        rows::Value::Fault(fault) => Err(fault),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(allowed: &[&str], pattern: Option<&str>) -> Rules {
        let (written, lookup, default, min, max, map) = Default::default();
        let (allowed, pattern) =
            (allowed.iter().map(|it| it.to_string()).collect(), pattern.map(|it| whole_match(it).unwrap()));
        Rules { written, read_as: ColumnType::Boolean, lookup, default, min, max, allowed, pattern, map }
    }

    fn judged(rules: &Rules, value: &str) -> (String, Vec<&'static str>) {
        let mut value = value.to_owned();
        let faults = rules.faults(&mut value).map(|fault| fault.code()).collect();
        (value, faults)
    }

    #[test]
    fn a_value_takes_the_case_of_the_one_allowed_value_that_it_fits() {
        let rules = rules(&["East", "MB", "Mb"], None);
        assert_eq!(judged(&rules, "EAST"), ("East".into(), vec![]));
        assert_eq!(judged(&rules, "Mb"), ("Mb".into(), vec![]));
        assert_eq!(judged(&rules, "mb"), ("mb".into(), vec!["not_allowed"]));
    }

    #[test]
    fn a_pattern_must_match_the_whole_value() {
        let rules = rules(&[], Some(r"A\d|B"));
        assert_eq!(["A1", "B", "A12", "xB", "B\n"].map(|value| judged(&rules, value).1.len()), [0, 0, 1, 1, 1]);
    }
}

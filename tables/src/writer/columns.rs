//! The columns that a kind declares in place of a table's.

use std::cmp::Ordering;
use std::sync::Arc;

use serde::Deserialize;
use waybill_api::{Error, Language, Result, Source};
use waybill_imports::{self as imports, Columns, Destination};
use waybill_messages::Message;
use waybill_sheets::ReadOptions;
use waybill_sheets::problem::Fault;
use waybill_sheets::read::Limits;
use waybill_sheets::rows::{ColumnSpec, Matcher, Presence, RowReader, Schema};
use waybill_sheets::values::{ColumnType, ValueOptions, rfc3339};
use waybill_sheets::write::BlankColumn;

use super::WriterImport;
use super::parser::RowParser;
use crate::import::ColumnRules;
use crate::import::rules::Rules;
use crate::import::target::reading;
use crate::{sql, zone};

#[derive(Clone, Debug)]
pub struct DeclaredColumn {
    pub name: String,
    pub value_type: ValueType,
    pub rules: ColumnRules,
}

/// How the column's cells are read, in a kind that has no table.
#[derive(Clone, Copy, Debug, Default, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ValueType {
    #[default]
    Text,
    #[serde(alias = "bigint")]
    Integer,
    /// A decimal number, with all its digits.
    #[serde(alias = "decimal")]
    Numeric,
    /// A floating-point number.
    Number,
    Boolean,
    Date,
    Time,
    Timestamp,
    Timestamptz,
    Uuid,
    #[serde(alias = "jsonb")]
    Json,
}

impl ValueType {
    fn column_type(self) -> ColumnType {
        match self {
            Self::Text => ColumnType::Text { max: None, padded: false },
            Self::Integer => ColumnType::Integer { bits: 64 },
            Self::Numeric => ColumnType::Numeric(None),
            Self::Number => ColumnType::Double,
            Self::Boolean => ColumnType::Boolean,
            Self::Date => ColumnType::Date,
            Self::Time => ColumnType::Time(6),
            Self::Timestamp => ColumnType::Timestamp(6),
            Self::Timestamptz => ColumnType::TimestampTz(6),
            Self::Uuid => ColumnType::Uuid,
            Self::Json => ColumnType::Json,
        }
    }
}

impl DeclaredColumn {
    pub(super) fn blank(&self) -> BlankColumn {
        let header = self.rules.headers.first().unwrap_or(&self.name).clone();
        self.rules.blank_column(header, self.value_type.column_type(), self.is_required(), None)
    }

    fn is_required(&self) -> bool {
        self.rules.required && self.rules.default.is_none()
    }

    fn resolve(&self, values: &ValueOptions) -> Result<Rules, Message> {
        let ColumnRules { lookup, split, .. } = &self.rules;
        let needs_table = !self.rules.is_read_as_it_stands() || lookup.is_some() || split.is_some();
        let rules = match self.rules.conflict().or(needs_table.then(|| message!(writer_rule_unfit))) {
            Some(mistake) => Err(mistake),
            None => Rules::of_type(self.rules.clone(), self.value_type.column_type(), None, values),
        };
        rules.map_err(|message| message!(about, subject = format!("columns.{}", self.name), message))
    }
}

pub(super) fn check(columns: &[DeclaredColumn]) -> Result<(), Message> {
    if columns.is_empty() {
        return Err(message!(writer_needs_columns));
    }
    columns.iter().try_for_each(|column| column.resolve(&ValueOptions::default()).map(drop))
}

/// The columns as one task reads them.
pub(super) struct Declared {
    pub columns: Vec<DeclaredColumn>,
    pub rules: Vec<Rules>,
    pub values: ValueOptions,
    schema: Schema,
    read: ReadOptions,
    limits: Limits,
    language: Language,
}

impl Declared {
    pub async fn resolve(kind: &WriterImport, source: &Source) -> Result<Arc<Self>> {
        let read = reading(&kind.reading, source)?;
        let mut tx = sql::reading(source, sql::SESSION_ZONE).await?;
        let zone = zone::resolve(&mut tx, read.time_zone.as_deref()).await?;
        tx.rollback().await?;
        // The values do not go to this database, so its encoding does not limit them.
        let values = ValueOptions { repertoire: None, ..imports::value_options(source, &read, Some(zone)) };
        let rules = kind.columns.iter().map(|column| column.resolve(&values));
        let rules = rules.collect::<Result<_, _>>().map_err(Error::reject)?;
        let spec = |column: &DeclaredColumn| ColumnSpec {
            name: column.name.clone(),
            aliases: column.rules.headers.clone(),
            comment: None,
            column_type: column.value_type.column_type(),
            presence: if column.is_required() { Presence::Required } else { Presence::Optional },
            has_default: column.rules.default.is_some(),
            is_identifier: false,
            sensitive: column.rules.sensitive,
            keeps_scale: column.rules.choices().is_empty(),
        };
        let columns = kind.columns.iter().map(spec).collect();
        let schema = Schema { name: message!(this_import).english(), is_limited: false, columns };
        Matcher::new(&schema, &read).map_err(Error::reject)?;
        let (columns, limits, language) = (kind.columns.clone(), kind.limits, source.language());
        Ok(Arc::new(Self { columns, rules, values, schema, read, limits, language }))
    }

    /// What a column comes to whose cell has been read as this value, or is empty, with all that is wrong with it.
    pub fn judge(&self, column: usize, value: Option<String>) -> (Option<String>, Vec<Fault>) {
        let rules = &self.rules[column];
        let Some(mut value) = value else {
            return (
                rules.default.clone(),
                Vec::from_iter(self.columns[column].is_required().then_some(Fault::Required)),
            );
        };
        let mut faults: Vec<Fault> = rules.faults(&mut value).collect();
        let is_beyond = |end: &Option<String>, side| {
            end.as_ref().is_some_and(|end| compare(&rules.read_as, &value, end).is_none_or(|order| order == side))
        };
        if is_beyond(&rules.min, Ordering::Less) || is_beyond(&rules.max, Ordering::Greater) {
            faults.push(Fault::OutOfRange { min: rules.written.min.clone(), max: rules.written.max.clone() });
        }
        (Some(value), faults)
    }
}

/// Of two values as a reader spells them. `None` if either is no number, or no day of the calendar.
fn compare(column_type: &ColumnType, one: &str, other: &str) -> Option<Ordering> {
    match column_type {
        ColumnType::Integer { .. } => Some(one.parse::<i64>().ok()?.cmp(&other.parse().ok()?)),
        ColumnType::Numeric(_) | ColumnType::Double => one.parse::<f64>().ok()?.partial_cmp(&other.parse().ok()?),
        ColumnType::TimestampTz(_) => {
            Some(rfc3339(one)?.trim_end_matches('Z').cmp(rfc3339(other)?.trim_end_matches('Z')))
        }
        _ => one.starts_with(|c: char| c.is_ascii_digit()).then(|| one.cmp(other)),
    }
}

impl Destination for Declared {
    type Parser = RowParser;

    fn columns(&self) -> Columns {
        let choices = self.columns.iter().map(|column| column.blank().offered(self.language)).collect();
        let (schema, read, values) = (self.schema.clone(), self.read.clone(), self.values.clone());
        Columns { schema, sources: Vec::new(), choices, read, values, limits: self.limits }
    }

    fn parser(self: Arc<Self>, reader: RowReader) -> Result<RowParser> {
        Ok(RowParser { declared: self, reader })
    }
}

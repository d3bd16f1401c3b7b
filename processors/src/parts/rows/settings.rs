//! How one task's file is read.

use std::path::Path;

use serde_json::Value;
use waybill_api::{Error, Kind, Param, ParamType, Result, Source};

use super::schema::Schema;
use crate::read::{Limits, ReadError, ReadOptions, Sheet};
use crate::values::ValueOptions;

const READING: [&str; 7] = ["sheet", "encoding", "separator", "header_row", "columns", "null", "no_trim"];
const DATE_ORDER: &str = "date_order";
const DECIMAL: &str = "decimal";

/// Adds the parameters that settle how a file is read. One that the kind declares itself keeps its default.
pub(super) fn declare(mut kind: Kind) -> Kind {
    for name in READING.into_iter().chain([DATE_ORDER, DECIMAL]) {
        if kind.params.iter().all(|param| param.name != name) {
            kind = kind.param(Param::new(name, ParamType::Text).optional());
        }
    }
    kind
}

pub(super) struct Settings {
    pub schema: Schema,
    pub values: ValueOptions,
    name: String,
    read: ReadOptions,
    limits: Limits,
}

impl Settings {
    pub fn new(source: &Source, schema: Schema, record: Option<String>, limits: Limits) -> Result<Self> {
        let mut read = ReadOptions { record, ..ReadOptions::default() };
        for (name, value) in source.params().iter().filter(|(name, _)| READING.contains(&name.as_str())) {
            read.set(name, value).map_err(Error::reject)?;
        }
        let word = |name| source.params().get(name).and_then(Value::as_str);
        let values = ValueOptions {
            date_order: word(DATE_ORDER).map(str::parse).transpose().map_err(Error::reject)?,
            decimal: word(DECIMAL).map(str::parse).transpose().map_err(Error::reject)?,
            ..ValueOptions::default()
        };
        Ok(Self { schema, values, name: source.name().to_owned(), read, limits })
    }

    pub fn open(&self, path: &Path) -> Result<Sheet, ReadError> {
        Sheet::open(path, &self.name, &self.read, &self.limits, &|header| self.schema.find(header).is_some())
    }
}

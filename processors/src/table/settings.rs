//! A task's template with its own reading options laid over it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use waybill_api::{Error, Result, Source};

use super::Template;
use crate::problem::shorten;
use crate::read::ReadOptions;

const OPTIONS: &str = "sheet, encoding, null, no_trim, columns, record, separator, header_row, date_order, decimal, \
                       time_zone, headers";

pub(super) struct Settings {
    pub template: Template,
    pub read: ReadOptions,
    /// The owner's own mapping from a file's header to a column, or to "" for none.
    pub headers: BTreeMap<String, String>,
}

impl Settings {
    /// The parameters may come from anyone, so they say only how the file is read, never where it goes.
    pub fn of(source: &Source) -> Result<Self> {
        if source.template().is_null() {
            return Err(Error::reject("no table is named: use `waybill import --table`, or a kind of waybill.toml"));
        }
        let template = Template::deserialize(source.template()).map_err(|error| Error::reject(error.to_string()))?;
        let read = ReadOptions {
            sheet: template.sheet.clone(),
            encoding: template.encoding.clone(),
            null: template.null.clone(),
            no_trim: template.no_trim,
            record: template.record.clone(),
            ..ReadOptions::default()
        };
        let mut settings = Self { template, read, headers: BTreeMap::new() };
        for (name, value) in source.params().iter().filter(|(_, value)| !value.is_null()) {
            settings.set(name, value)?;
        }
        Ok(settings)
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let wrong = |expected: &str| Error::reject(format!("`{name}` must be {expected}, not \"{}\"", shorten(&text)));
        let word = |valid: bool, expected: &str| {
            let single = !(value.is_array() || value.is_object() || text.contains('\0'));
            if valid && single { Ok(Some(text.clone())) } else { Err(wrong(expected)) }
        };
        match name {
            "sheet" => self.read.sheet = word(true, "a sheet's name")?,
            "null" => self.read.null = word(true, "a text")?,
            "record" => self.read.record = word(true, "an element's name")?,
            "time_zone" => self.template.time_zone = word(true, "a zone such as Asia/Shanghai")?,
            "date_order" => self.template.date_order = word(matches!(&*text, "dmy" | "mdy"), "dmy or mdy")?,
            "decimal" => self.template.decimal = word(matches!(&*text, "point" | "comma"), "point or comma")?,
            "encoding" => {
                let known = encoding_rs::Encoding::for_label_no_replacement(text.as_bytes()).is_some();
                self.read.encoding = word(known, "an encoding such as utf-8, gbk or windows-1252")?;
            }
            "no_trim" => self.read.no_trim = text.parse().map_err(|_| wrong("true or false"))?,
            "header_row" => {
                let row = text.trim().parse().ok().filter(|row| *row > 0);
                self.read.header_row = Some(row.ok_or_else(|| wrong("a row number from 1"))?);
            }
            "separator" => {
                let separator = if matches!(&*text, "tab" | "\\t") { Ok('\t') } else { text.parse() };
                self.read.separator = Some(separator.map_err(|_| wrong("one character, or `tab`"))?);
            }
            "columns" if text.starts_with('[') || !value.is_string() => {
                self.read.columns = Some(serde_json::from_str(&text).map_err(|_| wrong("a list of column names"))?);
            }
            "columns" => self.read.columns = Some(text.split(',').map(|name| name.trim().to_owned()).collect()),
            "headers" => {
                self.headers = serde_json::from_str(&text).map_err(|_| wrong("an object from header to column"))?;
            }
            _ => {
                let name = shorten(name);
                return Err(Error::reject(format!("unknown parameter `{name}`: a table import takes {OPTIONS}")));
            }
        }
        Ok(())
    }
}

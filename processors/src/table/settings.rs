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
            "time_zone" => self.template.time_zone = word(true, "a zone such as Asia/Shanghai")?,
            "date_order" => self.template.date_order = word(matches!(&*text, "dmy" | "mdy"), "dmy or mdy")?,
            "decimal" => self.template.decimal = word(matches!(&*text, "point" | "comma"), "point or comma")?,
            "headers" => {
                self.headers = serde_json::from_str(&text).map_err(|_| wrong("an object from header to column"))?;
            }
            _ if self.read.set(name, value).map_err(Error::reject)? => {}
            _ => {
                let name = shorten(name);
                return Err(Error::reject(format!("unknown parameter `{name}`: a table import takes {OPTIONS}")));
            }
        }
        Ok(())
    }
}

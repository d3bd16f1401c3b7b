//! A template with a task's own parameters and scope.

use serde_json::Value;
use waybill_api::{Error, Result, Source};
use waybill_messages::message;
use waybill_sheets::problem::shorten;

use super::ExportTemplate;

pub(super) struct Request<'a> {
    pub template: ExportTemplate,
    pub source: &'a Source,
    /// Whether the kind is only being checked, at start-up, with no owner and no parameters.
    trial: bool,
}

impl<'a> Request<'a> {
    pub fn new(mut template: ExportTemplate, source: &'a Source) -> Result<Self> {
        if let Some(format) = text(source, "format") {
            template.format = format.parse().map_err(Error::reject)?;
        }
        for (name, switch) in [("raw", &mut template.raw), ("bom", &mut template.bom)] {
            if let Some(text) = text(source, name) {
                let wrong = |_| Error::reject(message!(not_a_flag, name, text = shorten(&text)));
                *switch = text.parse().map_err(wrong)?;
            }
        }
        Ok(Self { template, source, trial: source.owner().is_empty() && source.task_id() == 0 })
    }

    /// What a name stands for. A parameter that was left out is NULL, and none can stand in for the scope.
    pub fn value(&self, name: &str) -> Result<Option<String>> {
        if !self.template.scope().iter().any(|scoped| scoped == name) {
            return Ok(text(self.source, name));
        }
        match self.source.scope().get(name) {
            _ if self.trial => Ok(None),
            None => Err(Error::reject(message!(export_needs_scope, name))),
            value => Ok(value.cloned()),
        }
    }
}

fn text(source: &Source, name: &str) -> Option<String> {
    match source.params().get(name)? {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        value => Some(value.to_string()),
    }
}

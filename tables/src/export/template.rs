//! The settings of an export, as `waybill.toml` gives them.

use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use waybill_api::{Error, Result, Source};
use waybill_sheets::problem::shorten;
use waybill_sheets::write::Ending;

use crate::placeholders::Query;

/// What an export reads, and how it writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ExportTemplate {
    /// The table or view: `name` or `schema.name`. Give this or `query`.
    pub export: Option<String>,
    /// One `SELECT`, in which `:name` stands for the value of a parameter or of the scope.
    #[serde(deserialize_with = "query")]
    pub query: Option<String>,
    /// The template of an import, whose table is written as that import reads it.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub of_import: Option<serde_json::Value>,
    /// The columns to write, in this order. Empty writes all.
    pub columns: Vec<String>,
    /// The columns by which the rows are sorted.
    pub order_by: Vec<String>,
    /// The names whose values come from the owner's scope. One that the query does not use as `:name` must be a
    /// column, and only the rows that hold the value are written. An empty list shares the rows among all scopes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<String>>,
    /// The format of a task that names none.
    #[schema(value_type = String)]
    pub format: Ending,
    /// Whether CSV text that a spreadsheet would run as a formula is left as it is.
    pub raw: bool,
    /// Whether CSV starts with a byte order mark, by which Excel knows UTF-8.
    pub bom: bool,
    /// The zone in which `timestamptz` values are shown. The default is the database's.
    pub time_zone: Option<String>,
}

impl ExportTemplate {
    /// The names that the query takes from a task's parameters. The kind must declare each.
    pub fn parameters(&self) -> Vec<String> {
        let query = self.query.as_deref().and_then(|sql| Query::parse(sql).ok());
        query.map(|query| query.names_besides(self.scope())).unwrap_or_default()
    }

    pub(super) fn scope(&self) -> &[String] {
        self.scope.as_deref().unwrap_or_default()
    }
}

fn query<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let sql = Option::<String>::deserialize(input)?;
    sql.as_deref().map(Query::parse).transpose().map_err(|mistake| de::Error::custom(mistake.english()))?;
    Ok(sql)
}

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

//! The settings of an export, as `waybill.toml` gives them.

use serde::de::{self, Deserializer};
use serde::{Deserialize, Serialize};
use waybill_api::{Error, Result, Source};
use waybill_imports::Validation;
use waybill_sheets::problem::shorten;
use waybill_sheets::write::Ending;

use crate::placeholders::Query;
use crate::sql::parameter;

/// What an export reads, and how it writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ExportTemplate {
    /// A table or a view, as `name` or `schema.name`.
    pub export: Option<String>,
    /// One `SELECT`, in place of `export`.
    #[serde(deserialize_with = "query")]
    pub query: Option<String>,
    /// The template of an import, whose table is written as that import reads it.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub of_import: Option<serde_json::Value>,
    /// The columns to write, in order. By default: all.
    pub columns: Vec<String>,
    /// The columns to sort by, ascending. By default: the query's order. A table has none.
    pub order_by: Vec<String>,
    /// The names that take their values from the owner's scope. `[]` shares the export among all scopes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Vec<String>>,
    /// `xlsx`, `parquet`, `csv`, `tsv`, `json` or `jsonl`, or a text format with `.gz`. A task's parameter of this name
    /// overrides it. The default is `xlsx`.
    #[schema(value_type = String)]
    pub format: Ending,
    /// Leaves CSV text as it is, even if a spreadsheet would run it. A task's parameter of this name overrides it. The
    /// default is `false`.
    pub raw: bool,
    /// Starts CSV with a byte order mark, by which Excel knows UTF-8. A task's parameter of this name overrides it. The
    /// default is `false`.
    pub bom: bool,
    /// The zone in which `timestamptz` values are shown. By default: the database's.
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
        if let Some(format) = parameter(source, "format") {
            template.format = format.parse().map_err(Error::reject)?;
        }
        for (name, switch) in [("raw", &mut template.raw), ("bom", &mut template.bom)] {
            if let Some(text) = parameter(source, name) {
                let wrong = |_| Error::reject(message!(not_a_flag, name, text = shorten(&text)));
                *switch = text.parse().map_err(wrong)?;
            }
        }
        Ok(Self { template, source, trial: !Validation::of(source).is_of_request() })
    }

    /// What a name stands for. A parameter that was left out is NULL, and none can stand in for the scope.
    pub fn value(&self, name: &str) -> Result<Option<String>> {
        if !self.template.scope().iter().any(|scoped| scoped == name) {
            return Ok(parameter(self.source, name));
        }
        match self.source.scope().get(name) {
            _ if self.trial => Ok(None),
            None => Err(Error::reject(message!(export_needs_scope, name))),
            value => Ok(value.cloned()),
        }
    }
}

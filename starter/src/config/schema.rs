//! A JSON Schema of `waybill.toml`, from the types that read it. Their comments are its descriptions.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use utoipa::ToSchema;
use waybill_sheets::ReadOptions;
use waybill_tables::export::ExportTemplate;
use waybill_tables::import::{ColumnRules, Template};
use waybill_tables::statement::StatementTemplate;
use waybill_tables::writer::ValueType;

use super::Sections;
use super::calls::EndpointTable;
use super::kinds::Common;
use crate::run_options::RunOptions;

/// The rules of a column that need no table.
const PLAIN_RULES: [&str; 10] =
    ["headers", "required", "default", "pattern", "pattern_hint", "min", "max", "allowed", "map", "sensitive"];

#[derive(Default)]
struct Definitions(BTreeMap<String, Value>);

pub(crate) fn document() -> serde_json::Result<Value> {
    let mut all = Definitions::default();
    let mut common: Map<String, Value> =
        [all.keys::<Common>(), all.keys::<RunOptions>()].into_iter().flatten().collect();
    // A form has only strings.
    common["max_errors"]["type"] = json!(["string", "integer"]);
    common["max_errors"].as_object_mut().map(|schema| schema.remove("pattern"));
    let kind = |required: &[&str], own: Vec<Map<String, Value>>| {
        let keys: Map<String, Value> = own.into_iter().flatten().chain(common.clone()).collect();
        closed(required, keys)
    };
    let call = |name: &str, endpoint: &Value| Map::from_iter([(name.to_owned(), endpoint.clone())]);
    let (endpoint, mut rules) = (all.define::<EndpointTable>(), all.keys::<ColumnRules>());
    rules.retain(|key, _| PLAIN_RULES.contains(&key.as_str()));
    rules.insert("type".into(), all.define::<ValueType>());
    let columns = json!({ "type": "object", "additionalProperties": closed(&[], rules) });
    let kinds = [
        kind(&["table"], vec![all.keys::<Template>(), reading(), call("hook", &endpoint)]),
        kind(&["export"], vec![all.keys::<ExportTemplate>()]),
        kind(&["query"], vec![all.keys::<ExportTemplate>()]),
        kind(&["sql"], vec![all.keys::<StatementTemplate>()]),
        kind(
            &["writer", "columns"],
            vec![call("writer", &endpoint), call("columns", &columns), reading(), call("hook", &endpoint)],
        ),
        kind(&[], Vec::new()),
    ];
    let mut sections = all.keys::<Sections>();
    sections.insert("kinds".into(), json!({ "type": "object", "additionalProperties": { "anyOf": kinds } }));
    let mut document = closed(&[], sections);
    document["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
    (document["title"], document["$defs"]) = ("waybill.toml".into(), json!(all.0));
    serde_json::from_str(&document.to_string().replace("#/components/schemas/", "#/$defs/"))
}

/// The schemas of all the tables, by their types' names.
#[cfg(test)]
pub(crate) fn types() -> BTreeMap<String, Value> {
    fn add<T: ToSchema>(all: &mut Definitions) {
        let schema = all.define::<T>();
        all.0.insert(T::name().into(), schema);
    }
    let mut all = Definitions::default();
    let kinds = [add::<Template>, add::<ExportTemplate>, add::<StatementTemplate>, add::<EndpointTable>];
    [add::<Sections>, add::<Common>, add::<RunOptions>].iter().chain(&kinds).for_each(|add| add(&mut all));
    all.0
}

fn closed(required: &[&str], keys: Map<String, Value>) -> Value {
    json!({ "type": "object", "required": required, "properties": keys, "additionalProperties": false })
}

impl Definitions {
    /// The type's schema. Those that it refers to are noted.
    fn define<T: ToSchema>(&mut self) -> Value {
        let mut schemas = Vec::new();
        T::schemas(&mut schemas);
        self.0.extend(schemas.into_iter().map(|(name, schema)| (name, json!(schema))));
        json!(T::schema())
    }

    fn keys<T: ToSchema>(&mut self) -> Map<String, Value> {
        self.define::<T>()["properties"].as_object().cloned().unwrap_or_default()
    }
}

/// Most options take several spellings, such as a list or names with commas between them.
fn reading() -> Map<String, Value> {
    let key = |(option, key): (clap::Arg, String)| {
        let mut schema = json!({ "description": option.get_help().map(ToString::to_string) });
        let choices: Vec<String> = option.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
        match option.get_action() {
            clap::ArgAction::SetTrue => schema["type"] = "boolean".into(),
            _ if choices.is_empty() => {}
            _ => schema["enum"] = choices.into(),
        }
        (key, schema)
    };
    let named = ReadOptions::described().into_iter().map(|option| {
        let key = Template::reading_key(option.get_id().as_str()).to_owned();
        (option, key)
    });
    named.map(key).collect()
}

/// A value that is read as text, however it is written.
#[derive(ToSchema)]
#[serde(untagged)]
#[allow(dead_code, reason = "it only describes values")]
pub(super) enum Scalar {
    Text(String),
    Number(f64),
    Switch(bool),
}

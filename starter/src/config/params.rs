//! Declared parameters: `params.since = "date"`, or a table with more.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use waybill_activities::days_ago;
use waybill_api::{Param, ParamType};

#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, toml::Value>")]
pub(super) struct ParamsTable(pub Vec<Param>);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ParamTable {
    #[serde(rename = "type")]
    value_type: ParamType,
    required: Option<bool>,
    default: Option<toml::Value>,
    identifying: bool,
}

impl TryFrom<BTreeMap<String, toml::Value>> for ParamsTable {
    type Error = String;

    fn try_from(params: BTreeMap<String, toml::Value>) -> Result<Self, String> {
        params.into_iter().map(|(name, declared)| param(&name, declared)).collect::<Result<_, _>>().map(Self)
    }
}

fn param(name: &str, declared: toml::Value) -> Result<Param, String> {
    let table = match declared {
        toml::Value::String(word) => word.parse().map(|value_type| ParamTable { value_type, ..ParamTable::default() }),
        other => other.try_into().map_err(|error: toml::de::Error| error.message().to_owned()),
    };
    let table = table.map_err(|mistake| format!("the parameter `{name}`: {mistake}"))?;
    let mut param = Param::new(name, table.value_type);
    param.identifying = table.identifying;
    param.default = table.default.map(json);
    if days_ago(&param).is_none() {
        param.default =
            param.default.as_ref().map(|default| param.coerce(default)).transpose().map_err(|error| error.english())?;
    }
    param.required = param.default.is_none() && table.required.unwrap_or(true);
    Ok(param)
}

/// A bare date or time becomes its text.
pub(super) fn json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(time) => time.to_string().into(),
        other => serde_json::to_value(other).unwrap_or_default(),
    }
}

use chrono::{DateTime, NaiveDate};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use waybill_messages::{Message, message};

use crate::keywords::keywords;

/// A task's parameters, by name.
pub type Params = serde_json::Map<String, Value>;

keywords! {
    /// What a parameter holds. Text from a command line or a form is converted to it.
    #[derive(Default)]
    ParamType {
        /// A string.
        #[default]
        Text = "text",
        /// A 64-bit whole number.
        Integer = "integer",
        /// A finite floating-point number.
        Number = "number",
        /// `true` or `false`.
        Boolean = "boolean",
        /// A string such as `2024-01-31`.
        Date = "date",
        /// An RFC 3339 string such as `2024-01-31T09:00:00Z`.
        Timestamp = "timestamp",
    }
}

/// A parameter that a kind or a job takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Param {
    /// Its name.
    pub name: String,
    /// What it holds.
    #[serde(rename = "type")]
    pub value_type: ParamType,
    /// Whether a creation without it is refused.
    pub required: bool,
    /// The value when none is given.
    pub default: Option<Value>,
    /// Whether it is part of the instance key.
    pub identifying: bool,
    /// Whether it is one of the options that say how a file is read, which Waybill adds to an import.
    #[serde(default)]
    pub reading: bool,
}

impl Param {
    /// A required parameter.
    pub fn new(name: impl Into<String>, value_type: ParamType) -> Self {
        Self { name: name.into(), value_type, required: true, default: None, identifying: false, reading: false }
    }

    /// It may be left out.
    #[must_use]
    pub fn optional(mut self) -> Self {
        self.required = false;
        self
    }

    /// It has this value when left out.
    #[must_use]
    pub fn default_value(mut self, value: impl Into<Value>) -> Self {
        self.default = Some(value.into());
        self.optional()
    }

    /// Tasks of one owner and kind that agree in all identifying parameters are the same instance.
    #[must_use]
    pub fn identifying(mut self) -> Self {
        self.identifying = true;
        self
    }

    /// A reading option.
    #[doc(hidden)]
    pub fn reading(name: impl Into<String>) -> Self {
        Self { reading: true, ..Self::new(name, ParamType::Text).optional() }
    }

    /// The value in its one spelling, so that equal values make equal instance keys.
    #[doc(hidden)]
    pub fn coerce(&self, value: &Value) -> Result<Value, Message> {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(_) | Value::Bool(_) => value.to_string(),
            _ if self.reading => value.to_string(),
            _ => return Err(message!(parameter_not_single, name = self.name)),
        };
        let trimmed = text.trim();
        let (converted, expected) = match self.value_type {
            ParamType::Text => return Ok(text.into()),
            ParamType::Integer => (trimmed.parse::<i64>().ok().map(Value::from), message!(a_whole_number)),
            ParamType::Number => {
                (trimmed.parse::<f64>().ok().filter(|n| n.is_finite()).map(Value::from), message!(a_number))
            }
            ParamType::Boolean => {
                (trimmed.to_lowercase().parse::<bool>().ok().map(Value::from), message!(true_or_false))
            }
            ParamType::Date => {
                let date = trimmed.parse::<NaiveDate>().ok().filter(|_| trimmed.find('-') == Some(4));
                (date.map(|date| date.to_string().into()), message!(a_date))
            }
            ParamType::Timestamp => (
                DateTime::parse_from_rfc3339(trimmed).ok().map(|time| time.to_utc().to_rfc3339().into()),
                message!(a_time),
            ),
        };
        converted.ok_or_else(|| message!(parameter_type, name = self.name, expected, text = quoted(&text)))
    }
}

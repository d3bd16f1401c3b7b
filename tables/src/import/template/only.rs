//! The value of `only`.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use waybill_messages::message;

const ALL: &str = "*";

/// The columns that a file may set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Only {
    /// `"*"`, which opens them all on purpose.
    All,
    Columns(Vec<String>),
}

impl TryFrom<Value> for Only {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let columns = || Vec::deserialize(&value).map(Self::Columns).or(Err(message!(only_malformed).english()));
        if value == ALL { Ok(Self::All) } else { columns() }
    }
}

impl From<Only> for Value {
    fn from(only: Only) -> Self {
        match only {
            Only::All => ALL.into(),
            Only::Columns(columns) => columns.into(),
        }
    }
}

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Language;

/// How a task is run. What is left unset comes from its kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// Fail the task once more items than this have failed.
    #[schema(value_type = Option<String>)]
    pub max_errors: Option<ErrorLimit>,
    /// Hold after the precheck until someone confirms.
    pub confirm: bool,
    /// Keep what an undo needs. Table imports only.
    pub undoable: bool,
    /// Keep none unless `undoable` is set. Otherwise an import that changes stored rows keeps it wherever it can.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_undo: bool,
    /// Write all items in one transaction. Unless `max_errors` allows some, one failure leaves all unwritten. Table
    /// imports only.
    pub atomic: bool,
    /// Process at most this many items a second.
    #[schema(value_type = Option<u32>)]
    pub rate: Option<NonZeroU32>,
    /// The language of row messages, warnings and errors.
    pub language: Option<Language>,
}

/// How many items may fail: `25`, or `5%` of all items.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "String")]
#[non_exhaustive]
pub enum ErrorLimit {
    /// A number of items.
    Count(u64),
    /// A share of the task's total, from 0 to 100.
    Percent(f64),
}

impl ErrorLimit {
    /// The most failures that a task of `total` items tolerates.
    pub fn allowed(self, total: i64) -> i64 {
        match self {
            Self::Count(count) => i64::try_from(count).unwrap_or(i64::MAX),
            // In whole millionths, since 0.57 * 10,000 is just under 5,700 in floating point.
            Self::Percent(percent) => (i128::from(total) * (percent * 1e6).round() as i128 / 100_000_000) as i64,
        }
    }
}

impl FromStr for ErrorLimit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let limit = match text.trim().strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Self::Percent),
            None => text.trim().parse().ok().map(Self::Count),
        };
        limit.ok_or_else(|| message!(expected_error_limit).english())
    }
}

impl fmt::Display for ErrorLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl TryFrom<serde_json::Value> for ErrorLimit {
    type Error = String;

    fn try_from(value: serde_json::Value) -> Result<Self, String> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl From<ErrorLimit> for String {
    fn from(limit: ErrorLimit) -> Self {
        limit.to_string()
    }
}

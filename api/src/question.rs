//! What a task asks its owner before it writes anything.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Notice;

/// A doubt about a file. A task that has any fails, and lists them all in its `error_data`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Question {
    /// Its code and its words.
    #[serde(flatten)]
    pub notice: Notice,
    /// The first of the cells at issue.
    pub cells: Vec<CitedCell>,
    /// The ways to go on that need no change to the file.
    pub answers: Vec<Answer>,
}

/// A cell that a question is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct CitedCell {
    /// Its row's number.
    pub item_no: i64,
    /// Its column's header.
    pub header: String,
    /// The start of its text, masked if it is sensitive.
    pub value: String,
}

/// A reading option that settles a question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Answer {
    /// Its name as a parameter, such as `sheet` or `accept`.
    pub option: String,
    /// The value to give it.
    pub value: Value,
}

impl Question {
    /// Those in a task's `error_data`.
    #[doc(hidden)]
    pub fn all_in(error_data: Option<&Value>) -> Vec<Self> {
        error_data.and_then(|data| Vec::deserialize(&data["questions"]).ok()).unwrap_or_default()
    }
}

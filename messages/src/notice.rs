//! What a task tells and asks its owner, in words, and with codes for programs.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Language, Message};

/// A warning, or the reason why a task has failed as a whole. Its `Display` is the message and the advice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Notice {
    /// A stable code, such as `short_year`.
    pub code: String,
    /// What has happened, for anyone, in the task's language.
    pub message: String,
    /// How to go on, for whoever runs the command. It may name flags, settings and SQL.
    pub advice: Option<String>,
    /// The reading option that settles it, by its name as a parameter.
    pub option: Option<String>,
}

impl Notice {
    /// The message and the advice, as a task's `warnings` and `error_message` have them.
    pub fn line(&self, language: Language) -> String {
        Message::clauses([&self.message].into_iter().chain(&self.advice)).in_language(language)
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.line(Language::English))
    }
}

/// A doubt about a file. A task that has any fails, and lists them all in its `error_data`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub struct Answer {
    /// Its name as a parameter, such as `sheet` or `accept`.
    pub option: String,
    /// The value to give it.
    pub value: Value,
}

impl Question {
    /// Those in a task's `error_data`.
    pub fn all_in(error_data: Option<&Value>) -> Vec<Self> {
        error_data.and_then(|data| Vec::deserialize(&data["questions"]).ok()).unwrap_or_default()
    }
}

impl CitedCell {
    /// The cell under this header in that row.
    pub fn new(item_no: i64, header: String, value: String) -> Self {
        Self { item_no, header, value }
    }
}

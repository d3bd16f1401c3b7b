//! What a task tells its owner, with codes for programs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Stage;

/// A warning, or the reason why a task has failed as a whole. Its `Display` is the message and the advice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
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

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        let is_chinese = |advice: &str| {
            advice.contains(|c| ('\u{4e00}'..='\u{9fff}').contains(&c)) && !advice.starts_with(char::is_lowercase)
        };
        self.advice.iter().try_for_each(|advice| write!(f, "{}{advice}", if is_chinese(advice) { "；" } else { "; " }))
    }
}

/// The items that have failed for one cause in one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct FailureGroup {
    /// Where they failed.
    pub stage: Stage,
    /// The code of their [`Problem`](crate::Problem), if they have one.
    pub code: Option<String>,
    /// The column or field at fault.
    pub field: Option<String>,
    /// How many they are. An item with several problems counts in each of their groups.
    pub count: i64,
    /// The number of the first of them.
    pub item_no: i64,
    /// Why that one failed.
    pub message: String,
    /// Its value, as it may be shown, unless the message has it.
    pub value: Option<String>,
}

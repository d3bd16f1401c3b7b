use serde::Serialize;

/// What a client needs to offer a fix for a file that is refused. It becomes the task's `error_data`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum Hint {
    Encoding,
    Sheet {
        sheets: Vec<String>,
    },
    Password,
    Limit {
        limit: &'static str,
    },
    Format,
    Headers {
        /// The file's headers.
        found: Vec<String>,
        /// The columns that the file must have, and lacks.
        missing: Vec<String>,
        /// The columns that a file may have.
        columns: Vec<String>,
    },
    /// The file has values for a column that the database numbers.
    Identity,
    /// A reading option is wrong or is needed. Its name is the code.
    #[serde(untagged)]
    Option {
        code: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        column: Option<String>,
    },
}

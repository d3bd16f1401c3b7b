use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The format of a file that is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FileFormat {
    /// A workbook.
    #[default]
    Xlsx,
    /// Comma-separated UTF-8 text with a header.
    Csv,
    /// One JSON object on each line.
    Jsonl,
}

impl FileFormat {
    /// The ending of its file names, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Xlsx => "xlsx",
            Self::Csv => "csv",
            Self::Jsonl => "jsonl",
        }
    }
}

impl FromStr for FileFormat {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        [Self::Xlsx, Self::Csv, Self::Jsonl]
            .into_iter()
            .find(|format| format.extension().eq_ignore_ascii_case(word))
            .ok_or_else(|| format!("the format must be xlsx, csv or jsonl, not {word:?}"))
    }
}

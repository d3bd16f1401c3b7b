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
    /// The same with tabs.
    Tsv,
    /// One JSON array of objects.
    Json,
    /// One JSON object on each line.
    Jsonl,
    /// Parquet, with each column's type.
    Parquet,
}

impl FileFormat {
    /// The ending of its file names, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Xlsx => "xlsx",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Json => "json",
            Self::Jsonl => "jsonl",
            Self::Parquet => "parquet",
        }
    }

    /// What stands between cells, if it is CSV or its kin.
    #[doc(hidden)]
    pub fn separator(self) -> Option<u8> {
        match self {
            Self::Csv => Some(b','),
            Self::Tsv => Some(b'\t'),
            _ => None,
        }
    }
}

impl FromStr for FileFormat {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        [Self::Xlsx, Self::Csv, Self::Tsv, Self::Json, Self::Jsonl, Self::Parquet]
            .into_iter()
            .find(|format| format.extension().eq_ignore_ascii_case(word))
            .ok_or_else(|| message!(unknown_format, word = quoted(&word)).english())
    }
}

/// What the ending of a file's name promises: a format, which is compressed if it is text and `.gz` follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Ending {
    pub format: FileFormat,
    pub is_gzip: bool,
}

impl Ending {
    /// That of a file's name, if it is one that is written.
    pub fn of_name(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let (stem, gzip) = name.strip_suffix(".gz").map_or((&*name, ""), |stem| (stem, ".gz"));
        format!("{}{gzip}", stem.rsplit_once('.')?.1.replace("ndjson", "jsonl")).parse().ok()
    }
}

impl From<FileFormat> for Ending {
    fn from(format: FileFormat) -> Self {
        Self { format, is_gzip: false }
    }
}

impl FromStr for Ending {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word.strip_suffix(".gz").map(str::parse) {
            Some(Ok(FileFormat::Xlsx)) => Err(message!(workbook_takes_no_gz).english()),
            Some(Ok(FileFormat::Parquet)) => Err(message!(parquet_takes_no_gz).english()),
            Some(format) => Ok(Self { format: format?, is_gzip: true }),
            None => word.parse::<FileFormat>().map(Self::from),
        }
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.format.extension(), if self.is_gzip { ".gz" } else { "" })
    }
}

impl TryFrom<String> for Ending {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        word.parse()
    }
}

impl From<Ending> for String {
    fn from(ending: Ending) -> Self {
        ending.to_string()
    }
}

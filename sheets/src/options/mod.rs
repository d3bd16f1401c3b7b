//! How a file is read.

mod spelling;

use clap::{Arg, Args, Command, ValueEnum};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::values::{DateOrder, DecimalMark, ValueOptions};

// Each field is a flag, a field of the HTTP form, a parameter of a task and a key of a template, all at once. Its
// comment is its help. A doc comment on the struct would replace the help of the commands that take it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Args)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "How the file is read")]
pub struct ReadOptions {
    // It follows from the columns, so it is no option.
    #[arg(skip)]
    #[serde(skip)]
    pub lists: Vec<List>,

    /// The sheet [default: the first visible one]
    #[arg(long, value_name = "NAME")]
    #[serde(deserialize_with = "spelling::text")]
    pub sheet: Option<String>,

    /// The file to read in an archive [default: its only data file]
    #[arg(long, value_name = "NAME")]
    #[serde(deserialize_with = "spelling::text")]
    pub entry: Option<String>,

    /// The encoding of text, such as gbk or windows-1252 [default: UTF-8]
    #[arg(long, value_name = "LABEL")]
    #[serde(deserialize_with = "spelling::encoding")]
    pub encoding: Option<String>,

    /// The separator, such as ; or ~|~ or tab [default: the one under which the columns are found]
    #[arg(long, value_name = "TEXT")]
    #[serde(deserialize_with = "spelling::separator")]
    pub separator: Option<String>,

    /// The widths of the columns in characters, for a file that has no separator
    #[arg(long, value_name = "N,..", value_parser = spelling::split_widths, conflicts_with = "separator")]
    #[serde(deserialize_with = "spelling::widths")]
    pub widths: Option<spelling::Widths>,
    /// What encloses a cell; with none, quotes are plain text [default: double]
    #[arg(long)]
    #[serde(deserialize_with = "spelling::choice")]
    pub quote: Option<Quote>,

    /// How a quote is written inside quotes: as "" or as \" [default: double]
    #[arg(long)]
    #[serde(deserialize_with = "spelling::choice")]
    pub escape: Option<Escape>,

    /// The header's row number [default: the row in which the columns are found]
    #[arg(long, value_name = "N")]
    #[serde(deserialize_with = "spelling::row_number")]
    pub header_row: Option<u64>,

    /// How 03/04/2024 is read
    #[arg(long)]
    #[serde(deserialize_with = "spelling::choice")]
    pub date_order: Option<DateOrder>,

    /// How dates are written, such as YY/MM/DD or %y/%m/%d
    #[arg(long, value_name = "PATTERN")]
    #[serde(deserialize_with = "spelling::date_format")]
    pub date_format: Option<String>,

    /// The decimal mark
    #[arg(long)]
    #[serde(deserialize_with = "spelling::choice")]
    pub decimal: Option<DecimalMark>,

    /// Round numbers and seconds to the decimals that their columns keep
    #[arg(long)]
    #[serde(deserialize_with = "spelling::switch")]
    pub round: bool,

    /// The zone of local times, such as Asia/Shanghai [default: the database's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    #[serde(deserialize_with = "spelling::text")]
    pub time_zone: Option<String>,

    /// The columns of a file that has no header, or in place of the row --header-row, separated by commas
    #[arg(long, value_name = "COL,..", value_parser = spelling::split_names)]
    #[serde(deserialize_with = "spelling::optional_names", serialize_with = "spelling::join_names")]
    pub columns: Option<spelling::Names>,

    /// A text that stands for NULL; it may be given more than once (as a parameter: a JSON list)
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    #[serde(deserialize_with = "spelling::texts", serialize_with = "spelling::one_or_list")]
    pub null: Vec<String>,

    /// Keep the white space around text
    #[arg(long)]
    #[serde(deserialize_with = "spelling::switch")]
    pub no_trim: bool,

    /// What a key that a JSON or XML record lacks does to a stored value [default: a question]
    #[arg(long)]
    #[serde(deserialize_with = "spelling::choice")]
    pub absent: Option<Absent>,

    /// The XML element that holds one row, or the JSON key that holds the rows; either may be a path such as orders.lines
    #[arg(long, value_name = "NAME")]
    #[serde(deserialize_with = "spelling::text")]
    pub record: Option<String>,

    /// Read a header of the file, or a column letter, as this column, or as none with an empty name (as a parameter: a JSON object)
    #[arg(long = "header", value_name = "HEADER=COLUMN", value_parser = spelling::split_pair)]
    #[serde(deserialize_with = "spelling::pairs", serialize_with = "spelling::as_object")]
    pub headers: Vec<(String, String)>,

    /// A header to pass over with no warning (as a parameter: a JSON list, or names separated by commas)
    #[arg(long, value_name = "HEADER")]
    #[serde(deserialize_with = "spelling::names")]
    pub ignore: Vec<String>,
    /// Take the file as it stands where a question or a failed row has this code
    #[arg(long, value_name = "CODE,..", value_delimiter = ',', value_parser = spelling::code)]
    #[serde(deserialize_with = "spelling::codes")]
    pub accept: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Quote {
    Double,
    Single,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Escape {
    Double,
    Backslash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Absent {
    Erase,
    Keep,
}

/// A key of a JSON or XML record that holds several values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct List {
    pub name: String,
    /// Where its elements are objects, each of which gets a row: the headers of their columns, as `name.column`.
    pub headers: Vec<String>,
}

impl ReadOptions {
    /// The options that decide which cell stands in which row and column.
    pub const PLACING: [&str; 7] = ["sheet", "entry", "record", "separator", "widths", "quote", "escape"];

    /// Each option with its help and its type. The id is its name as a parameter.
    pub fn described() -> Vec<Arg> {
        Self::augment_args(Command::new("")).get_arguments().cloned().collect()
    }

    pub fn names() -> Vec<String> {
        Self::default().to_object().into_iter().map(|(name, _)| name).collect()
    }

    /// The options that are set, as a task's parameters.
    pub fn params(&self) -> Map<String, Value> {
        let (mut params, unset) = (self.to_object(), Self::default().to_object());
        params.retain(|name, value| unset.get(name) != Some(value));
        params
    }

    /// These options with some parameters laid over them. A parameter is text, or JSON of the option's type.
    pub fn with<'p>(&self, params: impl IntoIterator<Item = (&'p String, &'p Value)>) -> Result<Self, String> {
        let mut merged = self.params();
        for (name, value) in params.into_iter().filter(|(_, value)| !value.is_null()) {
            let alone = Self::deserialize(Value::from_iter([(name.clone(), value.clone())]));
            let given = alone.map_err(|error| format!("`{name}`: {error}"))?.to_object().remove(name);
            match (merged.entry(name).or_insert(Value::Null), given.unwrap_or_default()) {
                (Value::Object(pairs), Value::Object(more)) => pairs.extend(more),
                (Value::Array(codes), Value::Array(more)) if name == "accept" => codes.extend(more),
                (place, given) => *place = given,
            }
        }
        Self::deserialize(merged).map_err(|error| error.to_string())
    }

    /// What they say about values.
    pub fn values(&self) -> ValueOptions {
        ValueOptions {
            date_order: self.date_order,
            decimal: self.decimal,
            local_zone: self.time_zone.clone(),
            date_format: self.date_format.clone(),
            round: self.round,
            takes_any_currency: self.accepts("mixed_currency"),
            takes_any_unit: self.accepts("mixed_unit"),
            ..ValueOptions::default()
        }
    }

    pub fn accepts(&self, code: &str) -> bool {
        self.accept.iter().any(|accepted| accepted == code)
    }

    pub fn separator(&self) -> Option<&str> {
        self.separator.as_deref().map(spelling::spelt_separator)
    }

    fn to_object(&self) -> Map<String, Value> {
        match serde_json::to_value(self) {
            Ok(Value::Object(options)) => options,
            _ => Map::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with(options: &ReadOptions, params: Value) -> Result<ReadOptions, String> {
        options.with(params.as_object().unwrap())
    }

    #[test]
    fn an_option_means_the_same_as_text_and_as_json() {
        let texts = json!({
            "header_row": "3", "no_trim": "true", "separator": "tab", "columns": "a, b", "ignore": "x,y",
            "headers": r#"{"A": "a"}"#, "date_order": "mdy", "sheet": "2024",
        });
        let typed = json!({
            "header_row": 3, "no_trim": true, "separator": "\t", "columns": ["a", "b"], "ignore": ["x", "y"],
            "headers": { "A": "a" }, "date_order": "mdy", "sheet": 2024,
        });
        let options = with(&ReadOptions::default(), texts).unwrap();
        assert_eq!(options, with(&ReadOptions::default(), typed).unwrap());
        assert_eq!((options.separator(), options.header_row), (Some("\t"), Some(3)));
        assert_eq!(options, ReadOptions::default().with(&options.params()).unwrap());
    }

    #[test]
    fn parameters_replace_options_and_add_to_the_mapping() {
        let template = json!({ "no_trim": true, "columns": ["a,b"], "headers": { "A": "a", "B": "b" } });
        let template = with(&ReadOptions::default(), template).unwrap();
        let options = with(&template, json!({ "no_trim": false, "headers": { "B": "" }, "columns": null })).unwrap();
        assert_eq!(json!(options.params()), json!({ "columns": ["a,b"], "headers": { "A": "a", "B": "" } }));
    }

    #[test]
    fn a_wrong_value_is_refused_under_its_name() {
        let refusal = |params| with(&ReadOptions::default(), params).unwrap_err();
        assert_eq!(refusal(json!({ "decimal": "dot" })), r#"`decimal`: expected point or comma, not "dot""#);
        assert_eq!(refusal(json!({ "header_row": 0 })), r#"`header_row`: expected a row number from 1, not "0""#);
    }

    #[test]
    fn a_task_adds_to_the_codes_that_its_template_accepts_and_only_known_ones() {
        let template = with(&ReadOptions::default(), json!({ "accept": ["same_file"] })).unwrap();
        let options = with(&template, json!({ "accept": "error_text, same_file" })).unwrap();
        assert_eq!(options.accept, ["error_text", "same_file"]);
        let refusal = with(&template, json!({ "accept": "max_missing" })).unwrap_err();
        assert!(refusal.starts_with("`accept`: \"max_missing\" cannot be accepted; the codes are same_file, "));
    }

    #[test]
    fn every_flag_is_a_parameter() {
        let flags: Vec<String> = ReadOptions::described().iter().map(|arg| arg.get_id().to_string()).collect();
        assert_eq!(flags, ReadOptions::names());
    }
}

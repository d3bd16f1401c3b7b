//! How the values of options are written. Flags and forms give text, while templates and JSON may give types.

use clap::ValueEnum;
use serde::de::{Deserialize, Deserializer, Error};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::ACCEPTABLE;
use crate::problem::shorten;
use crate::values::DateFormat;

/// Under this name clap takes the list for one value.
pub type Names = Vec<String>;

/// Reads any value by its text, which for a list or an object is JSON.
fn parsed<'de, D: Deserializer<'de>, T>(
    input: D,
    expected: &str,
    parse: impl FnOnce(&str, &Value) -> Option<T>,
) -> Result<Option<T>, D::Error> {
    let Some(value) = Option::<Value>::deserialize(input)? else { return Ok(None) };
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let wrong = || D::Error::custom(format!("expected {expected}, not \"{}\"", shorten(&text)));
    parse(&text, &value).map(Some).ok_or_else(wrong)
}

pub fn text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    parsed(input, "one text", |text, value| {
        (!value.is_array() && !value.is_object() && !text.contains('\0')).then(|| text.to_owned())
    })
}

pub fn switch<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    parsed(input, "true or false", |text, _| text.parse().ok()).map(Option::unwrap_or_default)
}

pub fn row_number<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    parsed(input, "a row number from 1", |text, _| text.trim().parse().ok().filter(|row| *row > 0))
}

pub fn choice<'de, D: Deserializer<'de>, T: ValueEnum>(input: D) -> Result<Option<T>, D::Error> {
    let words = T::value_variants().iter().filter_map(|variant| Some(variant.to_possible_value()?.get_name().into()));
    parsed(input, &words.collect::<Vec<String>>().join(" or "), |text, _| T::from_str(text, false).ok())
}

pub fn encoding<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    parsed(input, "an encoding such as utf-8, gbk or windows-1252", |label, _| {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(|_| label.to_owned())
    })
}

pub fn date_format<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    parsed(input, "a pattern with a year and a month, such as DD.MM.YY or %d.%m.%y", |pattern, _| {
        DateFormat::new(pattern).map(|_| pattern.to_owned())
    })
}

pub fn separator<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    parsed(input, "one character, or `tab`", |text, _| separator_char(text).map(String::from))
}

pub fn separator_char(text: &str) -> Option<char> {
    if matches!(text, "tab" | "\\t") { Some('\t') } else { text.parse().ok() }
}

pub fn names<'de, D: Deserializer<'de>>(input: D) -> Result<Names, D::Error> {
    optional_names(input).map(Option::unwrap_or_default)
}

pub fn codes<'de, D: Deserializer<'de>>(input: D) -> Result<Names, D::Error> {
    let given = names(input)?;
    let codes = given.iter().filter(|text| !text.is_empty()).map(|text| code(text).map_err(D::Error::custom));
    Ok(codes.collect::<Result<std::collections::BTreeSet<_>, _>>()?.into_iter().collect())
}

pub fn code(text: &str) -> Result<String, String> {
    let known = ACCEPTABLE.contains(&text).then(|| text.to_owned());
    known.ok_or_else(|| format!("\"{}\" cannot be accepted; the codes are {}", shorten(text), ACCEPTABLE.join(", ")))
}

pub fn optional_names<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Names>, D::Error> {
    parsed(input, "a list of names", |text, value| split_names(text).ok().filter(|_| !value.is_object()))
}

pub fn split_names(text: &str) -> Result<Names, serde_json::Error> {
    match text.starts_with('[') {
        true => serde_json::from_str(text),
        false => Ok(text.split(',').map(|name| name.trim().to_owned()).collect()),
    }
}

/// As text where that loses nothing, since a kind may declare the parameter itself.
pub fn join_names<S: Serializer>(names: &Option<Names>, out: S) -> Result<S::Ok, S::Error> {
    let joined = names.as_ref().map(|names| names.join(",")).filter(|text| split_names(text).ok() == *names);
    if joined.is_some() { joined.serialize(out) } else { names.serialize(out) }
}

pub fn pairs<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<(String, String)>, D::Error> {
    let pairs = parsed(input, "an object from header to column", |text, _| {
        let object: Map<String, Value> = serde_json::from_str(text).ok()?;
        object.into_iter().map(|(name, value)| Some((name, value.as_str()?.to_owned()))).collect()
    });
    pairs.map(Option::unwrap_or_default)
}

pub fn split_pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected HEADER=COLUMN")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn as_object<S: Serializer>(pairs: &[(String, String)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}

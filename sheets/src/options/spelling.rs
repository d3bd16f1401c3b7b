//! How the values of options are written. Flags and forms give text, while templates and JSON may give types.

use clap::ValueEnum;
use serde::de::{Deserialize, Deserializer, Error};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};
use waybill_messages::Message;

use crate::ACCEPTABLE;
use crate::problem::shorten;
use crate::values::DateFormat;

/// Under this name clap takes the list for one value.
pub type Names = Vec<String>;
pub type Widths = Vec<usize>;

/// Reads any value by its text, which for a list or an object is JSON.
fn parsed<'de, D: Deserializer<'de>, T>(
    input: D,
    expected: Message,
    parse: impl FnOnce(&str, &Value) -> Option<T>,
) -> Result<Option<T>, D::Error> {
    let Some(value) = Option::<Value>::deserialize(input)? else { return Ok(None) };
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let wrong = || D::Error::custom(message!(expected_not, expected, text = shorten(&text)).english());
    parse(&text, &value).map(Some).ok_or_else(wrong)
}

pub fn text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    parsed(input, message!(one_text), |text, value| {
        (!value.is_array() && !value.is_object() && !text.contains('\0')).then(|| text.to_owned())
    })
}

pub fn switch<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    parsed(input, message!(true_or_false), |text, _| text.parse().ok()).map(Option::unwrap_or_default)
}

pub fn row_number<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    parsed(input, message!(a_row_number), |text, _| text.trim().parse().ok().filter(|row| *row > 0))
}

pub fn choice<'de, D: Deserializer<'de>, T: ValueEnum>(input: D) -> Result<Option<T>, D::Error> {
    let words = T::value_variants().iter().filter_map(|variant| Some(variant.to_possible_value()?.get_name().into()));
    parsed(input, words.collect::<Vec<String>>().join(" or ").into(), |text, _| T::from_str(text, false).ok())
}

pub fn encoding<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    parsed(input, message!(an_encoding), |label, _| {
        crate::read::encoding_named(Some(label)).ok().map(|_| label.to_owned())
    })
}

pub fn date_format<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    parsed(input, message!(a_date_pattern), |pattern, _| DateFormat::new(pattern).map(|_| pattern.to_owned()))
}

pub fn separator<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    parsed(input, message!(a_separator), |text, _| {
        Some(spelt_separator(text).to_owned()).filter(|it| (1..=16).contains(&it.chars().count()) && !it.contains('\0'))
    })
}

pub fn spelt_separator(text: &str) -> &str {
    if matches!(text, "tab" | "\\t") { "\t" } else { text }
}

pub fn widths<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Widths>, D::Error> {
    parsed(input, message!(some_widths), |text, _| split_widths(text.trim_matches(['[', ']'])).ok())
}

pub fn split_widths(text: &str) -> Result<Widths, String> {
    let widths = text.split(',').map(|width| width.trim().parse().ok().filter(|width| (1..1 << 20).contains(width)));
    widths.collect::<Option<_>>().ok_or_else(|| message!(expected_widths).english())
}

/// One text, or a JSON list of some.
pub fn texts<'de, D: Deserializer<'de>>(input: D) -> Result<Names, D::Error> {
    let texts = parsed(input, message!(some_texts), |text, value| {
        let list = serde_json::from_str::<Names>(text).ok().filter(|list| value.is_array() || !list.is_empty());
        let one = || (!value.is_array() && !value.is_object()).then(|| vec![text.to_owned()]);
        list.or_else(one).filter(|texts| texts.iter().all(|text| !text.contains('\0')))
    });
    texts.map(Option::unwrap_or_default)
}

/// One is given as text, since a kind may declare the parameter itself.
pub fn one_or_list<S: Serializer>(texts: &Names, out: S) -> Result<S::Ok, S::Error> {
    match &texts[..] {
        [] => out.serialize_none(),
        [one] if !one.starts_with('[') => one.serialize(out),
        several => several.serialize(out),
    }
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
    known.ok_or_else(|| message!(not_acceptable, text = shorten(text), names = ACCEPTABLE.join(", ")).english())
}

pub fn optional_names<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Names>, D::Error> {
    parsed(input, message!(some_names), |text, value| split_names(text).ok().filter(|_| !value.is_object()))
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
    let pairs = parsed(input, message!(a_header_map), |text, _| {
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

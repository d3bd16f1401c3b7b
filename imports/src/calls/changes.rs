//! What a hook has changed, apart from what its JSON parser has only spelt otherwise or rounded.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::from_str;
use serde_json::value::{RawValue, to_raw_value};

use super::Values;

/// Anything deeper is taken as it was answered, which bounds the recursion.
const DEEPEST: u8 = 128;

/// A member of the answered object that says something else than the one that was sent.
pub type Change<'a> = (Cow<'a, str>, Option<&'a RawValue>, Box<RawValue>);

/// Each with its name, what was sent under that, and its new value. `None` if the answer is no object.
pub fn changes<'a>(sent: &'a str, answered: &'a str) -> Option<Vec<Change<'a>>> {
    if sent == answered {
        return Some(Vec::new());
    }
    let (Members(sent), Members(answered)) = (from_str(sent).ok()?, from_str(answered).ok()?);
    let change = |(place, (Name(name), new)): (usize, (Name<'a>, &'a RawValue))| {
        // They mostly come back in their order.
        let old = sent.get(place).into_iter().chain(&sent).find(|(own, _)| own.0 == name).map(|(_, old)| *old);
        let (is_changed, value) = merge(old, new, 0);
        is_changed.then(|| (name, old, value.into_owned()))
    };
    Some(answered.into_iter().enumerate().filter_map(change).collect())
}

/// Whether a value has changed, and the value with each unchanged part as it was sent.
fn merge<'a>(old: Option<&'a RawValue>, new: &'a RawValue, depth: u8) -> (bool, Cow<'a, RawValue>) {
    let as_answered = (true, Cow::Borrowed(new));
    let Some(old) = old.filter(|_| depth < DEEPEST) else { return as_answered };
    let (sent, answered) = (old.get(), new.get());
    let as_sent = (false, Cow::Borrowed(old));
    let merged = match answered.as_bytes().first() {
        _ if sent == answered => return as_sent,
        Some(b'{') => merge_objects(sent, answered, depth + 1),
        Some(b'[') => merge_arrays(sent, answered, depth + 1),
        Some(b'"') if is_same_text(sent, answered) => return as_sent,
        _ if is_same_number(sent, answered) => return as_sent,
        _ => None,
    };
    match merged {
        Some((false, _)) => as_sent,
        Some((true, value)) => (true, Cow::Owned(value)),
        None => as_answered,
    }
}

fn merge_objects(sent: &str, answered: &str, depth: u8) -> Option<(bool, Box<RawValue>)> {
    let (Members(old), Members(new)) = (from_str(sent).ok()?, from_str(answered).ok()?);
    let mut old: HashMap<_, _> = old.into_iter().map(|(Name(name), value)| (name, value)).collect();
    let (mut is_changed, mut object) = (false, Values::with_capacity(answered.len()));
    for (Name(name), new) in new {
        let (differs, value) = merge(old.remove(&name), new, depth);
        is_changed |= differs;
        object.push_json(&name, value.get());
    }
    Some((is_changed || !old.is_empty(), RawValue::from_string(object.finish()).ok()?))
}

fn merge_arrays(sent: &str, answered: &str, depth: u8) -> Option<(bool, Box<RawValue>)> {
    let (old, new): (Vec<&RawValue>, Vec<&RawValue>) = (from_str(sent).ok()?, from_str(answered).ok()?);
    let (changed, elements): (Vec<_>, Vec<_>) =
        new.iter().enumerate().map(|(place, new)| merge(old.get(place).copied(), new, depth)).unzip();
    Some((changed.contains(&true) || old.len() != new.len(), to_raw_value(&elements).ok()?))
}

fn is_same_text(sent: &str, answered: &str) -> bool {
    matches!((from_str::<String>(sent), from_str::<String>(answered)), (Ok(old), Ok(new)) if old == new)
}

/// It is also the same if it comes back as a program prints the nearest float: at its shortest, or with 17 digits.
fn is_same_number(sent: &str, answered: &str) -> bool {
    let (Ok(old), Ok(new)) = (sent.parse::<f64>(), answered.parse::<f64>()) else { return false };
    let is_spelt = |spelling: &str| significant_digits(spelling) == significant_digits(answered);
    old == new
        && old.is_finite()
        && (is_spelt(sent) || is_spelt(&format!("{old:e}")) || is_spelt(&format!("{old:.16e}")))
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').into()
}

/// An object's members, unparsed and with no map, since a million rows may pass here.
struct Members<'a>(Vec<(Name<'a>, &'a RawValue)>);

#[derive(serde::Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self(Vec::with_capacity(16)))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_another_meaning_is_a_change() {
        let sent = r#"{"a":"é","b":{"n":12345678901234567891,"m":1.0},"c":1,"d":null}"#;
        let answered = r#"{"b": {"m": 1, "n": 12345678901234567000}, "\u0061": "\u00e9", "c": 1.50, "e": null}"#;
        let changes = changes(sent, answered).unwrap();
        let shown = changes.iter().map(|(name, old, new)| (&**name, old.map(RawValue::get), new.get()));
        assert_eq!(Vec::from_iter(shown), [("c", Some("1"), "1.50"), ("e", None, "null")]);
        assert!(super::changes(sent, "[]").is_none());
    }

    fn changed(sent: &str, answered: &str) -> Option<String> {
        let [sent, answered] = [sent, answered].map(|value| format!(r#"{{"a":{value}}}"#));
        changes(&sent, &answered).unwrap().pop().map(|(_, _, new)| new.get().into())
    }

    #[test]
    fn what_stands_beside_a_change_keeps_its_digits() {
        let sent = r#"{"rate":0.12345678901234567891,"list":[1.50,{"id":12345678901234567891}],"gone":1}"#;
        let answered = r#"{"rate":0.12345678901234568,"list":[1.5,{"id":1.2345678901234567e19,"b":2},3.0]}"#;
        let stored = r#"{"rate":0.12345678901234567891,"list":[1.50,{"id":12345678901234567891,"b":2},3.0]}"#;
        assert_eq!(changed(sent, answered).unwrap(), stored);
        assert_eq!(changed("[0.1]", "[0.10000000000000001]"), None);
    }

    #[test]
    fn a_change_counts_however_small_or_deep() {
        let deep = |n: u8| format!("{}{n}{}", "[".repeat(10_000), "]".repeat(10_000));
        for (sent, answered) in [
            ("12345678901234567891", "12345678901234567892"),
            ("0.10000000000000000001", "0.10000000000000000002"),
            ("1e400", "1e500"),
            ("1", r#""1""#),
            ("[1,2]", "[1]"),
            (r#"{"a":1,"b":2}"#, r#"{"a":1}"#),
            ("[]", "{}"),
            (&deep(1), &deep(2)),
        ] {
            assert_eq!(changed(sent, answered).as_deref(), Some(answered));
        }
    }
}

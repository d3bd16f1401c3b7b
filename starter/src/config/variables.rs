//! `${NAME}` in the file's strings. It is replaced after parsing, so that no value can add to the file's structure.

use toml::de::{DeTable, DeValue};

use super::Mistake;

pub(super) fn expand(table: &mut DeTable<'_>, variable: &impl Fn(&str) -> Option<String>) -> Result<(), Mistake> {
    table.iter_mut().try_for_each(|(_, value)| expand_value(value, variable))
}

fn expand_value(
    value: &mut toml::Spanned<DeValue<'_>>,
    variable: &impl Fn(&str) -> Option<String>,
) -> Result<(), Mistake> {
    let span = value.span();
    match value.get_mut() {
        DeValue::String(text) if text.contains("${") => {
            *text = expanded(text, variable).map_err(|message| Mistake(message, Some(span)))?.into();
            Ok(())
        }
        DeValue::Array(values) => values.iter_mut().try_for_each(|value| expand_value(value, variable)),
        DeValue::Table(table) => expand(table, variable),
        _ => Ok(()),
    }
}

/// `$${NAME}` stands for `${NAME}` itself. So does anything between the braces that is no variable's name.
fn expanded(mut rest: &str, variable: &impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once("${") {
        text.push_str(before);
        rest = after;
        match after.split_once('}').filter(|(name, _)| is_name(name)) {
            Some(_) if before.ends_with('$') => text.push('{'),
            Some((name, after)) => {
                text += &variable(name).ok_or_else(|| format!("the environment variable {name} is not set"))?;
                rest = after;
            }
            None => text.push_str("${"),
        }
    }
    Ok(text + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_are_replaced_and_only_once() {
        let expand = |text| expanded(text, &|name| (name == "A").then(|| "${A}\"".to_owned()));
        assert_eq!(expand("x${A}y${A}").unwrap(), "x${A}\"y${A}\"");
        assert_eq!(expand("$${A} ${} ${2} ${a b} ${A $A $$").unwrap(), "${A} ${} ${2} ${a b} ${A $A $$");
        assert_eq!(expand("${B}").unwrap_err(), "the environment variable B is not set");
    }
}

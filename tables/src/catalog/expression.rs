//! The names in an SQL expression that may be columns.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// What only looks like a column comes first, so that the group `name` gets the rest.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let name = r#"(?:"(?:[^"]|"")*"|[\p{L}_][\w$]*)"#;
    let type_words = r"(?:\([\d, ]+\))?(?: (?:with|without|time|zone|precision|varying)\b)*";
    let tokens = [
        r"'[^']*'".to_owned(),
        format!(r"(?:::|\bCOLLATE |\bEXTRACT\(){name}(?:\.{name})?{type_words}"),
        format!(r"{name}[(.]"),
        r"\d\w*".to_owned(),
        format!("(?<name>{name})"),
    ];
    Regex::new(&tokens.join("|")).expect("the pattern is valid")
});

pub(crate) fn names(expression: &str) -> Vec<String> {
    TOKEN.captures_iter(expression).filter_map(|token| name_of(&token)).collect()
}

/// An expression as the catalog prints it, with this SQL in place of each column.
pub(crate) fn substitute(expression: &str, sql_of: impl Fn(&str) -> Option<String>) -> String {
    let replace = |token: &Captures<'_>| {
        // The catalog prints keywords in capitals, and a name with capitals in quotes.
        let is_keyword = !token[0].starts_with('"') && token[0].contains(|c: char| c.is_ascii_uppercase());
        name_of(token).filter(|_| !is_keyword).and_then(|name| sql_of(&name)).unwrap_or_else(|| token[0].to_owned())
    };
    TOKEN.replace_all(expression, replace).into_owned()
}

fn name_of(token: &Captures<'_>) -> Option<String> {
    let name = token.name("name")?.as_str();
    Some(match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
        Some(quoted) => quoted.replace("\"\"", "\""),
        None => name.to_ascii_lowercase(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_columns_are_replaced() {
        let columns = ["lower", "zone", "year", "E \"m\"", "is", "text"];
        let marked = |sql| substitute(sql, |name| columns.contains(&name).then(|| format!("<{name}>")));
        assert_eq!(marked("lower((lower)::text)"), "lower((<lower>)::text)");
        assert_eq!(marked(r#"("E ""m""" IS NULL) AND zone <> 'zone'"#), r#"(<E "m"> IS NULL) AND <zone> <> 'zone'"#);
        assert_eq!(
            marked("EXTRACT(year FROM (zone)::timestamp(3) without time zone) = year"),
            "EXTRACT(year FROM (<zone>)::timestamp(3) without time zone) = <year>"
        );
        assert_eq!(names(r#"Sales / t."Qty" + round(n)"#), ["sales", "Qty", "n"]);
    }
}

//! Finds the `:name` placeholders of a query, outside its strings, quoted names and comments.

use std::sync::LazyLock;

use regex::Regex;
use waybill_messages::Message;

/// What can be read with no count or back-reference, or else one character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let tokens = [
        r"[eE]'(?:[^'\\]|\\.|'')*'",
        r"'[^']*'",
        r#""[^"]*""#,
        r"--[^\n\r]*",
        r"/\*",
        r"::",
        r":[\p{L}_]\w*",
        r"\$(?:[\p{L}_]\w*)?\$",
        r"\$\d",
        // A colon straight after a word is an array slice's, unless it starts a cast.
        r"\w[\w$]*(?::[\p{L}_]\w*)?",
        r".",
    ];
    Regex::new(&format!("(?s)^(?:{})", tokens.join("|"))).expect("the pattern is valid")
});

static NULL_TEST: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^\s+is\s+(not\s+)?null\b").expect("the pattern is valid"));

/// A value that a query needs.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slot {
    pub name: String,
    /// It stands before `IS NULL`, where PostgreSQL cannot infer a type. Its other uses have a slot of their own.
    pub null_test: bool,
}

/// A query, cut at its placeholders.
#[derive(Debug, Default)]
pub(crate) struct Query {
    /// Each piece of text with the index of the slot that follows it.
    pieces: Vec<(String, usize)>,
    end: String,
    slots: Vec<Slot>,
}

impl Query {
    pub fn parse(sql: &str) -> Result<Self, Message> {
        let (mut query, mut rest, mut ended, mut depth) = (Self::default(), sql, false, 0_usize);
        while let Some(found) = TOKEN.find(rest) {
            let length = match found.as_str() {
                "/*" => comment_length(rest),
                "'" | "\"" => None,
                tag if tag.len() > 1 && tag.starts_with('$') && tag.ends_with('$') => {
                    rest[tag.len()..].find(tag).map(|at| at + 2 * tag.len())
                }
                token => Some(token.len()),
            };
            let token;
            (token, rest) = rest.split_at(length.ok_or(message!(query_unclosed))?);
            match token.as_bytes() {
                [b'-', b'-', ..] | [b'/', b'*', ..] => query.end.push(' '),
                _ if token.trim().is_empty() => query.end.push_str(token),
                b";" => ended = true,
                _ if ended => return Err(message!(query_not_one_statement)),
                [b'$', b'0'..=b'9'] => return Err(message!(query_numbered_parameter, token)),
                [b':', second, ..] if *second != b':' => query.cut(&token[1..], NULL_TEST.is_match(rest)),
                _ => {
                    depth += usize::from(token == "(");
                    depth = depth.checked_sub(usize::from(token == ")")).ok_or(message!(query_extra_parenthesis))?;
                    query.end.push_str(token);
                }
            }
        }
        if sql.contains('\0') { Err(message!(query_nul)) } else { Ok(query) }
    }

    /// Its slots, in the order in which they first appear.
    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// The query with this SQL in place of each slot.
    pub fn fill(&self, sql_of: impl Fn(usize) -> String) -> String {
        self.pieces.iter().map(|(text, slot)| format!("{text}{}", sql_of(*slot))).collect::<String>() + &self.end
    }

    /// The query with `$1` and so on, whose types PostgreSQL is to infer.
    pub fn numbered(&self) -> String {
        self.fill(|slot| format!("${}{}", slot + 1, if self.slots[slot].null_test { "::text" } else { "" }))
    }

    /// The names of its slots but for these, sorted.
    pub fn names_besides(&self, others: &[String]) -> Vec<String> {
        let names = self.slots.iter().map(|slot| slot.name.clone()).filter(|name| !others.contains(name));
        std::collections::BTreeSet::from_iter(names).into_iter().collect()
    }

    fn cut(&mut self, name: &str, null_test: bool) {
        let slot = Slot { name: name.to_owned(), null_test };
        let index = self.slots.iter().position(|known| *known == slot).unwrap_or(self.slots.len());
        if index == self.slots.len() {
            self.slots.push(slot);
        }
        self.pieces.push((std::mem::take(&mut self.end), index));
    }
}

/// The length of the block comment at the start of `sql`. They nest.
fn comment_length(sql: &str) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        match sql.as_bytes().get(at..at + 2)? {
            b"/*" => (at, depth) = (at + 2, depth + 1),
            b"*/" => (at, depth) = (at + 2, depth - 1),
            _ => at += 1,
        }
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(sql: &str) -> Result<String, Message> {
        Query::parse(sql).map(|query| query.fill(|slot| format!("${}", slot + 1)))
    }

    #[test]
    fn a_name_keeps_its_slot_except_in_a_null_test() {
        let sql = numbered("SELECT :a::date, :地区 WHERE :a IS NULL OR d >=:a;\n").unwrap();
        assert_eq!(sql, "SELECT $1::date, $2 WHERE $3 IS NULL OR d >=$1\n");
    }

    #[test]
    fn strings_names_casts_slices_and_comments_hold_no_placeholder() {
        let sql = r#"SELECT ':a;', E'\':b', date'\', ":c", $x$ :d $$ $x$, $$:e$$, n::int, list[1:n], f(a := 1)"#;
        assert_eq!(numbered(sql).unwrap(), sql);
        assert_eq!(numbered("SELECT /* :a /* ; */ :b */ 1 -- :c").unwrap(), "SELECT   1  ");
    }

    #[test]
    fn what_is_not_one_whole_query_is_refused() {
        for (sql, cause) in [
            ("SELECT 1; DROP TABLE t", "one statement"),
            ("SELECT $1", "name its parameters"),
            ("SELECT 'open", "never closed"),
            ("SELECT $a$ open", "never closed"),
            ("SELECT /* open", "never closed"),
            ("SELECT 1) q", "too many"),
        ] {
            assert!(numbered(sql).unwrap_err().english().contains(cause), "{sql}");
        }
    }
}

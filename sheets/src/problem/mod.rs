//! Why a row fails: one type, with a stable code for programs and a sentence for people.

mod fault;
mod wording;

use waybill_messages::{CitedCell, Message};

pub use self::fault::Fault;

/// What stands for a sensitive value.
pub const MASK: &str = "***";

/// A column as messages speak of it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Field {
    /// The column's name in the table, which programs get.
    pub name: String,
    /// What people know it by: its header in the file.
    pub label: String,
    /// Whether its values are masked.
    pub sensitive: bool,
}

impl Field {
    /// A column that is labelled with its name, and not masked.
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        Self { label: name.clone(), name, sensitive: false }
    }

    /// A value of this column as a message may show it: masked, or quoted and shortened.
    pub fn show(&self, value: &str) -> String {
        if self.sensitive { MASK.to_owned() } else { format!("\"{}\"", shorten(value)) }
    }

    /// A cell of this column as a question may show it.
    pub fn cite(&self, row: i64, value: &str) -> CitedCell {
        let value = if self.sensitive && !value.is_empty() { MASK.to_owned() } else { shorten(value) };
        CitedCell::new(row, shorten(&self.label), value)
    }
}

/// One reason why a row fails.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Reason {
    fault: Fault,
    cells: Vec<Subject>,
    /// In a record of several rows, the one that it is about.
    pub row: Option<i64>,
}

/// Holds the value as shown, so that a sensitive one is gone for good.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Subject {
    name: String,
    label: String,
    shown: Option<String>,
}

impl Reason {
    /// A problem of the row as a whole.
    pub fn row(fault: Fault) -> Self {
        Self { fault, cells: Vec::new(), row: None }
    }

    /// A problem of one cell. An empty value is not shown.
    pub fn cell(field: &Field, value: &str, fault: Fault) -> Self {
        Self::cells([(field, value)], fault)
    }

    /// A problem of several cells together, such as a composite key.
    pub fn cells<'a>(cells: impl IntoIterator<Item = (&'a Field, &'a str)>, mut fault: Fault) -> Self {
        let cells = cells.into_iter().inspect(|(field, _)| {
            if let (true, Fault::Unstorable { character, .. }) = (field.sensitive, &mut fault) {
                *character = None;
            }
        });
        let subject = |(field, value): (&Field, &str)| Subject {
            name: field.name.clone(),
            label: shorten(&field.label),
            shown: (!value.is_empty()).then(|| field.show(value)),
        };
        Self { cells: cells.map(subject).collect(), fault, row: None }
    }

    /// Whether it would read the same, as where two columns are made of one cell.
    pub fn repeats(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|reason| reason.cells.iter().map(|cell| (&cell.label, &cell.shown)));
        self.row == other.row && self.fault == other.fault && own.eq(others)
    }

    /// The problem in words, such as `qty "x": expected a whole number`.
    pub fn message(&self) -> Message {
        of_row(self.row, self.sentence(true))
    }

    /// The same without the values, which other rows may share: `qty: expected a whole number`.
    pub fn cause(&self) -> Message {
        self.sentence(false)
    }

    /// The values, as they may be shown.
    pub fn values(&self) -> Option<String> {
        let shown: Vec<&str> = self.cells.iter().filter_map(|cell| cell.shown.as_deref()).collect();
        (!shown.is_empty()).then(|| shown.join(", "))
    }

    fn sentence(&self, with_values: bool) -> Message {
        let cell = |Subject { label, shown, .. }: &Subject| match shown {
            Some(shown) if with_values => format!("{label} {shown}"),
            _ => label.clone(),
        };
        match &self.cells[..] {
            [] => self.fault.message(),
            cells => message!(about, subject = Message::list(cells.iter().map(cell)), message = self.fault.message()),
        }
    }

    /// For programs: its code with each column at fault, or once with none.
    pub fn codes(&self) -> impl Iterator<Item = (&'static str, Option<&str>)> {
        let columns = self.cells.iter().map(|cell| Some(cell.name.as_str()));
        columns.chain(self.cells.is_empty().then_some(None)).map(|column| (self.fault.code(), column))
    }
}

/// A problem's message with the number of its row, if it has one.
pub fn of_row(row: Option<i64>, message: Message) -> Message {
    match row {
        Some(row) => message!(in_row, row, message),
        None => message,
    }
}

/// All of a row's problems as its message.
pub fn message(problems: &[Reason]) -> Message {
    Message::clauses(problems.iter().map(Reason::message))
}

const SHOWN_CHARS: usize = 60;

/// The start of a user's text on one line, with control characters spelt out.
pub fn shorten(text: &str) -> String {
    let mut short = String::new();
    let mut chars = text.chars();
    for c in chars.by_ref().take(SHOWN_CHARS) {
        if c.is_control() { short.extend(c.escape_debug()) } else { short.push(c) }
    }
    if chars.next().is_some() {
        short.push('…');
    }
    short
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_names_the_header_the_value_and_what_was_expected() {
        let field = Field { label: "Qty".into(), ..Field::new("quantity") };
        let problems = [Reason::cell(&field, "x\0", Fault::NotAnInteger), Reason::cell(&field, "", Fault::Required)];
        let english = r#"Qty "x\0": expected a whole number; Qty: a value is required"#;
        assert_eq!(message(&problems).english(), english);
        assert_eq!(
            message(&problems).in_language(waybill_messages::Language::Chinese),
            r#"Qty "x\0"：应为整数；Qty：不能为空"#
        );
        assert_eq!(Vec::from_iter(problems[0].codes()), [("not_an_integer", Some("quantity"))]);
    }

    #[test]
    fn a_sensitive_value_is_masked_and_a_long_one_shortened() {
        let (secret, note) = (Field { sensitive: true, ..Field::new("card") }, Field::new("note"));
        let long = "长".repeat(500);
        let problem = Reason::cells([(&secret, "4111"), (&note, long.as_str())], Fault::KeyRepeated { first_row: 7 });
        let expected = format!("card ***, note \"{}…\": repeats the key of row 7", "长".repeat(60));
        assert_eq!(problem.message().english(), expected);
        assert!(!format!("{problem:?}").contains("4111"));
    }
}

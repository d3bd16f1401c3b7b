//! Something to say, whose reader's language is not known yet.

use std::borrow::Cow;
use std::fmt::{Debug, Display};

use fluent_bundle::{FluentArgs, FluentValue};
use serde::{Deserialize, Serialize};

use crate::Language;

/// Text for a task's owner. Any string converts to one, and is then shown as it is in every language.
// It has no `Display`, so that whoever puts it into words must name a language.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message(Content);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Content {
    Verbatim(String),
    Entry { id: Name, arguments: Box<[(Name, Message)]> },
    List { separator: Box<Message>, parts: Box<[Message]> },
}

type Name = Cow<'static, str>;

/// The [`Message`] of a catalogue's entry: `message!(too_long, max, length = text.len())`.
///
/// An argument is another message, or anything that has `Display`.
#[macro_export]
macro_rules! message {
    ($id:ident $(, $name:ident $(= $value:expr)?)* $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::{Argument as _, quoted};
        let _ = $crate::entries::$id { $($name: ()),* };
        $crate::Message::entry(stringify!($id), [$((stringify!($name), $crate::message!(@ $name $($value)?))),*])
    }};
    (@ $name:ident) => { $name.to_message() };
    (@ $name:ident $value:expr) => { ($value).to_message() };
}

/// What can fill a variable of an entry.
pub trait Argument {
    /// It as a part of another message.
    fn to_message(&self) -> Message;
}

impl<T: Display + ?Sized> Argument for T {
    fn to_message(&self) -> Message {
        self.to_string().into()
    }
}

impl Argument for Message {
    fn to_message(&self) -> Message {
        self.clone()
    }
}

/// A text in quotes with its control characters spelt out, or a list of such in brackets.
pub fn quoted(value: &(impl Debug + ?Sized)) -> String {
    format!("{value:?}")
}

impl<T: Into<String>> From<T> for Message {
    fn from(text: T) -> Self {
        Self(Content::Verbatim(text.into()))
    }
}

impl Default for Message {
    fn default() -> Self {
        String::new().into()
    }
}

#[doc(hidden)]
impl Message {
    pub fn entry(id: &'static str, arguments: impl IntoIterator<Item = (&'static str, Self)>) -> Self {
        let arguments = arguments.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Self(Content::Entry { id: id.into(), arguments })
    }

    /// Items of one clause, as with commas.
    pub fn list(parts: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::joined(crate::message!(item_separator), parts)
    }

    /// Clauses of one sentence, as with semicolons.
    pub fn clauses(parts: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::joined(crate::message!(clause_separator), parts)
    }

    fn joined(separator: Self, parts: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self(Content::List { separator: separator.into(), parts: parts.into_iter().map(Into::into).collect() })
    }

    /// Whether it is a text with nothing in it.
    pub fn is_empty(&self) -> bool {
        matches!(&self.0, Content::Verbatim(text) if text.is_empty())
    }

    /// Whether the language has words of its own for it.
    pub fn is_translated(&self, language: Language) -> bool {
        match &self.0 {
            Content::Verbatim(_) => language == Language::English,
            Content::Entry { id, .. } => language.catalogue().has_message(id),
            Content::List { parts, .. } => parts.iter().any(|part| part.is_translated(language)),
        }
    }

    pub fn english(&self) -> String {
        self.in_language(Language::English)
    }

    pub fn in_language(&self, language: Language) -> String {
        match &self.0 {
            Content::Verbatim(text) => text.clone(),
            Content::List { separator, parts } => {
                let parts: Vec<String> = parts.iter().map(|part| part.in_language(language)).collect();
                parts.join(&separator.in_language(language))
            }
            Content::Entry { id, arguments } => {
                let catalogue = language.catalogue();
                let Some(pattern) = catalogue.get_message(id).and_then(|entry| entry.value()) else {
                    return if language == Language::English { id.to_string() } else { self.english() };
                };
                let arguments: FluentArgs<'_> = arguments
                    .iter()
                    .map(|(name, value)| (&**name, fluent_value(value.in_language(language))))
                    .collect();
                catalogue.format_pattern(pattern, Some(&arguments), &mut Vec::new()).into_owned()
            }
        }
    }
}

/// Fluent chooses a plural only by a number.
fn fluent_value(text: String) -> FluentValue<'static> {
    match text.parse::<u32>() {
        Ok(number) if number.to_string() == text => number.into(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_take_the_language_of_their_message_and_users_text_stays_as_it_is() {
        let cell = message!(cell_in_row, shown = "{$row} 007", row = 1_234_567);
        let message =
            Message::clauses([message!(rounded, count = 1, cell), message!(rounded, count = 2, cell = "007")]);
        assert_eq!(
            message.english(),
            "1 cell was rounded, such as {$row} 007 in row 1234567; 2 cells were rounded, such as 007"
        );
        assert_eq!(
            message.in_language(Language::Chinese),
            "1 个单元格已舍入，如第 1234567 行的 {$row} 007；2 个单元格已舍入，如007"
        );
    }

    #[test]
    fn what_a_catalogue_lacks_is_english_as_a_whole() {
        let message = message!(processor_mistake, mistake = message!(no_rows));
        assert!(!message.is_translated(Language::Chinese));
        assert_eq!(message.in_language(Language::Chinese), "the processor made a mistake: the file has no rows");
    }

    #[test]
    fn it_is_read_from_json_and_from_the_plain_text_that_a_stored_plan_has() {
        let message = Message::list([message!(too_many_rows, most = 3), "x".into()]);
        assert_eq!(serde_json::from_value::<Message>(serde_json::json!(message)).unwrap(), message);
        assert_eq!(serde_json::from_str::<Message>("\"as it is\"").unwrap(), "as it is".into());
    }
}

//! A warning, a question or an error about a task as a whole, before it is put into words.

use std::borrow::Cow;

use serde_json::Value;

use crate::{Answer, CitedCell, Language, Message, Notice, Question, message};

/// What becomes a [`Notice`], and with a [`Prompt`] a [`Question`].
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// Stable, for programs.
    pub code: Cow<'static, str>,
    /// For anyone, and so with no flag, setting or SQL in it.
    pub message: Message,
    /// How to go on, for whoever runs the command.
    pub advice: Option<Message>,
    /// The reading option that settles it.
    pub option: Option<&'static str>,
    /// What makes it stop its task, unless its code is accepted.
    pub prompt: Option<Box<Prompt>>,
}

/// What an owner needs to answer a question.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    /// The name of the column that it is about, if that is one.
    pub column: Option<String>,
    /// The first of the cells at issue.
    pub cells: Vec<CitedCell>,
    /// Values of the diagnostic's option that would settle it.
    pub answers: Vec<Value>,
}

impl Diagnostic {
    /// One with no advice.
    pub fn new(code: impl Into<Cow<'static, str>>, message: impl Into<Message>) -> Self {
        let code = code.into();
        // Users' own codes come from their data, and so are owned.
        if let Cow::Borrowed(own) = code {
            crate::codes::listed(own);
        }
        Self { code, message: message.into(), advice: None, option: None, prompt: None }
    }

    /// Makes it a question.
    #[must_use]
    pub fn ask(self, prompt: Prompt) -> Self {
        Self { prompt: Some(Box::new(prompt)), ..self }
    }

    /// Says how to go on.
    #[must_use]
    pub fn advise(self, advice: impl Into<Message>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }

    /// Says how to go on with a reading option.
    #[must_use]
    pub fn settled_by(self, option: &'static str, advice: Message) -> Self {
        Self { option: Some(option), ..self.advise(advice) }
    }

    /// The message and the advice.
    pub fn sentence(&self) -> Message {
        match &self.advice {
            Some(advice) => message!(advised, message = self.message, advice),
            None => self.message.clone(),
        }
    }

    /// It in words.
    pub fn notice(&self, language: Language) -> Notice {
        Notice {
            code: self.code.to_string(),
            message: self.message.in_language(language),
            advice: self.advice.as_ref().map(|advice| advice.in_language(language)),
            option: self.option.map(str::to_owned),
        }
    }

    /// It in words, with its own answers and then `other`, which is an option and its value.
    pub fn question(&self, language: Language, other: Option<(&str, &str)>) -> Question {
        let Prompt { cells, answers, .. } = self.prompt.as_deref().cloned().unwrap_or_default();
        let own = answers.into_iter().map(|value| (self.option.unwrap_or_default(), value));
        let answers = own.chain(other.map(|(option, value)| (option, value.into())));
        let answers = answers.map(|(option, value)| Answer { option: option.to_owned(), value }).collect();
        Question { notice: self.notice(language), cells, answers }
    }
}

impl Prompt {
    /// The most cells that one cites.
    pub const CELLS: usize = 5;

    /// One that cites these cells.
    pub fn about(cells: Vec<CitedCell>) -> Self {
        Self { cells, ..Self::default() }
    }

    /// Offers these values.
    #[must_use]
    pub fn answers(self, answers: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        Self { answers: answers.into_iter().map(Into::into).collect(), ..self }
    }
}

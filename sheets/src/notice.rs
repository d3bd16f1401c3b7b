//! What is said about a file as a whole: a warning, a question, or why it is refused.

use std::fmt;

use crate::Language;
use crate::Question;

/// A sentence in every language.
#[derive(Clone, Debug, PartialEq)]
pub struct Words {
    pub english: String,
    pub chinese: String,
}

/// Makes [`Words`] of an English and a Chinese format string.
#[macro_export]
macro_rules! words {
    ($english:literal, $chinese:literal $(,)?) => {
        $crate::Words { english: format!($english), chinese: format!($chinese) }
    };
}

impl Words {
    /// Text that has no translation, such as a library's.
    pub fn verbatim(text: impl Into<String>) -> Self {
        let english = text.into();
        Self { chinese: english.clone(), english }
    }

    pub fn get(&self, language: Language) -> &str {
        if language == Language::Chinese { &self.chinese } else { &self.english }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    /// Stable, for programs.
    pub code: &'static str,
    /// For anyone, and so with no flag, setting or SQL in it.
    pub message: Words,
    /// How to go on, for whoever runs the command.
    pub advice: Option<Words>,
    /// The field of [`ReadOptions`](crate::ReadOptions) that settles it.
    pub option: Option<&'static str>,
    pub question: Option<Box<Question>>,
}

impl Notice {
    pub fn new(code: &'static str, message: Words) -> Self {
        Self { code, message, advice: None, option: None, question: None }
    }

    #[must_use]
    pub fn ask(self, question: Question) -> Self {
        Self { question: Some(Box::new(question)), ..self }
    }

    #[must_use]
    pub fn advise(self, advice: Words) -> Self {
        Self { advice: Some(advice), ..self }
    }

    /// A question, with the advice that it can be accepted if it can.
    #[must_use]
    pub fn with_acceptance(self) -> Self {
        let code = self.code;
        let advice = match &self.advice {
            _ if !crate::ACCEPTABLE.contains(&code) => return self,
            Some(Words { english, chinese }) => {
                words!(
                    "{english}, or go on all the same with --accept {code}",
                    "{chinese}，或用 --accept {code} 照常继续"
                )
            }
            None => words!("if that is meant, go on with --accept {code}", "如果确实如此，请用 --accept {code} 继续"),
        };
        self.advise(advice)
    }

    #[must_use]
    pub fn settled_by(self, option: &'static str, advice: Words) -> Self {
        Self { option: Some(option), ..self.advise(advice) }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message.english)?;
        self.advice.iter().try_for_each(|advice| write!(f, "; {}", advice.english))
    }
}

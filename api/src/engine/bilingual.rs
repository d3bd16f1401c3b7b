//! A notice whose reader is not known yet.

use crate::{Language, Notice};

#[derive(Clone, Debug, PartialEq)]
pub struct Bilingual(Box<[Notice; 2]>);

impl Bilingual {
    pub fn new(code: &str, english: impl Into<String>, chinese: impl Into<String>) -> Self {
        let notice = |message| Notice { code: code.to_owned(), message, advice: None, option: None };
        Self(Box::new([english.into(), chinese.into()].map(notice)))
    }

    /// For the words of business code, which are in its own language.
    pub fn verbatim(code: &str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self::new(code, message.clone(), message)
    }

    #[must_use]
    pub fn advise(mut self, english: impl Into<String>, chinese: impl Into<String>) -> Self {
        (self.0[0].advice, self.0[1].advice) = (Some(english.into()), Some(chinese.into()));
        self
    }

    #[must_use]
    pub fn option(mut self, option: Option<&str>) -> Self {
        self.0.iter_mut().for_each(|notice| notice.option = option.map(str::to_owned));
        self
    }

    pub fn get(&self, language: Option<Language>) -> &Notice {
        &self.0[usize::from(language == Some(Language::Chinese))]
    }
}

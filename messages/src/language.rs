//! The languages, each with its catalogue.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use fluent_bundle::FluentResource;
use fluent_bundle::concurrent::FluentBundle;
use serde::{Deserialize, Serialize};

use crate::{Message, message};

/// The language of row messages, warnings and errors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, utoipa::ToSchema)]
#[non_exhaustive]
pub enum Language {
    /// English.
    #[default]
    #[serde(rename = "en")]
    English,
    /// Simplified Chinese.
    #[serde(rename = "zh")]
    Chinese,
}

/// In the order of the variants. What a catalogue lacks is said in English.
const CATALOGUES: [(Language, &str, &str); 2] = [
    (Language::English, "en", include_str!("../catalogues/en.ftl")),
    (Language::Chinese, "zh", include_str!("../catalogues/zh.ftl")),
];

type Catalogue = FluentBundle<FluentResource>;

impl Language {
    /// Every language.
    pub fn all() -> impl Iterator<Item = Self> {
        CATALOGUES.into_iter().map(|(language, ..)| language)
    }

    /// The word that stands for this value in SQL, in JSON and on the command line.
    pub fn as_str(self) -> &'static str {
        CATALOGUES[self as usize].1
    }

    pub(crate) fn catalogue(self) -> &'static Catalogue {
        static PARSED: LazyLock<[Catalogue; CATALOGUES.len()]> = LazyLock::new(|| {
            CATALOGUES.map(|(_, tag, text)| {
                let mut catalogue = Catalogue::new_concurrent(Vec::from_iter(tag.parse().ok()));
                // The marks that isolate an argument's direction would end up in cells and in SQL.
                catalogue.set_use_isolating(false);
                catalogue.add_resource_overriding(FluentResource::try_new(text.into()).unwrap_or_else(|read| read.0));
                catalogue
            })
        });
        &PARSED[self as usize]
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Language {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let words = Message::list(Self::all().map(Self::as_str));
        Self::all().find(|it| it.as_str() == word).ok_or_else(|| message!(expected_one_of, words).english())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::*;

    fn ids(catalogue: &str) -> Vec<&str> {
        let entries = catalogue.lines().filter(|line| line.starts_with(char::is_alphabetic));
        entries.filter_map(|line| line.split(' ').next()).collect()
    }

    #[test]
    fn each_catalogue_parses_and_translates_only_what_english_has() {
        let english = BTreeSet::from_iter(ids(CATALOGUES[0].2));
        for (place, (language, tag, text)) in CATALOGUES.into_iter().enumerate() {
            assert_eq!((language as usize, serde_json::json!(language)), (place, tag.into()));
            assert_eq!(FluentResource::try_new(text.into()).err().map(|(_, errors)| errors), None, "{tag}");
            let own = BTreeSet::from_iter(ids(text));
            assert_eq!((own.len(), own.difference(&english).next()), (ids(text).len(), None), "{tag}");
        }
    }

    #[test]
    fn the_code_uses_each_entry() {
        fn sources(folder: &Path) -> String {
            let read = |path: &Path| match path.extension() {
                _ if path.is_dir() && !path.ends_with("target") => sources(path),
                Some(extension) if extension == "rs" => std::fs::read_to_string(path).unwrap(),
                _ => String::new(),
            };
            folder.read_dir().unwrap().map(|entry| read(&entry.unwrap().path())).collect()
        }
        let code = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
        let calls = code.split("message!(").skip(1);
        let used: BTreeSet<&str> = calls.filter_map(|call| call.trim_start().split([',', ')']).next()).collect();
        assert_eq!(Vec::from_iter(ids(CATALOGUES[0].2).into_iter().filter(|id| !used.contains(id))), [""; 0]);
    }
}

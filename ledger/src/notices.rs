//! Warnings and errors as the ledger keeps them.

use serde_json::Value;
use waybill_api::engine::Bilingual;
use waybill_api::{Language, Notice};

use crate::Ledger;
use crate::text::{MESSAGE_CHARS, clip, jsonb};

impl Ledger {
    /// The notice in this language: as one line, and as JSON.
    pub(crate) fn stored(&self, notice: &Bilingual, language: Option<Language>) -> (String, Value) {
        self.stored_as_is(notice.get(language).clone())
    }

    pub(crate) fn stored_as_is(&self, mut notice: Notice) -> (String, Value) {
        let line = clip(&notice.to_string(), MESSAGE_CHARS).into_owned();
        for text in notice.advice.iter_mut().chain([&mut notice.message]) {
            *text = clip(text, MESSAGE_CHARS).into_owned();
        }
        self.escaped((line, jsonb(&notice)))
    }

    /// The formats that `waybill.earlier_imports` takes.
    pub(crate) fn same_file_words(&self, language: Option<Language>) -> [String; 3] {
        let words = match language {
            Some(Language::Chinese) => ["同一文件已于 %2$s 导入 %1$s", "同一文件正在导入 %1$s", "（任务 %3$s）"],
            _ => [
                "the same file was already imported into %1$s on %2$s",
                "the same file is being imported into %1$s",
                ", by task %3$s",
            ],
        };
        self.escaped(words.map(String::from))
    }
}

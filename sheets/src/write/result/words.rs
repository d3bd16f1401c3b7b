//! What a result file adds to the input's own words.

use crate::Language;

/// What became of a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowStatus {
    Failed,
    Inserted,
    Updated,
    Unchanged,
    Filtered,
    Deleted,
    NotWritten,
    ToDelete,
    ToMark,
}

impl RowStatus {
    /// Whether the word, in any language, says that the table got the row.
    pub(in crate::write) fn is_written(word: &str) -> bool {
        let written = [Self::Inserted, Self::Updated, Self::Unchanged];
        written.iter().any(|status| [Language::English, Language::Chinese].map(|it| status.word(it)).contains(&word))
    }
    pub(super) fn word(self, language: Language) -> &'static str {
        let (english, chinese) = match self {
            Self::Failed => ("failed", "失败"),
            Self::Inserted => ("inserted", "已新增"),
            Self::Updated => ("updated", "已更新"),
            Self::Unchanged => ("unchanged", "未变化"),
            Self::Filtered => ("filtered", "已过滤"),
            Self::Deleted => ("deleted", "已删除"),
            Self::NotWritten => ("not written", "未写入"),
            Self::ToDelete => ("to be deleted", "将被删除"),
            Self::ToMark => ("to be marked", "将被标记"),
        };
        if language == Language::Chinese { chinese } else { english }
    }
}

//! What a result file adds to the input's own words.

use crate::Language;
use crate::read::normalize;

const ENGLISH: [&str; 3] = ["Waybill row", "Waybill status", "Waybill reason"];
const CHINESE: [&str; 3] = ["Waybill 原行号", "Waybill 状态", "Waybill 失败原因"];

/// Whether a result file adds this header, in any language. An import passes over its column without a warning.
pub fn is_added_header(header: &str) -> bool {
    let header = normalize(header);
    ENGLISH.iter().chain(&CHINESE).any(|added| normalize(added) == header)
}

pub(super) fn added_headers(language: Language, with_status: bool) -> impl Iterator<Item = String> {
    let [row, status, reason] = if language == Language::Chinese { CHINESE } else { ENGLISH };
    [Some(row), with_status.then_some(status), Some(reason)].into_iter().flatten().map(String::from)
}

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
}

impl RowStatus {
    pub(super) fn word(self, language: Language) -> &'static str {
        let (english, chinese) = match self {
            Self::Failed => ("failed", "失败"),
            Self::Inserted => ("inserted", "已新增"),
            Self::Updated => ("updated", "已更新"),
            Self::Unchanged => ("unchanged", "未变化"),
            Self::Filtered => ("filtered", "已过滤"),
            Self::Deleted => ("deleted", "已删除"),
            Self::NotWritten => ("not written", "未写入"),
        };
        if language == Language::Chinese { chinese } else { english }
    }
}

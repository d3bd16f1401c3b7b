//! What a result file adds to the input's own words.

use waybill_api::{Detail, DetailStatus, Language, Outcome, Stage};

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

pub(super) fn status(verdict: &Detail, language: Language) -> &'static str {
    let (english, chinese) = match (verdict.stage, verdict.status, verdict.outcome) {
        (_, DetailStatus::Failed, _) => ("failed", "失败"),
        (Stage::Processing, DetailStatus::Succeeded, Some(Outcome::Updated)) => ("updated", "已更新"),
        (Stage::Processing, DetailStatus::Succeeded, Some(Outcome::Unchanged)) => ("unchanged", "未变化"),
        (Stage::Processing, DetailStatus::Succeeded, Some(Outcome::Filtered)) => ("filtered", "已过滤"),
        (Stage::Processing, DetailStatus::Succeeded, _) => ("inserted", "已新增"),
        _ => ("not written", "未写入"),
    };
    if language == Language::Chinese { chinese } else { english }
}

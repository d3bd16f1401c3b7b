//! The one judge of `max_errors`.

use super::Bilingual;
use crate::Options;

/// When the failures were counted, which decides what the owner is told.
#[derive(Clone, Copy, Debug)]
pub enum CountedIn {
    DryRun,
    Precheck,
    Processing,
}

/// Why the task fails, if more of its items have failed than its limit allows.
pub fn judge_error_limit(options: &Options, counted: CountedIn, failed: i64, total: i64) -> Option<Bilingual> {
    let limit = options.max_errors.filter(|limit| failed > limit.allowed(total))?;
    let (english, chinese) = match counted {
        CountedIn::DryRun => (
            format!("{failed} of {total} items fail, over the error limit of {limit}"),
            format!("{total} 项中有 {failed} 项会失败，超过了上限 {limit}"),
        ),
        CountedIn::Precheck => (
            format!(
                "{failed} of {total} items failed the precheck, over the error limit of {limit}; nothing was written"
            ),
            format!("{total} 项中有 {failed} 项未通过预检，超过了上限 {limit}，没有写入任何数据"),
        ),
        CountedIn::Processing if options.atomic => (
            format!("more items failed than the error limit of {limit} allows; nothing was written"),
            format!("失败的项数超过了上限 {limit}，没有写入任何数据"),
        ),
        CountedIn::Processing => (
            format!("more items failed than the error limit of {limit} allows; what was written stays"),
            format!("失败的项数超过了上限 {limit}，已写入的数据保留"),
        ),
    };
    Some(Bilingual::new("error_limit", english, chinese))
}

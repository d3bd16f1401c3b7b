//! The one judge of `max_errors`.

use crate::Options;

/// When the failures were counted, which decides what the owner is told.
#[derive(Clone, Copy, Debug)]
pub enum CountedIn {
    DryRun,
    Precheck,
    Processing,
}

/// Why the task fails, if more of its items have failed than its limit allows.
pub fn judge_error_limit(options: &Options, counted: CountedIn, failed: i64, total: i64) -> Option<String> {
    let limit = options.max_errors.filter(|limit| failed > limit.allowed(total))?;
    Some(match counted {
        CountedIn::DryRun => format!("{failed} of {total} items fail, over the error limit of {limit}"),
        CountedIn::Precheck => format!(
            "{failed} of {total} items failed the precheck, over the error limit of {limit}; nothing was written"
        ),
        CountedIn::Processing => {
            format!("more items failed than the error limit of {limit} allows; what was written stays")
        }
    })
}

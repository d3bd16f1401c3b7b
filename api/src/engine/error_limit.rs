//! The one judge of `max_errors`.

use waybill_messages::{Diagnostic, message};

use crate::Options;

/// When the failures were counted, which decides what the owner is told.
#[derive(Clone, Copy, Debug)]
pub enum CountedIn {
    DryRun,
    Precheck,
    Processing,
}

/// Why the task fails, if more of its items have failed than its limit allows.
pub fn judge_error_limit(options: &Options, counted: CountedIn, failed: i64, total: i64) -> Option<Diagnostic> {
    let limit = options.max_errors.filter(|limit| failed > limit.allowed(total))?;
    let message = match counted {
        CountedIn::DryRun => message!(error_limit_dry_run, failed, total, limit),
        CountedIn::Precheck => message!(error_limit_precheck, failed, total, limit),
        CountedIn::Processing if options.atomic => message!(error_limit_atomic, limit),
        CountedIn::Processing => message!(error_limit_processing, limit),
    };
    Some(Diagnostic::new("error_limit", message))
}

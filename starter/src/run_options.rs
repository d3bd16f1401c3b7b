//! The run options as an operator or a caller gives them, where one that is left out keeps what it was.

use std::num::NonZeroU32;

use serde::Deserialize;
use waybill_api::{ErrorLimit, Language, Options};

#[derive(Default, Deserialize, utoipa::ToSchema)]
pub(crate) struct RunOptions {
    /// Hold with a preview until someone confirms.
    #[schema(nullable = false)]
    pub confirm: Option<bool>,
    /// Keep what an undo needs.
    #[schema(nullable = false)]
    pub undoable: Option<bool>,
    /// Write all rows in one transaction, or none.
    #[schema(nullable = false)]
    pub atomic: Option<bool>,
    /// Fail once more items than this have failed: `25` or `5%`.
    #[schema(value_type = String, required = false, pattern = r"^[0-9]{1,2}%$|^[0-9]+$")]
    pub max_errors: Option<ErrorLimit>,
    /// Write at most this many items a second.
    #[schema(value_type = u32, required = false, minimum = 1)]
    pub rate: Option<NonZeroU32>,
    /// The language of row messages.
    #[schema(value_type = Language, required = false)]
    pub language: Option<Language>,
}

impl RunOptions {
    pub const NAMES: [&str; 6] = ["confirm", "undoable", "atomic", "max_errors", "rate", "language"];

    pub fn lay_over(&self, options: &mut Options) {
        options.confirm = self.confirm.unwrap_or(options.confirm);
        options.undoable = self.undoable.unwrap_or(options.undoable);
        options.no_undo = self.undoable == Some(false);
        options.atomic = self.atomic.unwrap_or(options.atomic);
        options.max_errors = self.max_errors.or(options.max_errors);
        options.rate = self.rate.or(options.rate);
        options.language = self.language.or(options.language);
    }
}

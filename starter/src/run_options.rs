//! The run options as an operator or a caller gives them, where one that is left out keeps what it was.

use std::num::NonZeroU32;

use serde::Deserialize;
use waybill_api::{ErrorLimit, Language, Options};

#[derive(Default, Deserialize, utoipa::ToSchema)]
pub(crate) struct RunOptions {
    /// Whether a task waits for confirmation after its precheck. The default is `false`.
    #[schema(nullable = false)]
    pub confirm: Option<bool>,
    /// Whether a table import keeps its undo. By default: in a mode that changes or removes rows.
    #[schema(nullable = false)]
    pub undoable: Option<bool>,
    /// Whether a table import is one transaction. The default is `false`.
    #[schema(nullable = false)]
    pub atomic: Option<bool>,
    /// The error limit, as a number of rows or a share such as `"5%"`. By default: no limit.
    #[schema(value_type = String, required = false, pattern = r"^[0-9]{1,2}%$|^[0-9]+$")]
    pub max_errors: Option<ErrorLimit>,
    /// The most items that one task writes in a second. By default: no limit.
    #[schema(value_type = u32, required = false, minimum = 1)]
    pub rate: Option<NonZeroU32>,
    /// The language of messages, `en` or `zh`. The default is `en`.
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

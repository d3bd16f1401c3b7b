//! What business code implements and reads to run batches on Waybill.
//!
//! A [`Processor`] turns an input into items and writes each of them inside the engine's transaction.
//! A [`Handler`] is one function with a JSON or file result. Neither sees Temporal.

mod batch;
mod context;
mod detail;
#[doc(hidden)]
pub mod engine;
mod error;
mod handler;
mod item;
mod kind;
mod listener;
mod options;
mod owner;
mod param;
mod parts;
mod processor;
mod report;
mod source;
mod task;

pub use batch::{Batch, Done, Selected};
pub use context::Context;
pub use detail::{Detail, DetailStatus, Outcome, Problem, Stage};
pub use error::{Error, Result};
pub use handler::{Handler, Run};
pub use item::{Item, Items};
pub use kind::{Kind, RetryPolicy};
pub use listener::{Event, Listener};
pub use options::{ErrorLimit, Language, Options};
pub use owner::{Owner, Scope};
pub use param::{Param, ParamType, Params};
pub use parts::{Pipeline, Reader, Transform, Writer};
pub use processor::Processor;
pub use report::Report;
pub use source::Source;
pub use sqlx::{self, PgConnection, PgPool};
pub use task::{Action, Change, Execution, Hold, InputMode, Link, Phase, Preview, Status, Task, TaskId};

/// Declares an enum whose variants are stored, printed and parsed as fixed words.
///
/// A word is a `tt`, because utoipa overlooks a `rename` whose value is a `literal` fragment.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:tt,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        $(#[$meta])*
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// The word that stands for this value in SQL, in JSON and on the command line.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> std::result::Result<Self, String> {
                match word {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(format!("expected one of: {}", [$($word),+].join(", "))),
                }
            }
        }
    };
}
pub(crate) use words;

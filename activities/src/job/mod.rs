//! Jobs: named lists of steps, each of them a task.

mod definition;
mod placeholders;
mod position;
mod steps;

pub(crate) use self::definition::Schedule;
pub use self::definition::{Job, Step};

//! Jobs: named lists of steps, each of them a task.

pub(crate) mod cron;
pub(crate) mod definition;
mod draft;
mod position;
mod step;

pub use self::definition::Job;
pub(crate) use self::definition::Schedule;
pub(crate) use self::draft::of_step;
pub use self::draft::{JobDraft, LoadStep};
pub(crate) use self::position::{Position, Snapshot, StepFile};
pub use self::step::{Step, days_ago};

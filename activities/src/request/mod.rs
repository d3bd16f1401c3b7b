//! What a task is created from, by the service or as a job's step.

mod draft;
mod upload;
pub(crate) mod params;
mod submission;

pub(crate) use self::draft::{AWAITS_PROCESSOR, blank_task, check_owner, merge_options, source_name};
pub use self::draft::{Draft, Request};
pub use self::upload::Upload;
pub use self::submission::Submission;

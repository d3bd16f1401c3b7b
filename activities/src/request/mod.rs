//! What a task is created from, by the service or as a job's step.

mod draft;
pub(crate) mod params;
mod submission;
mod upload;

pub(crate) use self::draft::{AWAITS_PROCESSOR, base_name, blank_task, check_owner, merge_options, source_name};
pub use self::draft::{Draft, Request};
pub use self::submission::Submission;
pub use self::upload::Upload;

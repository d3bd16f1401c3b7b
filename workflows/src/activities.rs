use temporalio_macros::activity_definitions;
use temporalio_sdk::activities::ActivityError;

use crate::{Check, Firing, NextStep, Run, Slice, SliceEnd};

/// The activities' names and signatures. The macro turns each into a constant, and drops its body.
pub struct Activities;

#[activity_definitions]
impl Activities {
    #[activity(name = "check")]
    pub fn check(check: Check) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "precheck")]
    pub fn precheck(run: Run) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "decide")]
    pub fn decide(run: Run) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "process")]
    pub fn process(slice: Slice) -> Result<SliceEnd, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "summarize")]
    pub fn summarize(run: Run) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "handle")]
    pub fn handle(run: Run) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "prepare_step")]
    pub fn prepare_step(run: Run) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "end")]
    pub fn end(run: Run) -> Result<NextStep, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "create_scheduled_job")]
    pub fn create_scheduled_job(job: String) -> Result<Firing, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "has_ended")]
    pub fn has_ended(run: Run) -> Result<bool, ActivityError> {
        unimplemented!()
    }

    #[activity(name = "apply_retention")]
    pub fn apply_retention() -> Result<u64, ActivityError> {
        unimplemented!()
    }
}

/// The types that the macro makes, for the implementations to name.
pub mod definitions {
    pub use super::activities::*;
}

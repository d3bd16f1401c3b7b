//! What runs tasks: Temporal's pollers, the activities, and the chores that keep the ledger and Temporal in step.

mod bindings;
mod cause;
mod control;
mod cron;
mod identity;
mod inline;
mod jobs;
mod losses;
mod next_step;
mod pollers;
mod reconciler;
mod retention;
mod run;
mod schedules;
mod slots;
mod state;
mod webhook;
mod work;

pub use self::state::Worker;

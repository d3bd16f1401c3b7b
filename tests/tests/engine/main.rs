//! What a task does, through the service and the command line, on real servers.

mod actions;
mod cancel;
mod cli;
mod config;
mod control;
mod creation;
mod embedded;
mod errors;
mod executions;
mod handlers;
mod input;
mod jobs;
mod lab;
mod processing;
mod queries;
mod retention;
mod retries;
mod s3;
mod schedules;
mod trial;
mod waits;

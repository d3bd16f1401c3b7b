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
mod exit_statuses;
mod handlers;
mod input;
mod jobs;
mod lab;
mod labels;
mod once;
mod operator;
mod processing;
mod queries;
mod rates;
mod retention;
mod retries;
mod s3;
mod schedules;
mod trial;
mod waits;

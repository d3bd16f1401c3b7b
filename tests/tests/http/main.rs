//! The HTTP API, through the real `waybill serve` on real servers. The workbench's tests are beside its source.

mod access;
mod callers;
mod chains;
mod columns;
mod feeds;
mod finding;
mod fixing;
mod hosting;
mod kept_edits;
mod operating;
mod provider;
mod questions;
mod readers;
mod site;
mod tasks;
mod uploads;
mod webhook;

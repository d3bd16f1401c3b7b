//! Waybill's built-in kinds on PostgreSQL's tables. It is internal to Waybill, and may change in any release.

#![allow(missing_docs)]

#[macro_use]
extern crate waybill_messages;

mod bisector;
mod catalog;
pub mod create;
mod dependents;
pub mod export;
pub mod history;
pub mod import;
mod isolation;
pub mod load_order;
mod placeholders;
mod query_errors;
pub mod sql;
pub mod starting_template;
pub mod statement;
pub mod undo;
pub mod writer;
mod zone;

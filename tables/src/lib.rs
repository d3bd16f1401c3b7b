//! Waybill's built-in kinds on PostgreSQL's tables. It is internal to Waybill, and may change in any release.

#![allow(missing_docs)]

mod batching;
mod catalog;
mod children_first;
pub mod create;
pub mod export;
pub mod files;
pub mod history;
pub mod import;
mod isolation;
pub mod load_order;
mod placeholders;
mod sql;
pub mod statement;
pub mod undo;
mod unscoped;
mod zone;

//! Waybill's built-in kinds on PostgreSQL's tables. It is internal to Waybill, and may change in any release.

#![allow(missing_docs)]

mod batching;
mod catalog;
pub mod create;
pub mod export;
pub mod files;
pub mod import;
mod isolation;
mod sql;
pub mod undo;
mod zone;

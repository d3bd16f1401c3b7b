//! Imports into tables, exports from them, and the files of both.

mod batches;
mod case;
mod changes;
mod constraints;
mod control;
mod demos;
mod exactness;
mod exports;
mod files;
mod headers;
mod keys;
mod modes;
mod parts;
mod properties;
mod templates;
mod tenants;
mod trees;
mod undo;
mod values;
mod workbooks;

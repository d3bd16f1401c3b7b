//! Imports into tables, exports from them, and the files of both.

mod batches;
mod case;
mod changes;
mod constraints;
mod control;
mod creation;
mod demos;
mod exactness;
mod exports;
mod files;
mod headers;
mod keys;
mod modes;
mod notices;
mod parts;
mod properties;
mod round_trips;
mod templates;
mod tenants;
mod trees;
mod undo;
mod values;
mod workbooks;

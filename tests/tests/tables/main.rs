//! Imports into tables, exports from them, and the files of both.

mod case;
mod constraints;
mod control;
mod demos;
mod exactness;
mod exports;
mod files;
mod headers;
mod modes;
mod parts;
mod properties;
mod templates;
mod tenants;
mod undo;
mod values;
mod workbooks;

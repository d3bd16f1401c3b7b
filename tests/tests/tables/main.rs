//! Imports into tables, exports from them, and the files of both.

mod exactness;
mod exports;
mod values;
mod workbooks;
mod case;
mod constraints;
mod control;
mod headers;
mod modes;
mod properties;
mod templates;
mod tenants;
mod undo;
mod demos;
mod files;
mod parts;

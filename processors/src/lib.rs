//! Waybill's file readers and writers, and its built-in kinds.

#[cfg(feature = "demo-processors")]
pub mod demo;
pub mod export;
pub mod parts;
pub mod table;

#[doc(hidden)]
pub mod problem;
#[doc(hidden)]
pub mod read;
#[doc(hidden)]
pub mod values;
#[doc(hidden)]
pub mod write;

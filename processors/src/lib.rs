//! Ready parts for Waybill's processors in Rust, and the demos.

pub mod built_in;
#[cfg(feature = "demo-processors")]
pub mod demo;
pub mod parts;

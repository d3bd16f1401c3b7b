//! The examples are the programs in `bin/`. This crate also compiles the Rust in the manual.

#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../docs/processors.md")]
    struct Processors;

    #[doc = include_str!("../../docs/library.md")]
    struct Library;

    #[doc = include_str!("../../docs/exports.md")]
    struct Exports;

    #[doc = include_str!("../../docs/jobs.md")]
    struct Jobs;
}

//! A program written against a release keeps compiling. Each folder holds a release's examples and the Rust blocks of its
//! manual, and is never edited.
#![allow(dead_code, deprecated, clippy::all, reason = "the programs stay as they were released, and are not run")]

#[rustfmt::skip]
#[path = "0.2.0/examples"]
mod examples_0_2_0 {
    mod backfill;
    mod contacts;
    mod payouts;
    mod queue;
    mod rest;
}

#[cfg(doctest)]
#[doc = include_str!("0.2.0/manual.md")]
struct Manual0_2_0;

#[rustfmt::skip]
#[path = "0.3.0/examples"]
mod examples_0_3_0 {
    mod backfill;
    mod contacts;
    mod payouts;
    mod queue;
    mod rest;
}

#[cfg(doctest)]
#[doc = include_str!("0.3.0/manual.md")]
struct Manual0_3_0;

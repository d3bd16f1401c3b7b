//! The input is a cell's text.

#![no_main]

use waybill_sheets::values::{ColumnType, DecimalMark, ValueOptions};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let options = [(None, false), (Some(DecimalMark::Comma), true)].map(|(decimal, round)| ValueOptions {
        decimal,
        round,
        ..Default::default()
    });
    use ColumnType::*;
    for column_type in [
        Integer { bits: 16 },
        Integer { bits: 64 },
        Numeric(None),
        Numeric(Some((6, 2))),
        Numeric(Some((3, -2))),
        Real,
        Double,
    ] {
        options.iter().for_each(|options| waybill_fuzz::read_text(text, &column_type, options));
    }
});

//! The input is a number of eight bytes, and a format or the text that a sheet shows for it.

#![no_main]

// It is private to its crate, and a whole workbook for each input would make the target slow.
#[path = "../../../src/read/workbook/mask.rs"]
#[allow(dead_code)]
mod mask;

use waybill_sheets::read::{self, Cell};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((number, text)) = data.split_first_chunk() else { return };
    let (value, text) = (f64::from_le_bytes(*number), String::from_utf8_lossy(text));
    let mask = mask::Mask::new(164, Some(&text));
    std::hint::black_box(mask::Measure::of_format(&text));
    for value in [value, f64::from(value as i32), 45352.25, -0.5].into_iter().filter(|value| value.is_finite()) {
        for cell in [Cell::Number { value, computed: false }, Cell::from_serial(value, false)] {
            mask.iter().for_each(|mask| drop(mask.extras(cell)));
            drop(mask::extras_of_shown(cell, &text));
        }
    }
});

//! The input is a workbook's stream of records.

#![no_main]

use std::io::{Cursor, Write};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream("Workbook").unwrap().write_all(data).unwrap();
    file.flush().unwrap();
    waybill_fuzz::read_file("rows.xls", file.into_inner().get_ref(), serde_json::json!({}));
});

//! The input is a workbook's `content.xml`.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    waybill_fuzz::read_file("rows.ods", &waybill_fuzz::zip([("content.xml", data)]), serde_json::json!({}));
});

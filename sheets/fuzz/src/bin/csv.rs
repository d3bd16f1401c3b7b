//! The first byte chooses the options.

#![no_main]

use serde_json::json;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((choice, text)) = data.split_first() else { return };
    let options = match choice % 8 {
        0 => json!({ "no_trim": true, "null": "\\N", "escape": "backslash" }),
        1 => json!({ "separator": "~é~", "quote": "single" }),
        2 => json!({ "widths": [3, 1, 4] }),
        3 => json!({ "columns": "id,name", "quote": "none", "encoding": "gbk" }),
        _ => json!({}),
    };
    waybill_fuzz::read_file("rows.csv", text, options);
});

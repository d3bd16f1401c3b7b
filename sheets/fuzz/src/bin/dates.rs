//! The input is a cell's text, and perhaps a date format.

#![no_main]

use waybill_sheets::values::{ColumnType, DateOrder, ValueOptions};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut parts = waybill_fuzz::parts(data).map(String::from_utf8_lossy);
    let (text, format) = (parts.next().unwrap_or_default(), parts.next().filter(|format| !format.is_empty()));
    let given = ValueOptions {
        date_order: Some(DateOrder::Mdy),
        date_format: format.map(Into::into),
        local_zone: Some("Europe/Berlin".into()),
        round: true,
        ..Default::default()
    };
    use ColumnType::*;
    for column_type in [Date, Time(0), Timestamp(3), TimestampTz(6), Interval] {
        [&ValueOptions::default(), &given]
            .into_iter()
            .for_each(|options| waybill_fuzz::read_text(&text, &column_type, options));
    }
});

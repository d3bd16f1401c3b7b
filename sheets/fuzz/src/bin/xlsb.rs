//! The input is a workbook's binary parts, in the order of `PARTS`.

#![no_main]

const PARTS: [&str; 4] = ["xl/workbook.bin", "xl/worksheets/sheet1.bin", "xl/styles.bin", "xl/sharedStrings.bin"];

fn relations(kind: &str, target: &str) -> String {
    let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
    format!(r#"<Relationships><Relationship Id="rId1" Type="{kind}" Target="{target}"/></Relationships>"#)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (book, sheet) = (relations("officeDocument", PARTS[0]), relations("worksheet", "worksheets/sheet1.bin"));
    let fixed = [("_rels/.rels", book.as_bytes()), ("xl/_rels/workbook.bin.rels", sheet.as_bytes())];
    let given = PARTS.into_iter().zip(waybill_fuzz::parts(data)).filter(|(_, bytes)| !bytes.is_empty());
    waybill_fuzz::read_file("rows.xlsb", &waybill_fuzz::zip(fixed.into_iter().chain(given)), serde_json::json!({}));
});

use serde_json::json;

use super::{assert_refused, read, refusal, rows, try_read};

#[test]
fn json_keeps_digits_and_nested_values_and_finds_late_keys() {
    let records =
        [r#"{"id": 12345678901234567890.10, "name": " a\"],"}"#, r#"{"note": {"a": [1]}, "id": null, "qty": true}"#];
    let expected = ["1: <12345678901234567890.10> | a\"],", r#"2: - | - | <{"a": [1]}> | <true>"#];
    for (name, text) in [("a.json", format!("[\n{}\n]\n", records.join(",\n"))), ("a.jsonl", records.join("\r\n"))] {
        for name in [name, "stdin"] {
            let table = read(name, &text);
            assert_eq!(table.headers, ["id", "name", "note", "qty"]);
            assert_eq!(table.rows, expected);
        }
    }
}

#[test]
fn a_bad_json_line_fails_alone_under_its_line_number() {
    let table = read("a.jsonl", "{\"id\":1}\n\n{\"id\":\n[2]\n{\"id\":3,\"id\":4}\n{\"id\":5}");
    assert_eq!(table.rows, ["1: <1>", "3: malformed_row", "4: malformed_row", "5: malformed_row", "6: <5>"]);
}

#[test]
fn a_damaged_json_array_is_refused_whole() {
    assert_refused("a.json", r#"[{"id":1},{"id":2}"#, "never closed");
    assert_refused("a.json", r#"[{"id":1}] [{"id":2}]"#, "text follows");
    assert_refused("a.json", r#"[{"id":1},]"#, "a comma has no record");
    assert_refused("a.json", r#"[{"id":1},{id:2}]"#, "record 2");
    assert_refused("a.json", "{\n  \"rows\": [\n    {\"id\": 1}\n  ]\n", "neither a JSON array");
}

#[test]
fn xml_fields_are_attributes_children_and_paths() {
    let xml = r#"<?xml version="1.0"?><s:all xmlns:s="urn:x"><title>x</title>
        <s:row id="1"><name>a &amp; <![CDATA[<b>]]>&#233;</name><to zip="007"><city>c</city></to></s:row>
        <s:row id="2"><!-- none --><name xsi:nil="true"/></s:row>
        <s:row id="3"><name>a</name><name>b</name></s:row></s:all>"#;
    let table = try_read("a.xml", xml, json!({ "record": "row" })).unwrap();
    assert_eq!(table.headers, ["id", "name", "to.zip", "to.city"]);
    assert_eq!(table.rows, ["1: 1 | a & <b>é | 007 | c", "2: 2", "3: malformed_row"]);
}

#[test]
fn xml_without_its_record_element_lists_what_it_has() {
    for settings in [json!({}), json!({ "record": "order" })] {
        let (message, data) = refusal("a.xml", "<all><row><id>1</id></row></all>", settings);
        assert!(message.contains(r#"(found: ["all", "row", "id"]); name it with --record"#), "{message}");
        assert_eq!(data["code"], "record");
    }
    assert_eq!(rows("a.xml", "<all/>", json!({ "record": "row" })), [""; 0]);
}

#[test]
fn xml_that_is_cut_off_or_defines_entities_is_refused() {
    let own_entity = r#"<!DOCTYPE all [<!ENTITY a "aaaa">]><all><row><id>&a;</id></row></all>"#;
    for xml in ["<all><row><id>1</id></row>", "<all><row><id>1</row></all>", own_entity] {
        assert!(refusal("a.xml", xml, json!({ "record": "row" })).0.contains("the XML is damaged"), "{xml}");
    }
}

#[test]
fn xml_knows_nil_by_its_namespace_and_not_by_its_prefix() {
    let xml = r#"<all xmlns:i="http://www.w3.org/2001/XMLSchema-instance">
        <row i:type="a"><id>1</id><name i:nil="true"/></row>
        <row xmlns:i="urn:other" xmlns:xsi="urn:other"><id>2</id><name i:nil="true" xsi:type="b"/></row>
        <row><id>3</id><name i:nil="1"/></row></all>"#;
    let table = try_read("a.xml", xml, json!({ "record": "row", "no_trim": true })).unwrap();
    assert_eq!(table.headers, ["id", "name", "name.nil", "name.type"]);
    assert_eq!(table.rows, ["1: 1", "2: 2 |  | true | b", "3: 3"]);
}

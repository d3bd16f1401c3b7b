use super::*;

/// One column of this type, with a cell in each row.
fn column(cells: &[&str]) -> File {
    file("rows.tsv", cells.iter().fold("v\tpad\n".to_owned(), |text, cell| format!("{text}{cell}\t.\n")))
}

fn read(type_name: &str, cells: &[&str], mut options: Json) -> Loaded {
    options["ignore"] = json!("pad");
    column(cells).with(&format!("v:{type_name}"), options)
}

#[test]
fn a_year_of_two_digits_is_read_as_postgresql_reads_it_unless_that_is_far_ahead() {
    let days = ["1/13/69", "1/2/70", "3-Feb-24", "Feb 4, 99"];
    read("date", &days, json!({})).is(&["!short_year", "1970-01-02", "2024-02-03", "1999-02-04"], &["short_year"]);
    assert_eq!(read("date", &days, json!({ "accept": "short_year" })).rows[0], "2069-01-13");
    assert_eq!(read("timestamp", &["Jan 31 14:30"], json!({})).rows, ["!not_a_timestamp"]);
    assert_eq!(column(&["24/03/14", "24/03/15", "24/04/02"]).refusal("v:date").option, Some("date_format"));
}

#[test]
fn a_date_format_is_given_in_words_or_in_percent_signs() {
    for pattern in ["YY/MM/DD", "%y/%m/%d"] {
        let loaded = read(
            "timestamp",
            &["24/03/14", "24/03/02 9:30", "2024-05-06", "13/31/2024"],
            json!({ "date_format": pattern }),
        );
        assert_eq!(loaded.rows, ["2024-03-14 00:00:00", "2024-03-02 09:30:00", "2024-05-06 00:00:00", "!not_a_date"]);
    }
    assert_eq!(read("date", &["Mar-2024"], json!({ "date_format": "MMM-YYYY" })).rows, ["2024-03-01"]);
    let spelt = json!({ "date_format": "ddMMyyyy hh.mm AM" });
    assert_eq!(read("timestamp", &["02032024 01.05 PM"], spelt).rows, ["2024-03-02 13:05:00"]);
    assert_eq!(read("timestamptz", &["86400"], json!({ "date_format": "%s" })).rows, ["1970-01-02 00:00:00+00"]);
    assert!(read("date", &["02MAR2024x"], json!({})).said().contains("--date-format"));
    assert!(serde_json::from_value::<ReadOptions>(json!({ "date_format": "DD.MM" })).is_err());
}

#[test]
fn per_cent_a_dash_ticks_and_lists_are_read() {
    read("numeric", &["5%", "0,5 %", "(3%)"], json!({})).is(&["0.05", "0.005", "-0.03"], &["percent"]);
    read("numeric", &["5%", "0", "7"], json!({})).is(&["0.05", "0", "7"], &["mixed_percent?"]);
    assert_eq!(
        read("money", &["€ -", "-  €", "-", "€5%"], json!({})).rows,
        ["0", "0", "!not_a_number", "!not_a_number"]
    );
    assert_eq!(read("bool", &["X", "Checked", "unchecked"], json!({})).rows, ["true", "true", "false"]);
    assert_eq!(read("bool", &["x", "✔️"], json!({})).rows, ["!not_a_boolean", "true"]);
    let lists = read("_text", &["a; b c", "NULL,x\\y", "{a}", "a,b;c"], json!({}));
    assert_eq!(lists.rows, [r#"{"a","b c"}"#, r#"{"NULL","x\\y"}"#, "{a}", "!invalid_value"]);
}

#[test]
fn only_a_seventh_decimal_of_a_second_is_rounded_unasked() {
    let moments = ["2024-12-31 23:59:59.9999999", "2024-01-01 00:00:00.0000014"];
    read("timestamp", &moments, json!({})).is(&["2025-01-01 00:00:00", "2024-01-01 00:00:00.000001"], &["rounded"]);
    read("money", &["2.6755"], json!({})).is(&["!too_many_decimals"], &["needs_rounding"]);
    read("money", &["2.6755", "-1.5"], json!({ "round": true })).is(&["2.68", "-1.5"], &["rounded"]);
}

#[test]
fn an_offset_goes_into_a_timestamp_once_the_zone_is_named() {
    let moments = ["2024-07-01T23:30:00Z", "2024-01-01 00:00+08:00", "2024-01-01 12:00"];
    assert!(read("timestamp", &moments, json!({})).said().contains("--time-zone"));
    let local = ["2024-07-02 01:30:00", "2023-12-31 17:00:00", "2024-01-01 12:00:00"];
    read("timestamp", &moments, json!({ "time_zone": "Europe/Berlin" })).is(&local, &[]);
}

#[test]
fn every_part_that_a_date_format_matches_is_used() {
    let with = |format: &str, cells: &[&str]| read("timestamptz", cells, json!({ "date_format": format })).rows;
    let zoned = with("%Y-%m-%d %H:%M %Z", &["2024-01-31 09:00 GMT+1", "2024-01-31 09:00 EST"]);
    assert_eq!(zoned, ["2024-01-31 08:00:00+00", "!not_a_date"]);
    assert_eq!(with("%d.%m.%Y %H:%M:%S.%f", &["31.01.2024 09:00:00.25"]), ["2024-01-31 09:00:00.25+00"]);
    assert_eq!(with("%s", &["1706691600000"]), ["!not_a_date"]);
    assert_eq!(with("%s%3f", &["1706691600250"]), ["2024-01-31 09:00:00.25+00"]);
}

#[test]
fn amounts_lengths_of_time_and_bytes_are_read_as_their_writers_mean_them() {
    assert_eq!(read("money", &["199,-", "1.299,- kr", "▲5"], json!({})).rows, ["199", "1299", "-5"]);
    let lengths = read("interval", &["1.02:30:00", "18:25 min", "1:30 days"], json!({}));
    assert_eq!(lengths.rows, ["1 days 02:30:00", "18 minutes 25 seconds", "!invalid_value"]);
    assert_eq!(read("interval", &["1.02:30:00 h", "1:30 h"], json!({})).rows, ["1 days 02:30:00", "1:30"]);
    let broken_clocks = [".1:1:h", "1:02.5 h", "1.5:30 min", ":30 min"];
    assert_eq!(read("interval", &broken_clocks, json!({})).rows, ["!invalid_value"; 4]);
    assert_eq!(read("bytea", &["0xBEEF", "deadbeef", "plain"], json!({})).rows, ["\\xBEEF", "!hex_text", "plain"]);
    assert_eq!(read("date", &["2567-01-31", "9999-12-31"], json!({})).rows, ["!future_year", "9999-12-31"]);
    assert_eq!(read("int4", &["-", "n/a", "1"], json!({ "null": ["-", "n/a"] })).rows, ["", "", "1"]);
}

#[test]
fn what_a_header_says_belongs_to_its_cells() {
    let berlin = json!({ "time_zone": "Europe/Berlin" });
    assert_eq!(csv("at (UTC)\n2024-01-31 09:00\n").with("at:timestamptz", berlin).rows, ["2024-01-31 09:00:00+00"]);
    assert!(csv("at (EST)\n2024-01-31 09:00\n").load("at:timestamptz").said().contains("--time-zone"));
    assert_eq!(csv("cost (EUR)\n5\n$6\n").load("cost:money").rows, ["5", "!mixed_currency"]);
    assert_eq!(csv("lap (min)\n3:45\n2\n").load("lap:interval").rows, ["3 minutes 45 seconds", "2 minutes"]);
    assert_eq!(csv("due (MM/DD/YYYY)\n03/04/2024\n").load("due:date").rows, ["2024-03-04"]);
}

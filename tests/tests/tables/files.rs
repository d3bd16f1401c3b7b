//! Formats, reading options and limits, through the command line.

use std::io::{Cursor, Write};
use std::process::Stdio;

use flate2::write::GzEncoder;
use rust_xlsxwriter::Workbook;
use serde_json::json;
use tokio::process::Command;
use waybill_tests::{Output, Process, Rig};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

const TABLE: &str = "CREATE TABLE stock (id integer, name text)";
const MEMORY_KIB: usize = 200 << 10;

pub fn archive<'a>(files: impl IntoIterator<Item = (String, &'a [u8])>) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Changes bytes wherever they stand, for what a proper writer would not write.
pub fn patched(mut bytes: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    for at in 0..=bytes.len() - from.len() {
        if bytes[at..].starts_with(from) {
            bytes[at..at + from.len()].copy_from_slice(to);
        }
    }
    bytes
}

/// Runs a command that may take only so much memory, thread stacks included.
pub async fn capped(rig: &Rig, args: &[&str]) -> Output {
    let free = rig.command(args);
    let free = free.as_std();
    let mut command = Command::new("sh");
    command.args(["-c", &format!("ulimit -d {MEMORY_KIB} && exec \"$0\" \"$@\"")]);
    command.arg(free.get_program()).args(free.get_args()).current_dir(rig.folder()).stdin(Stdio::null());
    command.env_clear().envs(free.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Process::spawn(command.env("TOKIO_WORKER_THREADS", "2")).output().await
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// `start`, then `piece` again and again for so many MiB, in a small gzip file.
fn swollen(start: &str, piece: &str, mebibytes: usize) -> Vec<u8> {
    [gzip(start), gzip(piece.repeat((1 << 20) / piece.len())).repeat(mebibytes)].concat()
}

fn workbook(sheets: &[&str]) -> Vec<u8> {
    let mut workbook = Workbook::new();
    for name in sheets {
        let sheet = workbook.add_worksheet().set_name(*name).unwrap();
        if *name == "Cover" {
            sheet.write(0, 0, "Stock in January").unwrap();
        } else {
            sheet.write_row(0, 0, ["ID", "Name"]).unwrap().write(1, 0, 7).unwrap().write(1, 1, "螺丝").unwrap();
        }
    }
    workbook.save_to_buffer().unwrap()
}

fn ods(rows: &str) -> Vec<u8> {
    let content = format!("<office:spreadsheet><table:table table:name='A'>{rows}</table:table></office:spreadsheet>");
    archive([("content.xml".into(), content.as_bytes())])
}

#[tokio::test]
async fn every_format_gives_the_same_row_under_the_number_that_its_user_sees() {
    let rig = Rig::working().await;
    rig.sql(TABLE).await;
    let cell = |text| format!("<table:table-cell><text:p>{text}</text:p></table:table-cell>");
    let row = |cells: [&'static str; 2]| format!("<table:table-row>{}</table:table-row>", cells.map(cell).concat());
    let files: [(&str, Vec<u8>, &[&str], &str); 9] = [
        ("a.xlsx", workbook(&["Stock"]), &[], "2"),
        ("a.et", workbook(&["Stock"]), &[], "2"),
        ("a.ods", ods(&[["id", "name"], ["7", "螺丝"]].map(row).concat()), &[], "2"),
        ("a.csv", "\u{feff}Stock\r\n\r\nID;Name\r\n7; 螺丝\r\n;\r\n".into(), &[], "4"),
        ("a.tsv.gz", gzip("7\t螺丝\n"), &["--columns", "id,name"], "1"),
        ("gbk.csv", b"id,name\n7,\xc2\xdd\xcb\xbf".into(), &["--encoding", "gbk"], "2"),
        ("a.jsonl", "\n{\"name\":\"螺丝\",\"id\":7}".into(), &[], "2"),
        ("a.json", r#"[{"id":"7","name":"螺丝"}]"#.into(), &[], "1"),
        ("a.xml", "<all><item id='7'><name>螺丝</name></item></all>".into(), &["--record", "item"], "1"),
    ];
    for (name, bytes, options, number) in files {
        rig.file(name, bytes);
        let task = rig.cli(&[&["import", name, "--table", "stock", "--json"], options].concat()).await.exits(0).task();
        assert_eq!(rig.rows("DELETE FROM stock RETURNING *").await, ["7|螺丝"], "{name}");
        let numbers = format!("SELECT DISTINCT item_no FROM waybill.sys_task_detail WHERE task_id = {}", task.id);
        assert_eq!(rig.row(&numbers).await, number, "{name}");
    }
}

#[tokio::test]
async fn standard_input_is_known_by_its_bytes() {
    let rig = Rig::working().await;
    rig.sql(TABLE).await;
    for bytes in [workbook(&["Stock"]), gzip("{\"id\":7,\"name\":\"螺丝\"}")] {
        let input = std::fs::File::open(rig.file("input", bytes)).unwrap();
        Process::spawn(rig.command(&["import", "-", "--table", "stock"]).stdin(input)).output().await.exits(0);
    }
    assert_eq!(rig.rows("TABLE stock").await, ["7|螺丝"; 2]);
}

#[tokio::test]
async fn a_dump_comes_back_unchanged() {
    let rig = Rig::working().await;
    rig.sql(TABLE).await;
    rig.file("dump", "1, a \n2,\"\"\n3,NULL\n4,\"NULL\"\nNULL,NULL\nNULL,Total\n");
    rig.cli(&["import", "dump", "--table", "stock", "--columns", "id,name", "--null", "NULL", "--no-trim"])
        .await
        .exits(0);
    let rows = rig.rows("SELECT id, quote_nullable(name) FROM stock ORDER BY id, name").await;
    assert_eq!(rows, ["1|' a '", "2|''", "3|NULL", "4|'NULL'", "|'Total'", "|NULL"]);
}

#[tokio::test]
async fn a_task_that_needs_a_sheet_or_an_encoding_says_what_to_choose() {
    let rig = Rig::working().await;
    rig.sql(TABLE).await;
    rig.file("a.xlsx", workbook(&["Cover", "East", "West"]));
    let task = rig.cli(&["import", "a.xlsx", "--table", "stock", "--json"]).await.exits(4).task();
    assert_eq!(task.error_data, Some(json!({ "code": "sheet", "sheets": ["East", "West", "Cover"] })));

    rig.file("a.csv", [format!("id,name\n{}", "1,a\n".repeat(20_000)).as_bytes(), b"2,caf\xe9"].concat());
    let task = rig.cli(&["import", "a.csv", "--table", "stock", "--json"]).await.exits(4).task();
    assert_eq!(task.error_data, Some(json!({ "code": "encoding" })));
    assert_eq!(rig.count("stock").await, 0);

    rig.cli(&["import", "a.xlsx", "--table", "stock", "--sheet", "West"]).await.exits(0).says("also data in");
}

#[tokio::test]
async fn each_limit_is_refused_by_name_under_a_memory_cap() {
    let rig = Rig::new().await;
    rig.sql(TABLE).await;
    let link =
        "<Relationships><Relationship Type='/relationships/officeDocument' Target='xl/workbook.xml'/></Relationships>";
    let workbook = || [("_rels/.rels".to_owned(), link.as_bytes()), ("xl/workbook.xml".to_owned(), &b""[..])];
    let claiming = |parts: &[&str], size: u32| {
        let parts = parts.iter().map(|part| (format!("xl/{part}.xml"), &[b' '; 54_321][..]));
        let bytes = archive(parts.chain(workbook()));
        patched(bytes, &54_321_u32.to_le_bytes(), &size.to_le_bytes())
    };
    let cells = "<table:table-cell table:number-columns-repeated='1000'><text:p>a</text:p></table:table-cell>";
    let repeated = format!("<table:table-row table:number-rows-repeated='1000000'>{cells}</table:table-row>");
    let long_text = format!("<sst><si><t>{}", "a".repeat(30 << 20));
    let files = [
        ("a.csv.gz", swollen("id,name\n", "1,a\n", 2049), "file_bytes"),
        ("a.xlsx", claiming(&["a", "b", "c"], 3 << 30), "workbook_bytes"),
        ("a.xlsx", claiming(&["sharedStrings"], (512 << 20) + 1), "shared_strings_bytes"),
        ("a.ods", ods(&repeated), "loaded_cells"),
        ("a.csv.gz", swollen("id,name", ",a", 300), "columns"),
        ("a.csv.gz", swollen("id,name\n1,", "a", 300), "cell_bytes"),
        ("a.csv.gz", swollen("id,name\n1,\"", "a line of a long note\n", 300), "cell_bytes"),
        ("a.jsonl.gz", swollen("{\"name\":\"", "a", 300), "cell_bytes"),
        ("a.xml.gz", swollen("<all><item name='", "a", 300), "cell_bytes"),
        (
            "a.xlsx",
            archive(workbook().into_iter().chain([("xl/sharedStrings.xml".into(), long_text.as_bytes())])),
            "cell_bytes",
        ),
        ("a.json.gz", swollen("[{\"name\":", "[", 300), "depth"),
        ("a.xml.gz", swollen("<all><item>", "<a>", 300), "depth"),
    ];
    for (name, bytes, limit) in files {
        rig.file(name, bytes);
        let record: &[&str] = if name.contains("xml") { &["--record", "item"] } else { &[] };
        let args = [&["check", name, "--table", "stock"], record].concat();
        capped(&rig, &args).await.exits(4).says(&format!("limits.{limit}"));
    }

    rig.config("[limits]\nrows = 100_000");
    rig.file("a.csv.gz", swollen("id,name\n", "1,a\n", 20));
    capped(&rig, &["check", "a.csv.gz", "--table", "stock"]).await.exits(4).says("over 100000 rows");
    std::fs::File::create(rig.folder().join("a.csv")).unwrap().set_len((2 << 30) + 1).unwrap();
    capped(&rig, &["check", "a.csv", "--table", "stock"]).await.exits(1).says("limit of 2147483648 bytes");
}

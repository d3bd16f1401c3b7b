//! The kinds `demo_excel` and `demo_zip`.

use std::io::Write;

use calamine::Reader;
use waybill::Status;
use waybill_tests::Rig;

use crate::files::{archive, capped, patched};

const ITEMS: &str = "SELECT item_no, item_name, item_value FROM demo_batch_item ORDER BY job_id, item_no";
const FAILURES: &str = "SELECT item_no, message FROM waybill.sys_task_detail WHERE status = 'failed' ORDER BY 1";
const SHA_256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn sample(name: &str) -> String {
    format!("{}/../processors/samples/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[tokio::test]
async fn demo_excel_creates_its_table_and_reads_names_and_values() {
    let rig = Rig::working().await;
    let args = ["submit", "demo_excel", &sample("items.xlsx")];
    for at_once in [rig.spawn(&args), rig.spawn(&args)] {
        at_once.output().await.exits(0);
    }
    let rows = ["2|bolt|M6 x 20", "3|nut|12", "4|washer|007", "5|螺丝|不锈钢"];
    assert_eq!(rig.rows(ITEMS).await, [rows, rows].concat());
}

#[tokio::test]
async fn demo_excel_fails_empty_and_long_cells_alone_and_reports_them() {
    let rig = Rig::working().await;
    rig.cli(&["submit", "demo_excel", &sample("items-bad.xlsx"), "--errors", "errors.xlsx"]).await.exits(3);
    assert_eq!(rig.rows(ITEMS).await, ["2|bolt|M6 x 20", "6|nut|12"]);
    let failures = rig.rows(FAILURES).await;
    assert_eq!(failures[..2], ["3|name: a value is required", "4|value: a value is required"]);
    assert!(failures[2].ends_with("expected at most 255 characters, not 256"), "{failures:?}");
    let mut errors = calamine::open_workbook_auto(rig.folder().join("errors.xlsx")).unwrap();
    assert_eq!(errors.worksheet_range_at(0).unwrap().unwrap().height(), 4);

    rig.file("longest.csv", format!("name,value\n{0},{0}", "长".repeat(255)));
    rig.cli(&["submit", "demo_excel", "longest.csv"]).await.exits(0);
}

#[tokio::test]
async fn demo_zip_stores_each_files_path_and_hash() {
    let rig = Rig::working().await;
    let task = rig.cli(&["submit", "demo_zip", &sample("files.zip"), "--json"]).await.exits(0).task();
    assert_eq!(task.total, Some(3));
    let paths = rig.rows("SELECT item_name FROM demo_batch_item ORDER BY item_no").await;
    assert_eq!(paths, ["notes.txt", "stock/january.csv", "库存/二月.csv"]);
    assert_eq!(rig.rows(ITEMS).await[0], format!("1|notes.txt|{SHA_256_OF_ABC}"));
}

#[tokio::test]
async fn demo_zip_fails_an_unsafe_path_and_another_type_alone() {
    let rig = Rig::working().await;
    rig.cli(&["submit", "demo_zip", &sample("files-bad.zip")]).await.exits(3);
    assert_eq!(rig.rows(ITEMS).await, [format!("1|notes.txt|{SHA_256_OF_ABC}")]);
    let failures = rig.rows(FAILURES).await;
    assert!(failures[0].starts_with("2|the path is unsafe"), "{failures:?}");
    assert!(failures[1].starts_with("3|this type of file is not taken"), "{failures:?}");
}

#[tokio::test]
async fn demo_zip_reads_names_in_the_encoding_that_is_named() {
    let rig = Rig::working().await;
    rig.file("gbk.zip", patched(archive([("XXXX.txt".into(), &b"abc"[..])]), b"XXXX", b"\xbf\xe2\xb4\xe6"));
    let task = rig.cli(&["submit", "demo_zip", "gbk.zip", "--json"]).await.exits(4).task();
    assert_eq!(task.error_data.unwrap()["code"], "encoding");
    rig.cli(&["submit", "demo_zip", "gbk.zip", "--encoding", "gbk"]).await.exits(0);
    assert_eq!(rig.rows(ITEMS).await, [format!("1|库存.txt|{SHA_256_OF_ABC}")]);
}

#[tokio::test]
async fn demo_zip_writes_nothing_of_a_corrupt_archive() {
    let rig = Rig::working().await;
    let whole = archive([("a.txt".into(), &b"good"[..]), ("b.txt".into(), b"abc")]);
    let checksum_of_abc = 0x3524_41c2_u32.to_le_bytes();
    rig.file("corrupt.zip", patched(whole, &checksum_of_abc, &[1; 4]));
    let task = rig.cli(&["submit", "demo_zip", "corrupt.zip", "--json"]).await.exits(4).task();
    assert_eq!((task.status, task.total), (Status::Failed, None));
    assert_eq!(rig.count("demo_batch_item").await, 0);
}

#[tokio::test]
async fn demo_zip_refuses_bombs_under_a_memory_cap() {
    let rig = Rig::new().await;
    let files = |count, bytes| archive((0..count).map(|no| (format!("{no}.txt"), bytes)));
    let mut bomb = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    bomb.start_file("a.txt", zip::write::SimpleFileOptions::default().compression_level(Some(1))).unwrap();
    let zeros = vec![0; 10 << 20];
    (0..30).for_each(|_| bomb.write_all(&zeros).unwrap());
    let bomb = bomb.finish().unwrap().into_inner();
    let liar = patched(bomb.clone(), &(300_u32 << 20).to_le_bytes(), &1000_u32.to_le_bytes());
    for (bytes, words) in [
        (bomb, "limit of 10 MiB"),
        (liar, "damaged"),
        (files(21, &zeros[..]), "over 200 MiB"),
        (files(1001, &[]), "over 1000 files"),
        (files(10_001, &[]), "over 10000 entries"),
    ] {
        rig.file("bomb.zip", bytes);
        capped(&rig, &["check", "bomb.zip", "--kind", "demo_zip"]).await.exits(4).says(words);
    }
}

//! `waybill load`, and jobs that read one upload or the newest of several files.

use std::time::{Duration, SystemTime};

use rust_xlsxwriter::Workbook;
use waybill_tests::Rig;

const SHOP: &str = "CREATE TABLE zones (id int PRIMARY KEY, parent int REFERENCES zones);
    CREATE TABLE order_lines (id int, zone int) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF order_lines (FOREIGN KEY (zone) REFERENCES zones) DEFAULT";
const STEPS: &str =
    "SELECT step, source_name, inserted, deleted FROM waybill.sys_task WHERE job_id IS NOT NULL ORDER BY id";

async fn shop() -> Rig {
    let rig = Rig::working().await;
    rig.sql(SHOP).await;
    std::fs::create_dir(rig.folder().join("dump")).unwrap();
    rig
}

#[tokio::test]
async fn a_folder_loads_in_the_order_of_the_foreign_keys_from_files_that_are_stored_at_the_start() {
    let rig = shop().await;
    rig.file("dump/Order Lines.csv", "id,zone\n1,2\n2,9\n");
    rig.file("dump/public.zones.jsonl", "{\"id\": 2, \"parent\": 1}\n{\"id\": 1}\n");
    rig.file("dump/README.md", "notes");
    rig.cli(&["load", "dump", "--errors", "-"]).await.exits(1).says("a file for each table");
    let loaded = rig.cli(&["load", "dump", "--errors", "failed.csv"]).await.exits(3).says("README.md names no format");
    let steps = ["public.zones.jsonl|public.zones.jsonl|2|0", "Order Lines.csv|Order Lines.csv|1|0"];
    assert_eq!(rig.rows(STEPS).await, steps, "{}", loaded.stdout);
    assert!(std::fs::read_to_string(rig.folder().join("Order Lines.csv-failed.csv")).unwrap().contains("2,9"));

    rig.sql("TRUNCATE zones CASCADE").await;
    let held = rig.cli(&["load", "dump", "--confirm", "--json"]).await.exits(0).says("would insert 2").task();
    std::fs::remove_dir_all(rig.folder().join("dump")).unwrap();
    for step in 1..=2 {
        let id = (held.id + step).to_string();
        rig.cli(&["confirm", &id]).await;
        rig.cli(&["wait", &held.id.to_string()]).await;
    }
    assert_eq!(rig.count("order_lines").await, 1);
}

#[tokio::test]
async fn a_workbook_loads_a_table_from_each_sheet() {
    let rig = shop().await;
    let mut workbook = Workbook::new();
    for (name, headers) in [("order lines", ["id", "zone"]), ("Zones", ["id", "parent"])] {
        workbook
            .add_worksheet()
            .set_name(name)
            .unwrap()
            .write_row(0, 0, headers)
            .unwrap()
            .write_row(1, 0, [7, 7])
            .unwrap();
    }
    workbook.add_worksheet().set_name("Empty").unwrap();
    workbook.save(rig.folder().join("shop.xlsx")).unwrap();
    rig.cli(&["load", "shop.xlsx", "--atomic"]).await.exits(0);
    assert_eq!(rig.rows(STEPS).await, ["Zones|shop.xlsx|1|0", "order lines|shop.xlsx|1|0"]);
    assert_eq!(rig.count("waybill.sys_task WHERE warnings::text LIKE '%only sheet%'").await, 0);
}

#[tokio::test]
async fn an_unknown_table_and_a_cycle_are_refused_by_name_before_anything_is_written() {
    let rig = shop().await;
    rig.sql("CREATE TABLE hens (id int PRIMARY KEY, egg int); CREATE TABLE eggs (id int PRIMARY KEY, hen int REFERENCES hens);
             ALTER TABLE hens ADD FOREIGN KEY (egg) REFERENCES eggs; CREATE TABLE cakes (id int, egg int REFERENCES eggs)").await;
    for name in ["cakes", "eggs", "hens", "zones", "foxes"] {
        rig.file(&format!("dump/{name}.csv"), "id\n1\n");
    }
    rig.cli(&["load", "dump"]).await.exits(1).says("there is no table for \"foxes\"");
    std::fs::remove_file(rig.folder().join("dump/foxes.csv")).unwrap();
    rig.cli(&["load", "dump"]).await.exits(1).says("loaded first: eggs -> hens -> eggs;");
    assert_eq!(rig.count("waybill.sys_task").await + rig.count("zones").await, 0);
}

#[tokio::test]
async fn a_job_reads_its_upload_in_each_step_and_a_pattern_takes_the_newest_match() {
    let rig = shop().await;
    rig.config(
        "kinds.zones = { table = 'zones', mode = 'upsert', duplicates = 'merge', headers = { id = '', zone = 'id' } }
         kinds.lines_of_orders = { table = 'order_lines' }
         jobs.sheet.steps = [{ kind = 'zones', file = '{upload}' }, { kind = 'lines_of_orders', file = '{upload}' }]
         jobs.feed.steps = [{ kind = 'lines_of_orders', file = 'dump/lines-*.csv', newest = true }]",
    );
    rig.file("sheet.csv", "id,zone\n1,5\n2,5\n");
    rig.cli(&["job", "run", "sheet"]).await.exits(1).says("needs a file");
    rig.cli(&["job", "run", "feed", "sheet.csv"]).await.exits(1).says("takes no file");
    rig.cli(&["job", "run", "sheet", "sheet.csv"]).await.exits(0);
    rig.cli(&["job", "run", "sheet", "--param", "upload=sheet.csv", "--accept=same_file"]).await.exits(0);
    assert_eq!((rig.count("zones").await, rig.count("order_lines").await), (1, 4));

    rig.cli(&["job", "run", "feed"]).await.exits(4).says("no file matches dump/lines-*.csv");
    for (name, id, age) in [("lines-b.csv", 7, 30), ("lines-a.csv", 8, 20), ("lines-c.csv.part", 9, 10)] {
        let file = std::fs::File::open(rig.file(&format!("dump/{name}"), format!("id\n{id}\n"))).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
    }
    rig.cli(&["job", "run", "feed"]).await.exits(0);
    assert_eq!(rig.rows("SELECT id FROM order_lines WHERE id > 2").await, ["8"]);
}

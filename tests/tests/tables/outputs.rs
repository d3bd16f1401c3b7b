//! Files whose rows come from Rust code.

use calamine::{Data, Reader as _};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use waybill::export::{Export, Rows};
use waybill::parts::{FileReader, FileWriter, QueryReader};
use waybill::testing::Trial;
use waybill::{ErrorKind, Kind, Param, ParamType, Params, Pipeline, Result, Source, Waybill};
use waybill_tests::Rig;

#[derive(Serialize)]
struct Invoice {
    no: i64,
    note: Option<&'static str>,
    due: chrono::NaiveDate,
    paid: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Count {
    count: i64,
}

struct Invoices;

impl Export for Invoices {
    type Params = Count;
    type Row = Invoice;

    const COLUMNS: &[&str] = &["no", "note", "due", "paid"];
    const DATES: &[&str] = &["due"];

    fn kind(&self) -> Kind {
        Kind::new("invoices").param(Param::new("count", ParamType::Integer))
    }

    async fn rows(&self, Count { count }: Count, rows: &mut Rows<'_, Invoice>, _: &Source) -> Result<()> {
        for no in 1..=count {
            rows.push(Invoice { no, note: (no == 1).then_some("=1+1"), due: "2024-01-31".parse()?, paid: no > 1 })
                .await?;
        }
        Ok(())
    }
}

#[tokio::test]
async fn an_export_of_rows_from_code_has_the_formats_of_a_query() {
    let rig = Rig::new().await;
    let trial = |count: i64, format: &str| {
        Trial::handler(&rig.db, Invoices.into_handler()).param("count", count).param("format", format)
    };
    let text = async |trial: Trial| String::from_utf8(trial.run().await.unwrap().file.unwrap()).unwrap();
    let csv = text(trial(2, "csv")).await;
    assert_eq!(csv.trim_start_matches('\u{feff}'), "no,note,due,paid\n1,'=1+1,2024-01-31,false\n2,,2024-01-31,true\n");
    assert!(text(trial(1, "csv").param("raw", true)).await.contains("\n1,=1+1,"));
    assert!(text(trial(0, "csv")).await.ends_with("no,note,due,paid\n"));
    assert_eq!(text(trial(1, "jsonl")).await, "{\"no\":1,\"note\":\"=1+1\",\"due\":\"2024-01-31\",\"paid\":false}\n");
    assert_eq!(trial(1, "pdf").run().await.unwrap_err().kind(), ErrorKind::Invalid);

    let tried = trial(450, "xlsx").run().await.unwrap();
    assert_eq!(tried.task.result, Some(json!({ "rows": 450, "format": "xlsx" })));
    let mut workbook = calamine::Xlsx::new(std::io::Cursor::new(tried.file.unwrap())).unwrap();
    let sheet = workbook.worksheet_range("invoices").unwrap();
    let first = sheet.rows().nth(1).unwrap();
    assert!(matches!(first, [Data::Float(1.0), Data::String(_), Data::DateTime(_), Data::Bool(false)]), "{first:?}");
    assert_eq!(sheet.height(), 451);
}

async fn written(rig: &Rig, query: &str, writer: FileWriter) -> waybill::testing::Tried {
    let pipeline = Pipeline::new(Kind::new("out").batch_size(2), QueryReader::<Params>::new(query, "n")).writer(writer);
    Trial::new(&rig.db, pipeline).interrupt_every(3).run().await.unwrap()
}

#[tokio::test]
async fn a_json_file_is_whole_after_crashes_and_is_the_tasks_result() {
    let rig = Rig::new().await;
    for count in [0, 7] {
        let query = format!("SELECT n FROM generate_series(1, {count}) n");
        let tried = written(&rig, &query, FileWriter::json(rig.folder())).await;
        let file = tried.file.unwrap();
        assert_eq!(
            serde_json::from_slice::<Vec<Value>>(&file).unwrap(),
            (1..=count).map(|n| json!({ "n": n })).collect::<Vec<_>>()
        );
        assert_eq!(std::fs::read(rig.folder().join(tried.task.result_name.unwrap())).unwrap(), file);
    }
}

#[tokio::test]
async fn text_stays_text_in_an_xml_file_and_what_xml_cannot_hold_fails_alone() {
    let rig = Rig::new().await;
    let query = r"SELECT * FROM (VALUES (1, E'</row> & \r', ARRAY[1, 2]), (2, E'\x01', NULL), (3, NULL, NULL)) v (n, text, tag)";
    let tried = written(&rig, query, FileWriter::xml(rig.folder(), "rows", "row")).await;
    assert!(tried.details[1].message.as_ref().unwrap().contains("control character"));
    assert_eq!(
        String::from_utf8(tried.file.unwrap()).unwrap(),
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<rows>\n\
         <row><n>1</n><text>&lt;/row&gt; &amp; &#13;</text><tag>1</tag><tag>2</tag></row>\n<row><n>3</n></row>\n</rows>\n"
    );
}

#[derive(Serialize, Deserialize)]
struct Number {
    n: i32,
}

#[tokio::test]
async fn the_output_and_the_failed_rows_of_one_task_can_both_be_saved() {
    let rig = Rig::new().await;
    let convert = Pipeline::new(Kind::new("convert"), FileReader::<Number>::new());
    let service = rig.start(Waybill::new().processor(convert.writer(FileWriter::jsonl(rig.folder())))).await;
    let id = service.create_file("convert", "n.csv", &b"n\n1\nx\n"[..], &rig.owner).await.unwrap().task.id;
    assert!(rig.ended(&service, id).await.has_output);
    assert_eq!(rig.cli(&["download", "1", "--output", "-"]).await.exits(0).stdout, "{\"n\":1}\n");
    let mut failed = waybill::ResultFile::default();
    failed.failed_items = true;
    assert_eq!(service.download(id, &rig.owner, failed).await.unwrap().name, "n-errors.xlsx");
}

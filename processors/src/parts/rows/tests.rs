use std::collections::HashMap;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use waybill_api::engine::{self, AnyProcessor, Facts, Sink};
use waybill_api::{Error, Kind, PgPool, Pipeline, Result};

use super::*;
use crate::parts::TableWriter;

#[derive(Serialize, Deserialize)]
struct Order {
    #[serde(alias = "订单号", alias = "Order #")]
    order_no: String,
    quantity: u8,
    placed: Option<NaiveDate>,
    #[serde(default)]
    urgent: bool,
}

/// What the precheck says: a line for each item, then the warnings.
async fn precheck<T>(reader: FileReader<T>, csv: &str, params: Value) -> Result<Vec<String>>
where
    T: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, csv)?;
    let facts = Facts { name: "rows".into(), params: serde_json::from_value(params)?, ..Facts::default() };
    let never_used = PgPool::connect_lazy("postgres://127.0.0.1:1")?;
    let source = engine::source(facts, never_used, file.path().to_owned());
    let pipeline = Pipeline::new(Kind::new("test"), reader).writer(TableWriter::new("test"));
    let (sink, mut parcels) = Sink::new();
    let findings = AnyProcessor::precheck(&pipeline, &source, sink).await?;
    let mut lines = Vec::new();
    while let Some(parcel) = parcels.recv().await {
        lines.extend(
            parcel.items.iter().map(|item| format!("{} {}", item.key, item.notes().message.as_deref().unwrap_or("ok"))),
        );
    }
    Ok(lines.into_iter().chain(findings.warnings.iter().map(|warning| warning.sentence().english())).collect())
}

/// A reader that fails each row with its own values, which shows them.
fn showing<T: Serialize>() -> FileReader<T> {
    FileReader::new().check(|row| Err(Error::reject(serde_json::to_string(row)?)))
}

async fn orders(csv: &str) -> Result<Vec<String>> {
    precheck(showing::<Order>(), csv, json!({})).await
}

#[tokio::test]
async fn headers_match_fields_and_aliases_as_people_write_them() {
    for header in ["Order No", "订单号", "order #"] {
        let lines = orders(&format!("Orders\n{header};QUANTITY;Placed;Urgent;Remark\n007;１２;2024年1月31日;no;x\n"))
            .await
            .unwrap();
        let row = r#"0:3 {"order_no":"007","quantity":12,"placed":"2024-01-31","urgent":false}"#;
        assert_eq!(lines, [row, r#"not imported, as this import has no such column: "Remark""#]);
    }
    let doubtful = orders("Order No,Quantity,Placed,Hurry\n7,1,2024-01-31,yes\n").await.unwrap_err();
    assert!(doubtful.to_string().contains(r#"nothing fills "urgent""#), "{doubtful}");
}

#[tokio::test]
async fn a_row_lists_all_its_problems() {
    let lines = orders("order_no,quantity,placed\n,300,soon\nTotal,300,\n").await.unwrap();
    let problems = [
        "0:2 order_no: a value is required",
        r#"quantity "300": expected a value from 0 to 255"#,
        r#"placed "soon": expected a date such as 2024-01-31"#,
    ];
    assert_eq!(lines, [&problems.join("; "), "0:3 this looks like a totals row, which is not imported"]);
}

#[tokio::test]
async fn missing_repeated_and_mistyped_headers_fail_the_task() {
    for (header, words) in [
        ("order_no,other", r#"the required column quantity is missing (the file has "order_no", "other")"#),
        ("order_no,quantity,订单号", "both stand for the column order_no"),
        ("order_no,quantity,urgnet", r#"did you mean "urgent""#),
    ] {
        let message = orders(header).await.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[tokio::test]
async fn day_or_month_first_is_settled_by_the_column_or_a_parameter() {
    let csv = "order_no,quantity,placed\na,1,03/04/2024\n";
    assert!(orders(csv).await.unwrap_err().to_string().contains("day or the month first"));
    assert!(orders(&format!("{csv}b,1,31/01/2024\n")).await.unwrap()[0].contains("2024-04-03"));
    assert!(precheck(showing::<Order>(), csv, json!({ "date_order": "mdy" })).await.unwrap()[0].contains("2024-03-04"));
}

#[derive(Serialize, Deserialize)]
#[serde(try_from = "String")]
struct Amount(String);

impl TryFrom<String> for Amount {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse::<f64>().map(|_| Self(text)).map_err(|error| error.to_string())
    }
}

#[tokio::test]
async fn a_fields_type_decides_how_its_cell_is_read() {
    #[derive(Serialize, Deserialize)]
    enum Size {
        Small,
    }
    #[derive(Serialize, Deserialize)]
    struct Row {
        at: NaiveDateTime,
        time: NaiveTime,
        size: Size,
        amount: Amount,
        weight: f64,
        paid: bool,
        tags: Vec<String>,
        any: Value,
    }
    let csv =
        "at,time,size,amount,weight,paid,tags,any\n2024/1/31 9:05,9:05,SMALL,\"$1,234.50\",1e3,是,\"[\"\"a\"\"]\",007";
    let expected = json!({
        "at": "2024-01-31T09:05:00", "time": "09:05:00", "size": "Small", "amount": "1234.50",
        "weight": 1000.0, "paid": true, "tags": ["a"], "any": "007",
    });
    assert_eq!(precheck(showing::<Row>(), csv, json!({})).await.unwrap(), [format!("0:2 {expected}")]);
}

#[tokio::test]
async fn a_type_of_its_own_gives_its_reason_unless_it_is_sensitive() {
    #[derive(Serialize, Deserialize)]
    struct Host {
        #[serde(alias = "ip")]
        address: std::net::Ipv4Addr,
        name: String,
    }
    let csv = "ip,name\n1.2.3,a\n,b\n192.0.2.1,\n";
    let lines = precheck(FileReader::<Host>::new(), csv, json!({})).await.unwrap();
    let expected = [
        r#"0:2 ip "1.2.3": invalid IPv4 address syntax"#,
        "0:3 ip: a value is required",
        "0:4 name: a value is required",
    ];
    assert_eq!(lines, expected);
    let masked = precheck(FileReader::<Host>::new().sensitive("address"), csv, json!({})).await.unwrap();
    assert_eq!(masked[0], "0:2 ip ***: invalid");
    let missing = precheck(FileReader::<Host>::new(), "ip\n192.0.2.1", json!({})).await.unwrap_err();
    assert!(missing.to_string().contains("the required column name is missing"));
}

#[tokio::test]
async fn a_repeated_key_fails_the_later_row() {
    let reader = FileReader::xml("order").key(|order: &Order| order.order_no.clone());
    let xml = "<all><order order_no='a' quantity='1'/><order order_no='a' quantity='2'/></all>";
    assert_eq!(precheck(reader, xml, json!({})).await.unwrap(), ["a ok", r#"0:2 key "a": repeats the key of row 1"#]);
}

#[tokio::test]
async fn a_row_type_without_named_fields_is_the_processors_mistake() {
    let error = precheck(FileReader::<HashMap<String, String>>::new(), "a\n1", json!({})).await.unwrap_err();
    assert!(error.to_string().contains("the processor made a mistake"));
}

#[tokio::test]
async fn a_point_between_semicolons_is_asked_about() {
    #[derive(Serialize, Deserialize)]
    struct Row {
        name: String,
        weight: f64,
    }
    let csv = "name;weight\na;1.234\n";
    let asked = precheck(showing::<Row>(), csv, json!({})).await.unwrap_err();
    assert!(asked.to_string().contains(r#"the mark of "1.234" in row 2"#), "{asked}");
    let settled = precheck(showing::<Row>(), csv, json!({ "decimal": "comma" })).await.unwrap();
    assert_eq!(settled, [r#"0:2 {"name":"a","weight":1234.0}"#]);
}

#[tokio::test]
async fn a_refusal_of_the_headers_says_how_to_map_them() {
    let csv = "Nr,quantity,Remark\na,1,x\n";
    let hint = engine::failure(orders(csv).await.unwrap_err()).data.unwrap();
    assert_eq!((&hint["found"], &hint["missing"]), (&json!(["Nr", "quantity", "Remark"]), &json!(["order_no"])));
    assert_eq!(hint["columns"], json!(["order_no", "quantity", "placed", "urgent"]));
    let params = json!({ "headers": { "Nr": "order_no" }, "ignore": "remark" });
    assert_eq!(precheck(FileReader::<Order>::new(), csv, params).await.unwrap(), ["0:2 ok"]);
}

#[tokio::test]
async fn a_local_time_becomes_an_instant_in_the_zone_that_is_named() {
    #[derive(Serialize, Deserialize)]
    struct Row {
        at: chrono::DateTime<chrono::Utc>,
    }
    let csv = "at\n2024-01-31 08:00\n2024-01-31T08:00:00+01:00\n";
    for zone in ["Asia/Shanghai", "+08:00"] {
        let lines = precheck(showing::<Row>(), csv, json!({ "time_zone": zone })).await.unwrap();
        assert_eq!(lines, [r#"0:2 {"at":"2024-01-31T00:00:00Z"}"#, r#"0:3 {"at":"2024-01-31T07:00:00Z"}"#]);
    }
    assert!(precheck(showing::<Row>(), csv, json!({ "time_zone": "UTC+8" })).await.is_err());
}

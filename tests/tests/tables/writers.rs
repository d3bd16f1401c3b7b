//! Kinds with no table, whose writer saves the rows.

use serde_json::{Value, json};
use waybill_tests::Application;

use crate::case::Case;

const COLUMNS: &str = "
    columns.email = { required = true, headers = ['Address'], pattern = '.+@.+', pattern_hint = 'an address' }
    columns.seats = { type = 'integer', min = 1, default = 1 }
    columns.plan = { map = { Pro = 'p' }, allowed = ['p', 'f'] }
    columns.since = { type = 'date', max = 2030-01-01 }
    columns.pin = { sensitive = true }";

fn save(values: &Value) -> Value {
    match values["email"].as_str().unwrap() {
        "taken@x" => json!({ "problems": [{ "field": "email", "message": format!("is taken by {}", values["pin"]) }] }),
        "robot@x" => json!({ "skip": true }),
        "known@x" => json!({ "outcome": "updated", "result_id": 41 }),
        _ => json!({}),
    }
}

#[tokio::test]
async fn a_writer_gets_the_rows_that_pass_and_its_answers_are_their_receipts() {
    let writer = Application::saying(save).await;
    let template = format!("writer = {}{COLUMNS}", writer.endpoint(""));
    let case = Case::configured("SELECT", &template).await;
    let file = "Address,Seats,Plan,PIN\na@x,,pro,1\ntaken@x,2,,9876\nrobot@x,,,\nknown@x,,,\nb,0,gold,\n,x,,\n";
    assert_eq!((case.check(&template, file).await.failures.len(), writer.take_calls().len()), (2, 0));
    let load = case.import(&template, file).await;
    assert_eq!(load.codes(), ["3 write:rejected", "6 pattern,out_of_range,not_allowed", "7 required,not_an_integer"]);
    assert_eq!(load.messages()[0].1, "email \"taken@x\": is taken by \"***\"");
    let receipts = load.receipts.iter().map(|receipt| (&*receipt.outcome, receipt.result_id.as_deref()));
    assert_eq!(Vec::from_iter(receipts), [("inserted", None), ("filtered", None), ("updated", Some("41"))]);
    let rows = writer.take_rows();
    assert_eq!(rows[0]["values"], json!({ "email": "a@x", "seats": 1, "plan": "p", "pin": "1" }));

    case.rig.cli(&["download", "1", "--output", "failed.csv"]).await.exits(0);
    assert_eq!(std::fs::read_to_string(case.rig.folder().join("failed.csv")).unwrap().lines().count(), 4);
    case.then("retry", &load).await;
    assert_eq!(writer.take_rows(), [rows[1].clone()], "the row comes again with its key");
    assert_eq!(case.import(&template, file).await.questions(), ["same_file"]);
    case.import_with(&template, file, &["--accept", "same_file"]).await;
    assert_ne!(writer.take_rows()[0]["key"], rows[0]["key"]);
}

#[tokio::test]
async fn a_hook_comes_before_the_writer() {
    let writer = Application::saying(save).await;
    let hook = Application::saying(|values| match values["email"].as_str().unwrap() {
        "A@x" => json!({ "values": { "email": "a@x", "since": "2024-01-31" } }),
        "late@x" => json!({ "values": { "since": "2031-01-01" } }),
        "skip@x" => json!({ "skip": true }),
        _ => json!({ "problems": [{ "field": "email", "message": "is unknown" }] }),
    })
    .await;
    let template = format!("writer = {}\nhook = {}{COLUMNS}", writer.endpoint(""), hook.endpoint(""));
    let case = Case::configured("SELECT", &template).await;
    let load = case.import(&template, "email\nA@x\nlate@x\nskip@x\nb@x\n").await;
    assert_eq!((load.codes(), &load.task["filtered"]), (vec!["3 out_of_range".into(), "5 rejected".into()], &json!(1)));
    let values = Vec::from_iter(writer.take_rows().iter().map(|row| row["values"].clone()));
    assert_eq!(values, [json!({ "email": "a@x", "seats": 1, "since": "2024-01-31" })]);
}

//! Seeing how a file is read, and reading it another way with no second upload.

use reqwest::Method;
use reqwest::multipart::{Form, Part};
use rust_xlsxwriter::Workbook;
use serde_json::{Value, json};
use waybill::{Hold, Status, Task};

use crate::site::{API, Client, Site, send};

const TABLES: &str = "
    CREATE TABLE brands (id serial PRIMARY KEY, name text UNIQUE);
    INSERT INTO brands (name) VALUES ('Acme');
    CREATE TABLE goods (sku text PRIMARY KEY, name text, price numeric, since date NOT NULL DEFAULT '2020-01-01', brand_id integer REFERENCES brands);
    CREATE TABLE keyless (note text)";
const CONFIG: &str = r#"
    [kinds.goods]
    table = "goods"
    only = "*"
    columns.brand_id = { lookup = "brands.name", headers = ["Brand"] }
    confirm = true
    allow = ["*"]

    [kinds.keyless]
    table = "keyless"
    only = "*"
    allow = ["*"]
"#;

async fn site() -> (Site, Client) {
    let site = Site::with_tables(CONFIG, TABLES).await;
    let client = site.user(&["ann"]).await;
    (site, client)
}

async fn columns(client: &Client, task: &Task, reading: Value) -> Value {
    let query =
        url::form_urlencoded::Serializer::new(String::new()).append_pair("reading", &reading.to_string()).finish();
    client.get(&format!("/{}/columns?{query}", task.id)).await.is(200).json()
}

fn mapping(outline: &Value) -> Value {
    outline["headers"].as_array().unwrap().iter().map(|it| json!([it["header"], it["column"]])).collect()
}

async fn upload(client: &Client, name: &str, bytes: Vec<u8>) -> Task {
    let form = Form::new().text("kind", "goods").part("file", Part::bytes(bytes).file_name(name.to_owned()));
    client.settled(send(client.request(Method::POST, API).multipart(form)).await.is(201).task().id).await
}

async fn read_as(client: &Client, task: &Task, reading: Value) -> Task {
    let held = client.revised(task.id, json!({ "reading": reading })).await;
    assert_eq!(held.hold, Some(Hold::Confirmation), "{held:?}");
    client.apply(held.id, "confirm").await.is(200);
    client.settled(held.id).await
}

#[tokio::test]
async fn a_header_is_mapped_at_the_preview_and_that_mapping_is_offered_again() {
    let (site, ann) = site().await;
    let first = ann
        .run(&[("kind", "goods"), ("f.csv", "SKU,Unit cost,Since,Brand\nA,\"1,200.5\",,Acme\nB,x,13/04/2024,\n")])
        .await;
    let outline = columns(&ann, &first, json!({})).await;
    assert_eq!(
        mapping(&outline),
        json!([["SKU", "sku"], ["Unit cost", null], ["Since", "since"], ["Brand", "brand_id"]])
    );
    assert_eq!((&outline["headers"][1]["samples"], &outline["accepted"]), (&json!(["1,200.5", "x"]), &Value::Null));

    let reading = json!({ "headers": { "Unit cost": "price" } });
    let sample = columns(&ann, &first, reading.clone()).await["sample"].take();
    let value = |text| json!({ "is": "value", "text": text });
    assert_eq!(sample["columns"], json!(["sku", "price", "since", "brand_id"]));
    assert_eq!(sample["rows"][0]["values"], json!([value("A"), value("1200.5"), { "is": "default" }, value("Acme")]));
    let failed = json!({ "is": "failed", "text": "x" });
    assert_eq!(sample["rows"][1]["values"], json!([value("B"), failed, value("2024-04-13"), { "is": "empty" }]));
    ann.revise(first.id, json!({ "reading": { "table": "brands" } })).await.refuses(422, "no reading option");
    ann.revise(first.id, json!({ "reading": { "headers": { "SKU": "id" } } })).await.refuses(422, "no column");

    let done = read_as(&ann, &first, reading.clone()).await;
    assert_eq!(site.rig.rows("SELECT sku, price FROM goods").await, ["A|1200.5"]);
    assert_eq!(columns(&ann, &done, json!({})).await["options"], json!([]));
    ann.revise(done.id, json!({ "reading": { "headers": null } })).await.refuses(409, "cannot be read another way");

    let reordered = [("kind", "goods"), ("g.csv", "Brand,Since,Unit cost,SKU\n,,2,C\n")];
    let offered = columns(&ann, &ann.run(&reordered).await, json!({})).await["accepted"].take();
    assert_eq!(offered, json!({ "task_id": done.id, "headers": reading["headers"] }));
    let narrower = ann.run(&[("kind", "goods"), ("g.csv", "Unit cost,SKU\n2,C\n")]).await;
    assert_eq!(columns(&ann, &narrower, json!({})).await["accepted"], Value::Null);
    let bob = site.user(&["bob"]).await;
    assert_eq!(columns(&bob, &bob.run(&reordered).await, json!({})).await["accepted"], Value::Null);
}

#[tokio::test]
async fn every_sheet_is_offered_and_another_one_drops_the_edits() {
    let (site, ann) = site().await;
    let mut workbook = Workbook::new();
    for (name, cells) in [("Prices", ["Article", "P1"]), ("Notes", ["Read me", "N1"])] {
        workbook.add_worksheet().set_name(name).unwrap().write_column(0, 0, cells).unwrap();
    }
    let first = upload(&ann, "f.xlsx", workbook.save_to_buffer().unwrap()).await;
    let outline = columns(&ann, &first, json!({})).await;
    assert_eq!((&outline["sheets"], &outline["reading"]["sheet"]), (&json!(["Prices", "Notes"]), &json!("Prices")));
    assert_eq!((mapping(&outline), &outline["error"]["code"]), (json!([["Article", null]]), &json!("headers")));

    let notes = ann.revised(first.id, json!({ "reading": { "sheet": "Notes", "headers": { "A": "sku" } } })).await;
    let edited = ann.revised(notes.id, json!({ "edits": [{ "item_no": 2, "header": "A", "value": "Z" }] })).await;
    read_as(&ann, &edited, json!({ "sheet": "Prices" })).await;
    assert_eq!(site.rig.rows("SELECT sku FROM goods").await, ["P1"]);
}

#[tokio::test]
async fn an_encoding_no_header_a_repeated_header_and_a_date_order_are_settled() {
    let (site, ann) = site().await;
    let first = upload(&ann, "f.csv", b"sku,name\nA,Caf\xe9\n".into()).await;
    assert_eq!(columns(&ann, &first, json!({})).await["error"]["option"], "encoding");
    read_as(&ann, &first, json!({ "encoding": "windows-1252" })).await;

    let first = upload(&ann, "f.csv", b"B,Tape,03/04/2024\nC,Glue,05/06/2024\n".into()).await;
    let mut reading = json!({ "columns": "A,B,C", "headers": { "A": "sku", "B": "name", "C": "since" } });
    assert_eq!(columns(&ann, &first, reading.clone()).await["error"]["option"], "date_order");
    reading["date_order"] = json!("mdy");
    assert_eq!(read_as(&ann, &first, reading).await.status, Status::Succeeded);

    let first = upload(&ann, "f.csv", b"sku,name,name\nD,old,new\n".into()).await;
    assert_eq!(mapping(&columns(&ann, &first, json!({})).await), json!([["sku", "sku"], ["B", "name"], ["C", "name"]]));
    read_as(&ann, &first, json!({ "headers": { "B": "" } })).await;
    let stored = site.rig.rows("SELECT sku, name, since FROM goods ORDER BY 1").await;
    assert_eq!(stored, ["A|Café|2020-01-01", "B|Tape|2024-03-04", "C|Glue|2024-05-06", "D|new|2020-01-01"]);
}

#[tokio::test]
async fn no_undo_is_offered_for_a_table_with_no_key() {
    let (_site, ann) = site().await;
    let kinds = ann.get("/kinds").await.is(200);
    let can_undo =
        |name: &str| kinds.each("can_undo")[kinds.each("name").iter().position(|it| it == name).unwrap()].clone();
    assert_eq!([can_undo("goods"), can_undo("keyless")], [true, false]);
}

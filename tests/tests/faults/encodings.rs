//! Databases whose encoding lacks some characters.

use serde_json::json;
use url::Url;
use waybill::{DetailQuery, DetailStatus, Language, Options, Owner, Status, Submission, TaskService};
use waybill_tests::{Rig, scripted};

/// A rig on a new database of this encoding, beside that of `host`.
async fn encoded(host: &Rig, encoding: &str) -> Rig {
    let name = format!("{}_{}", host.row("SELECT current_database()").await, encoding.to_lowercase());
    host.sql(&format!("CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'")).await;
    let mut url = Url::parse(&host.database_url).unwrap();
    url.set_path(&name);
    let rig = Rig::on(url.as_str(), &host.temporal_address).await;
    rig.sql("CREATE TABLE towns (name text PRIMARY KEY, people integer, capital boolean, code text)").await;
    rig.config("[kinds.towns]\ntable = 'towns'\nmode = 'upsert'\ncolumns.code.sensitive = true");
    rig
}

async fn failures(service: &TaskService, id: i64, owner: &Owner) -> Vec<String> {
    let page = service.details(id, owner, DetailQuery::default().status(DetailStatus::Failed)).await.unwrap();
    page.details.into_iter().filter_map(|detail| detail.message).collect()
}

#[tokio::test]
async fn a_cell_that_the_encoding_lacks_fails_its_row_alone() {
    let host = Rig::new().await;
    for (encoding, stored, lacking) in [("LATIN1", "Köln", 'Ł'), ("WIN1250", "Łódź", 'å'), ("EUC_JP", "東京", '한')]
    {
        let rig = encoded(&host, encoding).await;
        let service = rig.start(scripted()).await;
        let long = "x".repeat(3000);
        let file = format!("name,people,capital,code\n{stored},1,是,\n{lacking}a,2,,\nb,{long},,\nc,3,,{lacking}\n");
        let id = service.create_file("towns", "towns.csv", file.as_bytes(), &rig.owner).await.unwrap().task.id;
        assert_eq!(rig.ended(&service, id).await.status, Status::PartialFailed, "{encoding}");
        assert_eq!(rig.rows("SELECT name, capital FROM towns").await, [format!("{stored}|t")]);
        let reason = format!("which the database's encoding {encoding} cannot store");
        let expected = [
            format!("name \"{lacking}a\": holds \"{lacking}\" (U+{:04X}), {reason}", u32::from(lacking)),
            format!("people \"{}…\": expected a whole number", &long[..60]),
            format!("code ***: holds a character, {reason}"),
        ];
        assert_eq!(failures(&service, id, &rig.owner).await, expected);
        rig.file("towns.csv", file);
        let checked = rig.cli(&["check", "towns.csv", "--table", "towns", "--json"]).await;
        assert!(checked.stdout.contains("unstorable_character"), "{checked:?}");
    }
}

#[tokio::test]
async fn the_ledger_gives_back_any_text() {
    let host = Rig::new().await;
    let mut rig = encoded(&host, "LATIN1").await;
    rig.owner = Owner::new("Łukasz");
    let service = rig.start(scripted()).await;
    let mut options = Options::default();
    (options.language, options.confirm) = (Some(Language::Chinese), true);
    let submission = Submission::new("towns").options(options).instance_key("钥匙");
    // The full-width header is in the plan.
    let file = "ｎａｍｅ,people\nBonn,多\nKöln,1\n".as_bytes();
    let id = service.create_file(submission.clone(), "城市.csv", file, &rig.owner).await.unwrap().task.id;
    assert!(service.create_file(submission, "城市.csv", file, &rig.owner).await.unwrap().existing);
    assert_eq!(service.wait(id, &rig.owner).await.unwrap().error_message, None);
    service.confirm(id, &rig.owner).await.unwrap();
    let task = rig.ended(&service, id).await;
    assert_eq!((task.status, &*task.source_name, &*task.created_by), (Status::PartialFailed, "城市.csv", "Łukasz"));
    assert!(task.result_name.unwrap().contains("城市"));
    assert_eq!(failures(&service, id, &rig.owner).await, ["people \"多\"：应为整数"]);
    assert_eq!(rig.row("SELECT created_by FROM waybill.sys_task").await, "{U+0141}ukasz");
    assert_eq!(service.recent(&Owner::new("{U+0141}ukasz"), &[]).await.unwrap().len(), 0);
    let retry = service.retry(id, &rig.owner).await.unwrap().task.id;
    assert_eq!(rig.ended(&service, retry).await.failed, 1);

    let id = service.create_file("towns", "a.csv", "名字\nx\n".as_bytes(), &rig.owner).await.unwrap().task.id;
    assert!(rig.ended(&service, id).await.error_message.unwrap().contains("名字"));

    let echo = Submission::new("echo").param("say", "{U+0141}").param("file", "结果.txt");
    let task = rig.ended(&service, service.create(echo, &rig.owner).await.unwrap().task.id).await;
    assert_eq!(task.result, Some(json!({ "said": "{U+0141}", "before": null })));
    assert_eq!(task.result_name.unwrap(), "结果.txt");

    // This message goes through the gate, with the batch.
    rig.sql(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE '%', repeat('no ', 999); END $$;
         CREATE TRIGGER refuse AFTER INSERT ON towns FOR EACH ROW EXECUTE FUNCTION refuse()",
    )
    .await;
    let mut options = Options::default();
    options.language = Some(Language::Chinese);
    let refused = Submission::new("towns").options(options);
    let id = service.create_file(refused, "a.csv", &b"name\nUlm\n"[..], &rig.owner).await.unwrap().task.id;
    assert_eq!(rig.ended(&service, id).await.error_message, None);
    assert!(failures(&service, id, &rig.owner).await[0].contains("数据库拒绝"));
}

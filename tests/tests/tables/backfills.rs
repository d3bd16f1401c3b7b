//! A query's rows as items, while the table is in use.

use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use waybill::parts::{QueryReader, TableWriter};
use waybill::testing::{Trial, Tried};
use waybill::{Error, Items, Kind, Options, Params, Pipeline, Reader, Result, Source, Status, Submission, Waybill};
use waybill_tests::{Rig, until};

const PEOPLE: &str = "CREATE TABLE people (id integer PRIMARY KEY, name text, shout text);
                      INSERT INTO people SELECT n, 'name ' || n FROM generate_series(1, 250) n";
const UNFILLED: &str = "SELECT id, name FROM people WHERE shout IS NULL";

#[derive(Serialize, Deserialize)]
struct Person {
    id: i32,
    name: String,
}

#[derive(Serialize)]
struct Shout {
    id: i32,
    shout: String,
}

fn shouting(reader: impl Reader<Item = Person>) -> impl waybill::Processor {
    Pipeline::new(Kind::new("shout").batch_size(100), reader)
        .transform(|Person { id, name }| Ok(Some(Shout { id, shout: name.to_uppercase() })))
        .writer(TableWriter::new("people").update(&["id"]))
}

/// The first time, it breaks off behind its reader, and the table changes before it goes on.
struct Crashing(QueryReader<Person>, AtomicBool);

impl Reader for Crashing {
    type Item = Person;

    async fn read(&self, source: &Source, items: &mut Items<Person>) -> Result<()> {
        self.0.read(source, items).await?;
        if self.1.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let changes = "DELETE FROM people WHERE id IN (5, 250); INSERT INTO people VALUES (251, 'late')";
        sqlx::raw_sql(changes).execute(source.db()).await?;
        Err(Error::retry("the connection broke"))
    }
}

#[tokio::test]
async fn a_keyset_reader_goes_on_behind_its_last_key_though_rows_have_changed() {
    let rig = Rig::new().await;
    rig.sql(&format!("{PEOPLE}; UPDATE people SET name = NULL WHERE id = 7")).await;
    let reader = Crashing(QueryReader::keyset(UNFILLED, &["id"]).page_size(7), AtomicBool::new(false));
    let Tried { task, details, .. } = Trial::new(&rig.db, shouting(reader)).run().await.unwrap();
    assert_eq!((task.total, task.updated, task.failed), (Some(251), 248, 3));
    let failed = details.iter().filter(|detail| detail.message.is_some());
    let failed: Vec<_> =
        failed.map(|it| (it.idempotency_key.as_str(), it.problems.first().map(|it| &*it.code))).collect();
    assert_eq!(failed, [("5", Some("key_unknown")), ("7", None), ("250", Some("key_unknown"))]);
    assert_eq!(task.failure_groups.iter().map(|group| group.count).sum::<i64>(), 3);
    assert_eq!(rig.rows("SELECT id FROM people WHERE shout IS NULL").await, ["7"]);
}

#[tokio::test]
async fn locked_rows_are_read_again_so_that_no_change_of_the_application_is_lost() {
    let rig = Rig::new().await;
    rig.sql(PEOPLE).await;
    let service =
        rig.start(Waybill::new().processor(shouting(QueryReader::keyset(UNFILLED, &["id"]).lock_rows()))).await;
    let mut options = Options::default();
    options.confirm = true;
    let id = service.create(Submission::new("shout").options(options), &rig.owner).await.unwrap().task.id;
    service.wait(id, &rig.owner).await.unwrap();

    rig.sql("UPDATE people SET name = 'before' WHERE id = 1; DELETE FROM people WHERE id = 2").await;
    let mut application = rig.db.begin().await.unwrap();
    let changes = "UPDATE people SET name = 'during' WHERE id = 3; UPDATE people SET shout = 'own' WHERE id = 4";
    sqlx::raw_sql(changes).execute(&mut *application).await.unwrap();
    service.confirm(id, &rig.owner).await.unwrap();
    let blocked = "pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()";
    until("the batch to wait for the row", async || rig.count(blocked).await == 1).await;
    application.commit().await.unwrap();

    let task = rig.ended(&service, id).await;
    assert_eq!((task.status, task.updated, task.filtered), (Status::Succeeded, 248, 2));
    assert_eq!(
        rig.rows("SELECT shout FROM people WHERE id < 6 ORDER BY id").await,
        ["BEFORE", "DURING", "own", "NAME 5"]
    );
}

async fn copy(rig: &Rig, reader: QueryReader<Params>, writer: TableWriter) -> Tried {
    Trial::new(&rig.db, Pipeline::new(Kind::new("copy").batch_size(10), reader).writer(writer)).run().await.unwrap()
}

#[tokio::test]
async fn a_key_of_several_columns_pages_in_the_order_of_their_types() {
    let rig = Rig::new().await;
    rig.sql(
        r#"CREATE TABLE lines (code char(4), at timestamptz, n integer, PRIMARY KEY (code, at, n));
           INSERT INTO lines SELECT code, '2024-01-31 09:00:00.5Z', n FROM unnest(ARRAY['a,"', 'NULL', '{\']) code, generate_series(8, 12) n;
           CREATE TABLE copies (LIKE lines)"#,
    )
    .await;
    let reader = QueryReader::keyset("SELECT * FROM lines", &["code", "at", "n"]).page_size(2).lock_rows();
    assert_eq!(copy(&rig, reader, TableWriter::new("copies")).await.task.inserted, 15);
    assert_eq!(rig.count("(TABLE lines EXCEPT TABLE copies) missing").await, 0);
}

#[tokio::test]
async fn a_key_that_repeats_or_is_null_fails_the_task_instead_of_losing_rows() {
    let rig = Rig::new().await;
    rig.sql("CREATE TABLE copies (n integer)").await;
    for (values, mistake) in [("(1), (2), (2), (3)", "have the same `n`"), ("(1), (2), (3), (NULL)", "has no `n`")] {
        let reader = QueryReader::keyset(format!("SELECT * FROM (VALUES {values}) v (n)"), &["n"]).page_size(2);
        let message = copy(&rig, reader, TableWriter::new("copies")).await.task.error_message.unwrap();
        assert!(message.contains(mistake), "{message}");
    }
    assert_eq!(rig.count("copies").await, 0);
}

#[tokio::test]
async fn an_updating_writer_says_what_became_of_each_row_and_never_inserts() {
    let rig = Rig::new().await;
    rig.sql(
        "CREATE TABLE t (id integer PRIMARY KEY, v text, required text NOT NULL);
         INSERT INTO t SELECT n, 'old', '' FROM generate_series(1, 4) n;
         CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER keep BEFORE UPDATE ON t FOR EACH ROW WHEN (OLD.id = 4) EXECUTE FUNCTION keep()",
    )
    .await;
    let rows = "SELECT * FROM (VALUES (1, 'new'), (2, 'old'), (9, 'new'), (3, 'a'), (3, 'b'), (4, 'new')) v (id, v)";
    let tried = copy(&rig, QueryReader::new(rows, "id"), TableWriter::new("t").update(&["id"])).await;
    let word =
        |detail: &waybill::Detail| detail.outcome.map_or_else(|| detail.problems[0].code.clone(), |it| it.to_string());
    let words: Vec<String> = tried.details.iter().map(word).collect();
    assert_eq!(words, ["updated", "unchanged", "key_unknown", "updated", "updated", "refused"]);
    assert_eq!(rig.rows("SELECT v FROM t ORDER BY id").await, ["new", "old", "b", "old"]);
}

#[tokio::test]
async fn a_query_is_read_from_another_database() {
    let rig = Rig::new().await;
    rig.sql("CREATE TABLE copies (name text)").await;
    let other = (*rig.db.connect_options()).clone().database("postgres");
    let reader = std::thread::spawn(|| QueryReader::new("SELECT current_database() AS name", "name").database(other));
    copy(&rig, reader.join().unwrap(), TableWriter::new("copies")).await;
    assert_eq!(rig.row("TABLE copies").await, "postgres");
}

#[tokio::test]
async fn a_key_of_instants_pages_whole_where_the_zone_is_printed_as_another_ones_abbreviation() {
    let rig = Rig::new().await;
    rig.sql(&format!(
        "ALTER DATABASE {name} SET DateStyle = 'SQL, DMY'; ALTER DATABASE {name} SET TimeZone = 'Asia/Shanghai';
         CREATE TABLE lines AS SELECT timestamptz '2024-01-31 09:00Z' + n * interval '1 hour' AS at, n FROM generate_series(1, 9) n;
         CREATE TABLE copies (LIKE lines)",
        name = rig.row("SELECT current_database()").await
    ))
    .await;
    let reader = QueryReader::keyset("SELECT * FROM lines", &["at", "n"]).page_size(2).lock_rows();
    let pipeline = Pipeline::new(Kind::new("copy"), reader as QueryReader<Params>).writer(TableWriter::new("copies"));
    let service = rig.start(Waybill::new().processor(pipeline)).await;
    let created = service.create("copy", &rig.owner).await.unwrap();
    assert_eq!(rig.ended(&service, created.task.id).await.inserted, 9);
}

#[tokio::test]
async fn a_writer_leaves_a_column_whose_domain_takes_no_null_to_its_default() {
    let rig = Rig::new().await;
    rig.sql("CREATE DOMAIN code AS text NOT NULL; CREATE TABLE t (id int PRIMARY KEY, n int, code code DEFAULT 'x')")
        .await;
    copy(&rig, QueryReader::new("SELECT 1 AS id, 1 AS n", "id"), TableWriter::new("t")).await;
    copy(&rig, QueryReader::new("SELECT 1 AS id, 2 AS n", "id"), TableWriter::new("t").update(&["id"])).await;
    assert_eq!(rig.rows("TABLE t").await, ["1|2|x"]);
}

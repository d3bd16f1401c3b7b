//! Processors that are put together from the supplied parts.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use calamine::Reader;
use serde::{Deserialize, Serialize};
use sqlx::Connection;
use tokio::io::AsyncReadExt;
use tokio::sync::Semaphore;
use waybill::parts::{FileReader, FileWriter, Import, QueryReader, TableWriter};
use waybill::{
    Batch, Done, Error, ErrorKind, Event, Items, Kind, Param, ParamType, PgConnection, Pipeline, Processor, Report,
    Result, ResultFile, Selected, Source, Status, Submission, Task, TaskService, Waybill, Writer,
};
use waybill_tests::{Rig, until};

const TABLE: &str =
    "CREATE TABLE parts (sku text PRIMARY KEY, qty integer CHECK (qty < 100), kept text DEFAULT 'default')";
const PARTS: &str = "SELECT sku, qty, kept FROM parts ORDER BY sku";

#[derive(Serialize, Deserialize)]
struct Part {
    sku: String,
    qty: Option<i32>,
}

fn copy(name: &str, writer: TableWriter) -> impl Processor {
    Pipeline::new(Kind::new(name).batch_size(10), FileReader::<Part>::new()).writer(writer)
}

async fn submit(rig: &Rig, service: &TaskService, kind: &str, name: &str, bytes: impl AsRef<[u8]>) -> Task {
    let created = service.create_file(kind, name, bytes.as_ref(), &rig.owner).await.unwrap();
    rig.ended(service, created.task.id).await
}

/// The last word on each item: its number with its outcome or message.
async fn verdicts(rig: &Rig, task: &Task) -> Vec<String> {
    rig.rows(&format!(
        "SELECT DISTINCT ON (item_no) item_no, coalesce(outcome, message) FROM waybill.sys_task_detail
         WHERE task_id = {} ORDER BY item_no, stage",
        task.id
    ))
    .await
}

struct Parts;

impl Import for Parts {
    type Row = Part;

    fn kind(&self) -> Kind {
        Kind::new("parts")
    }

    async fn check(&self, part: &Part, source: &Source) -> Result<()> {
        let known = sqlx::query("SELECT FROM parts WHERE sku = $1").bind(&part.sku).fetch_optional(source.db()).await?;
        known.map_or(Ok(()), |_| Err(Error::reject("the part is known")))
    }

    async fn write(&self, tx: &mut PgConnection, part: Part, _: &Source) -> Result<Done> {
        sqlx::query("INSERT INTO parts VALUES ($1, $2)").bind(part.sku).bind(part.qty).execute(tx).await?;
        Ok(Done::inserted())
    }
}

#[tokio::test]
async fn an_import_checks_and_writes_rows_and_its_result_workbook_imports_again() {
    let rig = Rig::new().await;
    rig.sql(&format!("{TABLE}; INSERT INTO parts VALUES ('b')")).await;
    let service = rig.start(Waybill::new().processor(Parts.into_processor())).await;
    let task = submit(&rig, &service, "parts", "a.csv", "SKU;Qty\na;1\nb;2\nc;many\n").await;
    assert_eq!(
        verdicts(&rig, &task).await,
        ["2|inserted", "3|the part is known", "4|Qty \"many\": expected a whole number"]
    );

    let (download, mut workbook) =
        (service.download(task.id, &rig.owner, ResultFile::default()).await.unwrap(), Vec::new());
    tokio_util::io::StreamReader::new(download.bytes).read_to_end(&mut workbook).await.unwrap();
    let mut opened = calamine::Xlsx::new(std::io::Cursor::new(&workbook)).unwrap();
    assert_eq!(opened.worksheet_range_at(0).unwrap().unwrap()[(1, 3)], "the part is known");

    rig.sql("DELETE FROM parts WHERE sku = 'b'").await;
    let again = submit(&rig, &service, "parts", "a.xlsx", workbook).await;
    assert_eq!((again.succeeded, again.failed, again.warnings.len()), (1, 1, 0));
    assert_eq!(rig.rows(PARTS).await, ["a|1|default", "b|2|default"]);
}

#[tokio::test]
async fn a_blank_workbook_has_the_structs_fields() {
    let rig = Rig::new().await;
    rig.cli(&["blank", "--kind", "demo_excel"]).await.exits(0);
    let mut blank = calamine::open_workbook_auto(rig.folder().join("demo_excel.xlsx")).unwrap();
    assert_eq!(blank.worksheet_range_at(0).unwrap().unwrap().headers().unwrap(), ["name *", "value *"]);
}

#[tokio::test]
async fn a_pipeline_reads_xml_transforms_filters_and_fails_items_alone() {
    static TRANSFORMED: AtomicUsize = AtomicUsize::new(0);
    let rig = Rig::new().await;
    rig.sql(TABLE).await;
    let transform = |part: Part| match part.qty {
        None => Ok(None),
        Some(0) => Err(Error::reject("none in stock")),
        qty => Ok(Some(Part { sku: part.sku.to_uppercase(), qty })),
    };
    let pipeline = Pipeline::new(Kind::new("xml").batch_size(10), FileReader::xml("part"))
        .transform(transform)
        .writer(TableWriter::new("public.parts"));
    let listener = |event: &Event<'_>| {
        TRANSFORMED.fetch_add(matches!(event, Event::ItemTransformed { .. }).into(), Ordering::Relaxed);
    };
    let service = rig.start(Waybill::new().processor(pipeline).listener(listener)).await;
    let parts = [("a", "1"), ("b", ""), ("c", "0"), ("d", "100"), ("A", "2"), ("e", "3")];
    let xml = parts.map(|(sku, qty)| format!("<part sku='{sku}'><qty>{qty}</qty></part>")).concat();
    let task = submit(&rig, &service, "xml", "a.xml", format!("<all>{xml}</all>")).await;
    let expected = [
        "1|inserted",
        "2|filtered",
        "3|none in stock",
        "4|breaks the rule parts_qty_check",
        "5|the table already has a row with this key",
        "6|inserted",
    ];
    assert_eq!(verdicts(&rig, &task).await, expected);
    assert_eq!(rig.rows(PARTS).await, ["A|1|default", "E|3|default"]);
    assert!(TRANSFORMED.load(Ordering::Relaxed) >= 5);
}

#[tokio::test]
async fn a_table_writer_says_what_an_upsert_or_a_skip_did_to_each_row() {
    let rig = Rig::new().await;
    rig.sql(&format!("{TABLE}; INSERT INTO parts VALUES ('a', 1, 'own'), ('b', 1, 'own')")).await;
    let app = Waybill::new()
        .processor(copy("upsert", TableWriter::new("parts").upsert(&["sku"])))
        .processor(copy("skip", TableWriter::new("parts").skip_existing(&["sku"])))
        .processor(copy("lost", TableWriter::new("no_such_table")));
    let service = rig.start(app).await;
    for (kind, rows, outcomes) in [
        ("upsert", "c,1\nb,\na,1", ["2|inserted", "3|updated", "4|unchanged"]),
        ("upsert", "d,1\nd,2\nd,2", ["2|inserted", "3|updated", "4|unchanged"]),
        ("skip", "a,9\ne,1\ne,9", ["2|unchanged", "3|inserted", "4|unchanged"]),
    ] {
        let task = submit(&rig, &service, kind, "a.csv", format!("sku,qty\n{rows}")).await;
        assert_eq!(verdicts(&rig, &task).await, outcomes, "{rows}");
    }
    assert_eq!(rig.rows(PARTS).await, ["a|1|own", "b||own", "c|1|default", "d|2|default", "e|1|default"]);

    let lost = submit(&rig, &service, "lost", "a.csv", "sku\na\nb").await;
    assert_eq!((lost.status, lost.failed), (Status::Failed, 0));
    assert!(lost.error_message.unwrap().contains("no_such_table"));
}

#[tokio::test]
async fn a_query_is_bound_to_its_task_and_written_to_a_file() {
    let mut rig = Rig::new().await;
    rig.sql(&format!("{TABLE}; INSERT INTO parts VALUES ('=a', 5, 'x'), ('b,', 6, 'x'), ('c', 1, 'x'), ('d', 7, 'y')"))
        .await;
    let pipeline = |name, writer| {
        let reader =
            QueryReader::<Part>::new("SELECT * FROM parts WHERE qty > $1::int AND kept = $2 ORDER BY qty;", "sku");
        let kind = Kind::new(name).param(Param::new("over", ParamType::Integer));
        Pipeline::new(kind, reader.bind_param("over").bind_scope("tenant")).writer(writer)
    };
    let (csv, jsonl) = (FileWriter::csv(rig.folder()), FileWriter::jsonl(rig.folder()));
    let service = rig.start(Waybill::new().processor(pipeline("csv", csv)).processor(pipeline("jsonl", jsonl))).await;
    let unscoped = service.create(Submission::new("csv").param("over", 1), &rig.owner).await;
    assert_eq!(unscoped.unwrap_err().kind(), ErrorKind::Invalid);

    rig.owner = rig.owner.clone().scoped("tenant", "x");
    for (kind, text) in
        [("csv", "sku,qty\n'=a,5\n\"b,\",6\n"), ("jsonl", "{\"sku\":\"=a\",\"qty\":5}\n{\"sku\":\"b,\",\"qty\":6}\n")]
    {
        let id = service.create(Submission::new(kind).param("over", 1), &rig.owner).await.unwrap().task.id;
        assert_eq!(rig.ended(&service, id).await.status, Status::Succeeded);
        assert_eq!(std::fs::read_to_string(rig.folder().join(format!("{kind}-{id}.{kind}"))).unwrap(), text);
    }
}

#[tokio::test]
async fn a_restarted_file_writer_repeats_no_line_and_drops_what_was_not_committed() {
    static FAULTS: AtomicUsize = AtomicUsize::new(0);
    let rig = Rig::new().await;
    let stop_once = |part: Part| match part.sku.as_str() {
        "c" if FAULTS.fetch_add(1, Ordering::Relaxed) == 0 => Err(Error::abort("stopped")),
        _ => Ok(Some(part)),
    };
    let pipeline =
        Pipeline::new(Kind::new("file"), FileReader::new()).transform(stop_once).writer(FileWriter::csv(rig.folder()));
    let service = rig.start(Waybill::new().processor(pipeline)).await;
    let task = submit(&rig, &service, "file", "a.csv", "sku\na\nb\nc\nd").await;
    assert_eq!((task.status, task.succeeded), (Status::Failed, 2));

    let path = rig.folder().join(format!("file-{}.csv", task.id));
    std::fs::write(&path, std::fs::read_to_string(&path).unwrap() + "a line whose batch never committed\n").unwrap();
    service.restart(task.id, &rig.owner).await.unwrap();
    assert_eq!(rig.ended(&service, task.id).await.status, Status::Succeeded);
    assert_eq!(std::fs::read_to_string(path).unwrap(), "sku,qty\na,\nb,\nc,\nd,\n");
}

#[tokio::test]
async fn a_query_outlasts_the_roles_statement_timeout() {
    let rig = Rig::new().await;
    let database = rig.row("SELECT current_database()").await;
    rig.sql(&format!("ALTER DATABASE {database} SET statement_timeout = '3s'")).await;
    let reader = QueryReader::<Part>::new("SELECT 'a' AS sku FROM pg_sleep(4)", "sku");
    let pipeline = Pipeline::new(Kind::new("slow"), reader).writer(FileWriter::csv(rig.folder()));
    let service = rig.start(Waybill::new().processor(pipeline)).await;
    let id = service.create(Submission::new("slow"), &rig.owner).await.unwrap().task.id;
    assert_eq!(rig.ended(&service, id).await.succeeded, 1);
}

/// Loses its transaction before its second batch, as a frozen worker does, and finds the file gone on with.
struct Evicted {
    folder: PathBuf,
    batches: AtomicUsize,
}

impl Writer<Part> for Evicted {
    async fn write(&self, tx: &mut PgConnection, items: Vec<Selected<Part>>, batch: &mut Batch) -> Result<Vec<Done>> {
        if self.batches.fetch_add(1, Ordering::Relaxed) != 1 {
            return FileWriter::csv(&self.folder).write(tx, items, batch).await;
        }
        sqlx::raw_sql("SELECT pg_terminate_backend(pg_backend_pid())").execute(&mut *tx).await.unwrap_err();
        let path = self.folder.join(format!("file-{}.csv", batch.source().task_id()));
        std::fs::write(&path, "sku,qty\na,\nb,\nc,\n")?;
        let written = FileWriter::csv(&self.folder).write(tx, items, batch).await;
        std::fs::copy(path, self.folder.join("after waking"))?;
        written
    }

    fn declare(&self, kind: Kind) -> Kind {
        kind.keeps_context()
    }
}

#[tokio::test]
async fn a_file_writer_that_has_lost_its_transaction_leaves_the_file_alone() {
    let rig = Rig::new().await;
    let writer = Evicted { folder: rig.folder().into(), batches: AtomicUsize::new(0) };
    let service =
        rig.start(Waybill::new().processor(Pipeline::new(Kind::new("file"), FileReader::new()).writer(writer))).await;
    let task = submit(&rig, &service, "file", "a.csv", "sku\na\nb\nc").await;
    assert_eq!(task.succeeded, 3);
    for name in ["after waking".to_owned(), format!("file-{}.csv", task.id)] {
        assert_eq!(std::fs::read_to_string(rig.folder().join(name)).unwrap(), "sku,qty\na,\nb,\nc,\n");
    }
}

#[tokio::test]
async fn a_file_writer_that_was_overtaken_between_batches_leaves_the_file_alone() {
    static OVERTAKEN: AtomicBool = AtomicBool::new(false);
    let rig = Rig::new().await;
    let (url, folder, batches) = (rig.database_url.clone(), rig.folder().to_owned(), AtomicUsize::new(0));
    // What another worker does while this one is frozen before its second batch.
    let overtake = move |event: &Event<'_>| {
        let Event::BatchStarted { task, .. } = event else { return };
        if batches.fetch_add(1, Ordering::Relaxed) == 1 {
            std::fs::write(folder.join(format!("file-{task}.csv")), "sku,qty\na,\nb,\nc,\n").unwrap();
            let settle = async {
                let sql = "UPDATE waybill.sys_chunk_state SET marks = 'iii', pending = 0;
                           UPDATE waybill.sys_context SET data = jsonb_set(data, '{waybill.file_writer.1,length}', '17')";
                sqlx::raw_sql(sql).execute(&mut PgConnection::connect(&url).await.unwrap()).await.unwrap();
            };
            std::thread::scope(|scope| drop(scope.spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(settle))));
            OVERTAKEN.store(true, Ordering::Relaxed);
        }
    };
    let pipeline = Pipeline::new(Kind::new("file"), FileReader::<Part>::new()).writer(FileWriter::csv(rig.folder()));
    let service = rig.start(Waybill::new().processor(pipeline).listener(overtake)).await;
    let task = submit(&rig, &service, "file", "a.csv", "sku\na\nb\nc").await;
    // The engine swallows a listener's panic, and an undisturbed run writes the same file.
    assert!(OVERTAKEN.load(Ordering::Relaxed));
    let path = rig.folder().join(format!("file-{}.csv", task.id));
    assert_eq!(std::fs::read_to_string(path).unwrap(), "sku,qty\na,\nb,\nc,\n");
}

static REPORTS_BEGUN: AtomicUsize = AtomicUsize::new(0);
static REPORTS_ALLOWED: Semaphore = Semaphore::const_new(0);

/// Its results wait to be allowed.
struct SlowReports(FileReader<Part>);

impl waybill::Reader for SlowReports {
    type Item = Part;

    fn declare(&self, kind: Kind) -> Kind {
        self.0.declare(kind)
    }

    async fn read(&self, source: &Source, items: &mut Items<Part>) -> Result<()> {
        self.0.read(source, items).await
    }

    async fn report(&self, source: &Source, report: &mut Report) -> Result<()> {
        if report.all_items() {
            REPORTS_BEGUN.fetch_add(1, Ordering::Relaxed);
            REPORTS_ALLOWED.acquire().await?.forget();
        }
        self.0.report(source, report).await
    }
}

#[tokio::test]
async fn results_that_are_written_on_request_queue_even_behind_those_whose_callers_left() {
    let rig = Rig::new().await;
    let pipeline =
        Pipeline::new(Kind::new("slow"), SlowReports(FileReader::new())).writer(FileWriter::csv(rig.folder()));
    let service = rig.start(Waybill::new().processor(pipeline)).await;
    let id = submit(&rig, &service, "slow", "a.csv", "sku\na").await.id;
    let ask = |_| {
        let (service, owner, mut which) = (service.clone(), rig.owner.clone(), ResultFile::default());
        which.all_items = true;
        tokio::spawn(async move { service.download(id, &owner, which).await.map(|download| download.name) })
    };
    let begun = || REPORTS_BEGUN.load(Ordering::Relaxed);

    let left: Vec<_> = (0..4).map(ask).collect();
    until("four results to be begun", async || begun() == 4).await;
    left.iter().for_each(tokio::task::JoinHandle::abort);
    let queued: Vec<_> = (0..4).map(ask).collect();
    for allowed in 1..=4 {
        REPORTS_ALLOWED.add_permits(1);
        until("the next result to be begun", async || begun() >= 4 + allowed).await;
        // By now any request that did not queue has had its turn at the ledger.
        service.get(id, &rig.owner).await.unwrap();
        assert_eq!(begun(), 4 + allowed);
    }
    REPORTS_ALLOWED.add_permits(4);
    for request in queued {
        assert_eq!(request.await.unwrap().unwrap(), "a-result.xlsx");
    }
}

//! Strikes worker processes, servers and tasks with seeded faults, and has every task checked.
//!
//! | variable | meaning | when unset |
//! |---|---|---|
//! | `FAULTS` | how many are planned, all of which must land | each kind, and each workload where it matters most |
//! | `FAULTS_SEED` | decides the faults, their points and the files; the timing stays the machine's | 1 |
//! | `FAULTS_AT_ONCE` | how many plots run side by side; with 1 each has one fault, which shows recovery times | 16 |

mod check;
mod client;
mod deck;
mod feed;
mod plot;
mod report;
mod sheet;
mod strike;
mod tamper;
mod traps;
mod writer;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rand::SeedableRng;
use rand::rngs::StdRng;
use tokio::sync::{Mutex, RwLock};
use waybill::TaskService;
use waybill_tests::{Application, Rig, scripted};

use self::deck::{Card, Moment, Workload};
use self::plot::Plot;
use self::report::Report;
use self::sheet::Sheet;
use self::traps::Traps;
use crate::stage::{Bucket, Crew, Point, Servers};

const WORKERS: usize = 3;
const FAULTS_A_PLOT: usize = 5;
/// A fault that has missed so often fails the run.
const MOST_MISSES: u32 = 12;

/// The harness kills on purpose, so no number of lost workers may fail a task.
const CONFIG: &str = r#"
    engine = { lanes = 2, lost_workers = 1000 }
    kinds.entries = { table = "entries" }
    kinds.stock = { table = "stock", mode = "upsert" }
    kinds.whole_stock = { table = "stock", mode = "upsert", atomic = true, max_errors = 50 }
    kinds.listed_stock = { table = "stock", mode = "sync", scope = ["plot"], max_missing = "50%" }

    kinds.changed_stock = { table = "stock", mode = "update" }
    kinds.withdrawn_stock = { table = "stock", mode = "delete" }

    kinds.replaced_stock = { table = "stock", mode = "replace", scope = ["plot"] }
    kinds.kits = { table = "stock", mode = "upsert", children.parts = { table = "parts", replace = true } }

    [kinds.shaped_stock]
    table = "stock"
    mode = "upsert"
    scope = ["plot"]
    columns.shelf = { lookup = "labels.name", create = true }
    columns.twice.sql = "amount * 2"
    columns.origin.set = "{owner}"
    rules = [{ check = "amount > 0", message = "never" }]

    [kinds.hooked_stock]
    table = "stock"
    mode = "upsert"
    hook.batch = 200
    # Each of its processes gives `twice` another value.
    hook.command = ["sh", "-c", '''while read -r line; do echo "$line" | sed "s/\"amount\":-/\"twice\":$$,\"amount\":/g"; done''']

    [kinds.saved_entries]
    writer = WRITER
    lanes = 2
    columns = { plot.type = "integer", n.type = "integer", amount.type = "integer", shelf.type = "integer" }

    [kinds.report]
    query = "SELECT plot, n, amount, repeat('x', 1500) AS filler FROM entries WHERE plot = :plot::integer ORDER BY n"
    params.plot = "text"
    format = "csv"

    [jobs.nightly]
    steps = [
        { kind = "entries", file = "FOLDER/{plot}.entries.csv" },
        { kind = "stock", file = "FOLDER/{plot}.stock.csv" },
        { kind = "report" },
    ]"#;

/// What the plots share. They all run in one task, so cells suffice.
struct Harness {
    seed: u64,
    crew: RefCell<Crew>,
    traps: Traps,
    service: TaskService,
    rig: Rig,
    bucket: Mutex<Bucket>,
    /// An outage takes it for writing, and whatever needs the servers to stay takes it for reading.
    servers: RwLock<Servers>,
    /// How often PostgreSQL has stopped or started. It is odd during a crash.
    epoch: Cell<u32>,
    last_fault: Cell<Instant>,
    /// When a server was last back from an outage.
    last_outage: Cell<Instant>,
    /// Plots that have long had no news. An atomic task begins anew whenever another plot's fault takes its worker or
    /// a server, so no further plots start until these have moved.
    stragglers: RefCell<BTreeSet<i32>>,
    report: RefCell<Report>,
    _writer: Application,
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_row_lands_once_under_random_faults() {
    let (seed, at_once) = (setting("FAULTS_SEED").unwrap_or(1) as u64, setting("FAULTS_AT_ONCE").unwrap_or(16));
    let cards = deck::deal(&mut StdRng::seed_from_u64(seed), setting("FAULTS").unwrap_or(0));
    let (planned, started, harness) = (cards.len(), Instant::now(), Box::pin(Harness::start(seed)).await);
    let sheets = tokio::select! {
        biased;
        () = harness.tend_traps() => unreachable!(),
        () = harness.keep_crew() => unreachable!(),
        sheets = harness.play(cards, at_once) => sheets,
    };

    // Once more, after every worker that could still write has gone.
    let workers = harness.crew.take().workers;
    futures::future::join_all(workers.into_iter().map(|worker| worker.stop())).await;
    for sheet in &sheets {
        harness.check(*sheet, true).await;
    }
    let mut report = harness.report.take();
    assert_eq!(report.landed.len(), planned);
    for workload in Workload::ALL {
        assert!(report.landed.iter().any(|(card, _)| card.workload == workload), "{workload:?} was never struck");
    }
    harness.prove_the_checker(&sheets).await;

    report.print();
    let (tasks, writes) = (harness.rig.count("waybill.sys_task").await, harness.rig.count("writes").await);
    let seconds = started.elapsed().as_secs();
    println!(
        "seed {seed}: {planned} faults, {tasks} tasks, {writes} writes, {seconds} s, and the checker found nothing"
    );
}

fn setting(name: &str) -> Option<usize> {
    std::env::var(name).ok().map(|value| value.parse().expect(name))
}

impl Harness {
    async fn start(seed: u64) -> Self {
        let (servers, bucket) = (Servers::start().await, Bucket::start().await);
        let rig = servers.rig().await;
        rig.sql(include_str!("tables.sql")).await;
        let _writer = writer::start(rig.db.clone()).await;
        rig.config(&CONFIG.replace("FOLDER", rig.folder().to_str().unwrap()).replace("WRITER", &_writer.endpoint("")));
        let service = scripted().connect(bucket.as_store_of(rig.settings())).await.unwrap();
        let mut crew = Crew::storing_in(&bucket);
        crew.fill(&rig, WORKERS).await;
        Self {
            seed,
            crew: RefCell::new(crew),
            traps: Traps::default(),
            service,
            rig,
            bucket: Mutex::new(bucket),
            servers: RwLock::new(servers),
            epoch: Cell::new(0),
            last_fault: Cell::new(Instant::now()),
            last_outage: Cell::new(Instant::now()),
            stragglers: RefCell::default(),
            report: RefCell::default(),
            _writer,
        }
    }

    /// Plays plots until every card has landed, and returns their sheets.
    async fn play(&self, mut cards: Vec<Card>, at_once: usize) -> Vec<Sheet> {
        let (mut playing, mut sheets) = (FuturesUnordered::new(), Vec::new());
        loop {
            while playing.len() < at_once
                && self.stragglers.borrow().is_empty()
                && let Some(workload) = cards.first().map(|card| card.workload)
            {
                // Two cards may keep each other from landing.
                let most = if at_once == 1 || cards[0].misses >= 3 { 1 } else { FAULTS_A_PLOT };
                let hand = cards.extract_if(.., |card| card.workload == workload).take(most).collect();
                let plot = Plot::new(self, sheets.len() as i32 + 1, hand);
                sheets.push(plot.sheet);
                playing.push(async move { Box::pin(plot.play()).await });
            }
            let Some(missed) = playing.next().await else { return sheets };
            for card in missed {
                println!("missed: {card:?}");
                assert!(card.misses < MOST_MISSES, "this fault does not land: {card:?}");
                // The workload may pass the point less often than the card counted on.
                let passes = card.passes.min(u32::from(card.moment == Moment::At(Point::NextStep)));
                cards.insert(0, Card { passes, misses: card.misses + 1, ..card });
            }
        }
    }

    /// Replaces the workers that faults have taken.
    async fn keep_crew(&self) {
        loop {
            self.crew.borrow_mut().assert_alive();
            if self.crew.borrow().workers.len() < WORKERS {
                let _servers_stay = self.servers.read().await;
                let mut recruits = self.crew.borrow().recruits();
                recruits.fill(&self.rig, 1).await;
                self.crew.borrow_mut().workers.append(&mut recruits.workers);
            } else {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

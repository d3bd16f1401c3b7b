//! Imports generated files into generated tables, and compares all that Waybill does with what PostgreSQL does when it
//! gets the same rows one by one in plain SQL.
//!
//! | variable | meaning | when unset |
//! |---|---|---|
//! | `CASES` | how many cases run | a quick run |
//! | `CASES_SEED` | the first case's seed; each further case has the next | 1 |
//! | `CASES_FAILING` | after how many failing cases the run stops; all are listed, and the first is shrunk | 1 |
//! | `CASES_POSTGRES` | the major version that must be running; `PATH` decides which one is | any |
//!
//! Every tenth seed also plays a case of [`records`].
//!
//! A new mode needs a [`case::Mode`], its meaning in [`twin`], and rows that suit it in [`generate`].

mod case;
mod generate;
mod lab;
mod mismatch;
mod play;
mod records;
mod shrink;
mod tally;
mod twin;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use tokio::runtime::{Builder, Runtime};

use self::lab::Server;
use self::mismatch::Mismatch;
use self::tally::Tally;

/// Enough for every feature and verdict to occur.
const QUICK_RUN: u64 = 200;
const RECORDS_EVERY: usize = 10;
const AT_ONCE: usize = 3;
/// Without optimization, a case and the worker beneath it outgrow the usual stack.
const STACK_BYTES: usize = 32 << 20;

/// What the threads share.
#[derive(Default)]
struct Run {
    seeds: Range<u64>,
    tally: Tally,
    /// By seed.
    mismatches: BTreeMap<u64, Mismatch>,
    of_records: BTreeMap<u64, Mismatch>,
}

#[test]
fn imports_agree_with_plain_sql() {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().expect(name));
    let (first, cases) = (setting("CASES_SEED").unwrap_or(1), setting("CASES").unwrap_or(QUICK_RUN));
    let main = runtime();
    let server = main.block_on(Server::start());
    let version = server.version;
    assert_eq!(version, setting("CASES_POSTGRES").unwrap_or(version), "another PostgreSQL comes first on PATH");

    let run = Mutex::new(Run { seeds: first..first + cases, ..Run::default() });
    std::thread::scope(|threads| {
        for _ in 0..AT_ONCE {
            let work = || runtime().block_on(take_cases(&server, &run, setting("CASES_FAILING").unwrap_or(1)));
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(threads, work).unwrap();
        }
    });
    let Run { tally, mismatches, of_records, .. } = run.into_inner().unwrap();

    for (seed, mismatch) in mismatches.iter().chain(&of_records) {
        println!("seed {seed}, case {} of this run, on PostgreSQL {version}: {mismatch}", seed - first + 1);
    }
    if let Some((seed, mismatch)) = mismatches.into_iter().next() {
        let (case, mismatch) =
            main.block_on(async { shrink::shrink(&mut server.labs().await, generate::case(seed), mismatch).await });
        panic!("CASES_SEED={seed} CASES=1 shows it again. Shrunk, it is:\n\n{case}\n{mismatch}\n");
    }
    assert!(of_records.is_empty(), "CASES_SEED and CASES=1 show a case of records again");
    println!("{tally}seeds {first} to {}: {cases} cases agree with PostgreSQL {version}", first + cases - 1);
    if cases >= QUICK_RUN {
        assert_eq!(tally.missing(), [""; 0], "these never occurred");
    }
}

async fn take_cases(server: &Server, run: &Mutex<Run>, most_failing: u64) {
    let mut labs = server.labs().await;
    let next_seed = || run.lock().unwrap().seeds.next();
    while let Some(seed) = next_seed() {
        let played = play::play(&mut labs, &generate::case(seed)).await;
        let has_records = (seed as usize).is_multiple_of(RECORDS_EVERY);
        let of_records = if has_records { records::play(&mut labs, seed).await } else { Ok(Tally::default()) };
        let mut run = run.lock().unwrap();
        match of_records {
            Ok(tally) => run.tally.add(tally),
            Err(mismatch) => drop(run.of_records.insert(seed, mismatch)),
        }
        match played {
            Ok(tally) => run.tally.add(tally),
            Err(mismatch) => drop(run.mismatches.insert(seed, mismatch)),
        }
        if (run.mismatches.len() + run.of_records.len()) as u64 >= most_failing {
            break;
        }
    }
}

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

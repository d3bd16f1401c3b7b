//! Strikes the workers of a feed at its own commits and its tasks', while a partner writes, renames and replaces files.
//!
//! It takes a twentieth of `FAULTS`, and strikes each point at least once.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, SystemTime};

use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use waybill_tests::{Rig, scripted, until};

use super::client::ask;
use super::deck::Fault::{self, *};
use crate::stage::{Caught, Crew, Point, Servers};

const POINTS: [Point; 7] =
    [Point::Sighting, Point::Taking, Point::Loading, Point::Moving, Point::Decision, Point::BatchCommit, Point::Ending];
const FAULTS: [Fault; 8] =
    [Sigkill, CutAfter, Sigstop, CutBefore, CrashPostgres, WipeTemporal, Sigterm, RestartTemporal];
const LINES: usize = 250;
const CONFIG: &str = "
    engine.lost_workers = 1000
    kinds.rows.table = 'delivered'
    feeds.partner = { from = 'in/*.csv', kind = 'rows', every = '1s', settle = '10m', move_to = 'done' }";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_file_of_a_feed_lands_once_and_in_order_under_random_faults() {
    let (seed, count) = (super::setting("FAULTS_SEED").unwrap_or(1), super::setting("FAULTS").unwrap_or(0) / 20);
    let (mut rng, mut servers, mut crew) =
        (StdRng::seed_from_u64(seed as u64), Servers::start().await, Crew::default());
    let rig = servers.rig().await;
    rig.sql("CREATE TABLE delivered (id bigserial, file integer, n integer)").await;
    rig.config(CONFIG);
    rig.service(scripted()).await;
    let folder = rig.folder().join("in");
    std::fs::create_dir(&folder).unwrap();

    let rounds = count.max(POINTS.len());
    for round in 0..rounds {
        crew.fill(&rig, 2).await;
        let point = POINTS[round % POINTS.len()];
        let fault = if round < POINTS.len() {
            FAULTS[(round + seed - 1) % FAULTS.len()]
        } else {
            *FAULTS.choose(&mut rng).unwrap()
        };
        let (caught, files, last) =
            (crew.trap(point), [2 * round, 2 * round + 1], folder.join(format!("done/{}.csv", 2 * round + 1)));
        let habit = rng.random_range(0..4);
        println!("round {round}: {fault:?} at {point:?}, with the partner's habit {habit}");
        let strike = async {
            let (caught, servers) = (caught.await, &mut servers);
            strike(fault, caught, &mut crew, servers, &rig, &last).await;
        };
        tokio::join!(send(&rig, &folder, files, habit), strike);
        until("the files to be moved", async || last.exists()).await;
    }
    futures::future::join_all(crew.workers.drain(..).map(|worker| worker.stop())).await;

    // Each file is whole, has no row twice, and begins after the one before has ended.
    let sql = "SELECT file, count(*), count(DISTINCT n), min(id) > coalesce(lag(max(id)) OVER (ORDER BY file), 0)
               FROM delivered GROUP BY file ORDER BY file";
    assert_eq!(rig.rows(sql).await, Vec::from_iter((0..2 * rounds).map(|file| format!("{file}|{LINES}|{LINES}|t"))));
    assert_eq!(rig.count("waybill.sys_feed_file WHERE outcome = 'loaded'").await, 2 * rounds as i64);
    assert_eq!(rig.count("waybill.sys_task WHERE succeeded > 0").await, 2 * rounds as i64);
    println!("seed {seed}: {rounds} faults of a feed, and each of its {} files landed once", 2 * rounds);
}

/// The second file is always finished first. The first one grows, is renamed, or is bad and replaced.
async fn send(rig: &Rig, folder: &Path, [first, second]: [usize; 2], habit: u32) {
    let lines = |file| (0..LINES).fold("file,n\n".to_owned(), |text, n| format!("{text}{file},{n}\n"));
    let finish = |file: &File| file.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    let place = |name: &str, text: &str| {
        let mut file = File::create(folder.join(".part")).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        finish(&file);
        std::fs::rename(folder.join(".part"), folder.join(name)).unwrap();
    };
    let seen = async |what: &str| {
        let sql = format!("SELECT EXISTS (SELECT FROM {what})");
        let holds = async || sqlx::query_scalar(sqlx::AssertSqlSafe(&*sql)).fetch_one(&rig.db).await;
        until(what, async || ask(&holds).await).await;
    };
    let (name, text) = (format!("{first}.csv"), lines(first));
    let (begun, half) =
        (folder.join(if habit == 2 { format!("{first}-draft.csv") } else { name.clone() }), text.len() / 2);
    let mut file = File::create(&begun).unwrap();
    file.write_all(&text.as_bytes()[..half]).unwrap();
    place(&format!("{second}.csv"), &lines(second));
    if habit > 0 {
        seen(&format!("waybill.sys_feed_entry WHERE name = '{second}.csv'")).await;
    }
    if habit == 3 {
        place(&name, &format!("{text}{first},many\n"));
        seen(&format!("waybill.sys_task WHERE source_name = '{name}' AND status = 'failed'")).await;
        return place(&name, &text);
    }
    file.write_all(&text.as_bytes()[half..]).unwrap();
    std::fs::rename(begun, folder.join(name)).unwrap();
    finish(&file);
}

async fn strike(fault: Fault, caught: Caught, crew: &mut Crew, servers: &mut Servers, rig: &Rig, last: &Path) {
    match fault {
        CutBefore => caught.cut_before(),
        CutAfter => caught.cut_after(),
        CrashPostgres => {
            servers.postgres.stop_immediately().await;
            servers.postgres.start().await.unwrap();
        }
        RestartTemporal | WipeTemporal => {
            servers.temporal.stop().await;
            if fault == WipeTemporal {
                servers.temporal.wipe().await.unwrap();
            }
            servers.temporal.start().await.unwrap();
            drop(caught);
            // It brings the schedule back at once, which the others would within a minute.
            crew.fill(rig, crew.workers.len() + usize::from(fault == WipeTemporal)).await;
            crew.workers.drain(..crew.workers.len() - 2);
        }
        _ => {
            let mut worker = crew.take(&caught).unwrap();
            if fault == Sigstop {
                worker.signal(Signal::SIGSTOP);
                until("the other worker to take over", async || last.exists()).await;
                worker.signal(Signal::SIGCONT);
                return crew.workers.push(worker);
            }
            worker.signal(if fault == Sigkill { Signal::SIGKILL } else { Signal::SIGTERM });
            caught.cut_after();
            assert_eq!(worker.exit().await.success(), fault == Sigterm);
        }
    }
}

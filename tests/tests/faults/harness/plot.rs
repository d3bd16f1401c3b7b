//! A plot: one workload, from its submission to its end, and the faults that strike it on the way.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use futures::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sqlx::types::Json;
use tokio::sync::watch;
use waybill::{Options, Owner, Submission};
use waybill_tests::DEADLINE;

use super::Harness;
use super::client::{ask, call, order};
use super::deck::{Card, Fault, Moment, Workload};
use super::sheet::Sheet;
use crate::stage::Point;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A cancel that stalls for longer with no outage, no fault of its own plot and no reason that it states is stuck.
const LONGEST_CANCEL: Duration = Duration::from_secs(45);

pub struct Plot<'a> {
    pub harness: &'a Harness,
    pub sheet: Sheet,
    pub owner: Owner,
    pub rng: RefCell<StdRng>,
    /// The cancels and terminations that no cancelled task has answered yet.
    pub stops: Cell<u32>,
    /// Whether the work is over. It is also sent each time the work is set going again.
    pub turns: watch::Sender<bool>,
    /// The cards that have not landed.
    cards: RefCell<Vec<Option<Card>>>,
    landed: RefCell<Vec<(Card, Instant)>>,
    /// The times at which every task had ended.
    rests: RefCell<Vec<Instant>>,
    last_news: Cell<Instant>,
}

#[derive(Debug, PartialEq, serde::Deserialize)]
struct Standing {
    id: i64,
    job_id: Option<i64>,
    status: String,
    hold: Option<String>,
    phase: String,
    waiting: Option<String>,
    processed: i64,
    is_final: bool,
}

impl<'a> Plot<'a> {
    pub fn new(harness: &'a Harness, plot: i32, cards: Vec<Card>) -> Self {
        let mut rng = StdRng::seed_from_u64((harness.seed << 32) + u64::from(plot.unsigned_abs()));
        let sheet = Sheet::new(plot, cards[0].workload, rng.random_range(420..720));
        Self {
            harness,
            sheet,
            owner: match sheet.workload {
                Workload::Sync | Workload::Shaped | Workload::Replace => {
                    Owner::new(sheet.owner()).scoped("plot", plot.to_string())
                }
                _ => Owner::new(sheet.owner()),
            },
            rng: RefCell::new(rng),
            stops: Cell::new(0),
            turns: watch::Sender::new(false),
            cards: RefCell::new(cards.into_iter().map(Some).collect()),
            landed: RefCell::default(),
            rests: RefCell::default(),
            last_news: Cell::new(Instant::now()),
        }
    }

    /// Returns the cards that missed.
    pub async fn play(&self) -> Vec<Card> {
        let (traps, sheet) = (&self.harness.traps, self.sheet);
        let pause = (sheet.workload == Workload::Pause).then(|| traps.set(sheet, Point::Gate, 0));
        let pause = async {
            if let Some(trap) = pause
                && let Ok(prey) = trap.await
            {
                self.strike(Fault::Pause, prey.caught.task, Some(prey)).await;
            }
        };
        let ambush = |(index, card): (usize, &Option<Card>)| {
            let card @ Card { moment: Moment::At(point), .. } = (*card)? else { return None };
            let trap = traps.set(sheet, point, card.passes);
            Some(async move {
                if let Ok(prey) = trap.await {
                    let (task, at) = (prey.caught.task, self.announce(card, prey.caught.task));
                    if self.strike(card.fault, task, Some(prey)).await {
                        self.land(index, at);
                    }
                }
            })
        };
        let ambushes: Vec<_> = self.cards.borrow().iter().enumerate().filter_map(ambush).collect();
        let work = async {
            Box::pin(self.work()).await;
            traps.clear(sheet);
            self.turns.send_replace(true);
        };
        tokio::join!(work, pause, join_all(ambushes));
        self.harness.check(sheet, true).await;

        for (card, at) in self.landed.take() {
            let rest = self.rests.borrow().iter().find_map(|rest| rest.checked_duration_since(at));
            self.harness.report.borrow_mut().landed.push((card, rest.unwrap_or_default()));
        }
        self.cards.take().into_iter().flatten().collect()
    }

    fn announce(&self, Card { workload, fault, moment, .. }: Card, task: i64) -> Instant {
        let (now, plot) = (Utc::now().format("%T%.3f"), self.sheet.plot);
        println!("{now} plot {plot}, {workload:?}: {fault:?} {moment:?} of task {task}");
        self.last_news.set(Instant::now());
        self.harness.last_fault.set(Instant::now());
        Instant::now()
    }

    fn land(&self, index: usize, at: Instant) {
        let card = self.cards.borrow_mut()[index].take().unwrap();
        self.landed.borrow_mut().push((card, at));
    }

    async fn work(&self) {
        let (Harness { rig, service, .. }, Sheet { plot, workload, .. }) = (self.harness, self.sheet);
        self.harness.sql(&self.sheet.seed()).await;
        if workload == Workload::Job {
            rig.file(&format!("{plot}.entries.csv"), self.sheet.file());
        }
        self.submit().await;
        let id = self.see_through().await;
        match workload {
            Workload::Undo => order(async || service.undo(id, &self.owner).await).await,
            Workload::Retry => {
                self.harness.sql(&format!("INSERT INTO shelves VALUES ({plot}) ON CONFLICT DO NOTHING")).await;
                order(async || service.retry(id, &self.owner).await).await;
            }
            Workload::Job => {
                rig.file(&format!("{plot}.stock.csv"), self.sheet.file());
                order(async || service.restart(id, &self.owner).await).await;
            }
            _ => return,
        }
        self.turns.send_replace(false);
        self.see_through().await;
    }

    /// The instance key makes a repeat mean the same task.
    async fn submit(&self) {
        let (service, owner, workload) = (&self.harness.service, &self.owner, self.sheet.workload);
        let keyed = |kind| Submission::new(kind).instance_key("the one");
        let of_plot = |kind| keyed(kind).param("plot", self.sheet.plot.to_string());
        let mut options = Options::default();
        (options.confirm, options.undoable) = (workload == Workload::Confirm, workload == Workload::Undo);
        let import = async |kind| {
            let submission = keyed(kind).options(options.clone());
            // A writer's rows cannot be looked at, so another plot's partly loaded file of this name would raise a question.
            let name =
                if self.sheet.workload == Workload::Saved { &format!("{}.csv", self.sheet.plot) } else { "lines.csv" };
            service.create_file(submission, name, self.sheet.file().as_bytes(), owner).await
        };
        order(async || match workload {
            Workload::Insert | Workload::Retry | Workload::Pause => import("entries").await,
            Workload::Upsert | Workload::Undo | Workload::Confirm => import("stock").await,
            Workload::Atomic => import("whole_stock").await,
            Workload::Sync => import("listed_stock").await,
            Workload::Update => import("changed_stock").await,
            Workload::Delete => import("withdrawn_stock").await,
            Workload::Shaped => import("shaped_stock").await,
            Workload::Records => import("kits").await,
            Workload::Replace => import("replaced_stock").await,
            Workload::Hooked => import("hooked_stock").await,
            Workload::Saved => import("saved_entries").await,
            Workload::Export => service.create(of_plot("report"), owner).await,
            Workload::Job => service.run_job(of_plot("nightly"), owner).await,
        })
        .await;
    }

    /// Answers holds and cancels until the newest task or job has run to its end, and returns that.
    async fn see_through(&self) -> i64 {
        let sql = "SELECT json_agg(t ORDER BY id) FROM (
                       SELECT id, job_id, status, hold, phase, waiting, processed, finished_at IS NOT NULL AS is_final
                       FROM waybill.sys_task WHERE created_by = $1) t";
        let (db, mut before) = (&self.harness.rig.db, Vec::new());
        loop {
            let look = async || sqlx::query_scalar(sql).bind(&self.owner.id).fetch_one(db).await;
            let Json::<Vec<Standing>>(tasks) = ask(look).await;
            if tasks != before {
                self.last_news.set(Instant::now());
                self.harness.stragglers.borrow_mut().remove(&self.sheet.plot);
            } else if self.last_news.get().elapsed() > DEADLINE / 2 {
                self.harness.stragglers.borrow_mut().insert(self.sheet.plot);
                if self.last_news.get().max(self.harness.last_fault.get()).elapsed() > DEADLINE {
                    self.give_up(&tasks).await;
                }
            }
            let is_stopping = tasks.iter().any(|task| task.status == "cancel_requested");
            let is_excused =
                tasks.iter().any(|task| task.waiting.is_some()) || self.harness.servers.try_read().is_err();
            if is_stopping
                && !is_excused
                && self.last_news.get().max(self.harness.last_outage.get()).elapsed() > LONGEST_CANCEL
            {
                self.give_up(&tasks).await;
            }
            let newest = tasks.iter().rfind(|task| task.job_id.is_none()).unwrap();
            if let Some(held) = tasks.iter().find(|task| task.hold.is_some()) {
                self.sit_out(held).await;
            } else if tasks.iter().all(|task| task.is_final) {
                self.rests.borrow_mut().push(Instant::now());
                self.harness.check(self.sheet, false).await;
                if newest.status != "cancelled" {
                    return newest.id;
                }
                let unanswered = self.stops.get().checked_sub(1);
                self.stops.set(unanswered.unwrap_or_else(|| panic!("nobody cancelled {tasks:#?}")));
                self.go_on(tasks[0].id, newest).await;
                self.turns.send_replace(false);
            }
            before = tasks;
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Takes one of the ways on from a cancel. None of them may write a row twice or leave one out.
    async fn go_on(&self, first: i64, &Standing { id: newest, processed, .. }: &Standing) {
        let (service, owner) = (&self.harness.service, &self.owner);
        let ways: &[usize] = match self.sheet.workload {
            Workload::Undo => &[0],
            Workload::Export | Workload::Job => &[0, 1],
            // Its first task has run to its end, and so is not started again.
            Workload::Retry => &[0, 3],
            // It has no bad line, so once it has committed nothing is left to retry.
            Workload::Replace if processed > 0 => &[0, 1, 2],
            _ => &[0, 1, 2, 3],
        };
        let way = ways[self.rng.borrow_mut().random_range(0..ways.len())];
        let name = ["a restart", "a repeated submission", "a restart of the first task", "a retry"][way];
        println!("{} plot {}: {name} follows task {newest}", Utc::now().format("%T%.3f"), self.sheet.plot);
        match way {
            0 => order(async || service.restart(newest, owner).await).await,
            1 => self.submit().await,
            2 => order(async || service.restart(first, owner).await).await,
            _ => order(async || service.retry(newest, owner).await).await,
        }
    }

    /// Strikes the held task, checks that it stays held and writes nothing, and lets it go on.
    async fn sit_out(&self, held: &Standing) {
        let (Harness { rig, service, .. }, id) = (self.harness, held.id);
        let is_paused = held.hold.as_deref() == Some("paused");
        let since: DateTime<Utc> = ask(async || sqlx::query_scalar("SELECT now()").fetch_one(&rig.db).await).await;
        let still_held = format!("waybill.sys_task WHERE id = {id} AND hold IS NOT NULL");
        if is_paused == (self.sheet.workload == Workload::Pause) {
            let cards = self.cards.borrow().clone();
            for (index, card) in cards.into_iter().enumerate() {
                if let Some(card) = card.filter(|card| card.moment == Moment::OnHold)
                    && self.harness.exists(&still_held).await
                {
                    let at = self.announce(card, id);
                    if self.strike(card.fault, id, None).await {
                        self.land(index, at);
                    }
                }
            }
        }
        self.linger().await;
        let (plot, is_held) = (self.sheet.plot, self.harness.exists(&still_held).await);
        assert!(is_held || self.stops.get() > 0, "task {id} of plot {plot} has left its hold by itself");
        // A batch that was in flight at a pause may commit, and a retry follows the writes of the task before it.
        let late = format!(
            "writes, waybill.sys_task AS task WHERE plot = {plot} AND task.id = {id}
             AND began > CASE WHEN {is_paused} THEN '{since}' ELSE task.created_at END"
        );
        // No fence stops a call that a frozen worker was about to make.
        let is_fenced = self.sheet.workload != Workload::Saved;
        assert!(!(is_fenced && self.harness.exists(&late).await), "task {id} of plot {plot} wrote while it was held");
        if is_held && !is_paused {
            self.harness.check(self.sheet, false).await;
        }
        let release = async || match is_paused {
            true => service.resume(id, &self.owner).await,
            false => service.confirm(id, &self.owner).await,
        };
        if let Err((refusal, false)) = call(release).await {
            assert!(self.stops.get() > 0, "{refusal}");
        }
    }

    async fn give_up(&self, tasks: &[Standing]) {
        let Harness { rig, service, .. } = self.harness;
        for stuck in tasks.iter().filter(|task| !task.is_final) {
            let task = call(async || service.get(stuck.id, &self.owner).await).await.unwrap();
            let workflow = rig.temporal(&["workflow", "describe", "--workflow-id", &task.workflow_id]).await;
            println!("{task:#?}\n{}", workflow.stdout);
        }
        let open = "SELECT pid, application_name, state, now() - xact_start, pg_blocking_pids(pid), left(query, 100)
                    FROM pg_stat_activity WHERE xact_start < now() - interval '1 second'";
        panic!("{:?} is stuck: {tasks:#?}\nopen transactions: {:#?}", self.sheet, rig.rows(open).await);
    }

    pub fn toss(&self) -> bool {
        self.rng.borrow_mut().random_bool(0.5)
    }

    pub async fn linger(&self) {
        let millis = self.rng.borrow_mut().random_range(0..1000);
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
}

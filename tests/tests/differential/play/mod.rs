//! Plays a case through Waybill and on the twin, and compares the two after every step.

mod judge;
mod model;
mod verbs;
mod whole;

use std::collections::BTreeSet;

use waybill::{Owner, TaskService};

use self::model::Expected;
use crate::case::{Action, Case, Feature, Step, TENANT};
use crate::lab::{Labs, fresh_name};
use crate::mismatch::{Checked, Mismatch, agree, require};
use crate::tally::Tally;
use crate::twin::Twin;

struct Play<'a> {
    service: &'a TaskService,
    twin: Twin<'a>,
    schema: &'a str,
    owner: Owner,
    /// Imports and their retries, oldest first.
    tasks: Vec<Expected>,
    /// The chain of each sync that has written, in order.
    syncs: Vec<usize>,
    /// The tasks that can be undone, oldest first, each with the rows from before it wrote.
    history: Vec<(usize, Vec<String>)>,
    /// The target's rows when they were last compared, and the versions of those rows.
    rows: Vec<String>,
    versions: BTreeSet<String>,
    /// The owners that are stored at the start, or that a row names which has not failed.
    owners: BTreeSet<String>,
    tally: Tally,
}

pub async fn play(labs: &mut Labs, case: &Case) -> Checked<Tally> {
    let lab = &mut labs[usize::from(case.table.has(Feature::OddSettings))];
    // New names, so that no statement that an earlier case prepared bears on this one.
    let schema = fresh_name("case");
    let owner = Owner::new(&schema);
    let mut play = Play {
        service: &lab.service,
        twin: Twin { db: &mut lab.db, table: &case.table, must_be_new: BTreeSet::new() },
        schema: &schema,
        owner: if case.table.has(Feature::Scope) { owner.scoped("tenant_id", TENANT) } else { owner },
        tasks: Vec::new(),
        syncs: Vec::new(),
        history: Vec::new(),
        rows: Vec::new(),
        versions: BTreeSet::new(),
        owners: ["ada", "bob"].map(String::from).into(),
        tally: Tally::of_table(&case.table),
    };
    let played = play.run(case).await.map(|()| play.tally);
    lab.db.run("ROLLBACK").await?;
    let clean_up = format!(
        "DROP SCHEMA IF EXISTS {schema} CASCADE; DELETE FROM ext.sites WHERE id = 9; REVOKE ALL ON ext.sites FROM importer"
    );
    lab.db.run(&clean_up).await?;
    played
}

impl<'a> Play<'a> {
    async fn run(&mut self, case: &'a Case) -> Checked {
        let (schema, table) = (self.schema, &case.table);
        let cells: Vec<_> = table.columns().iter().map(|it| format!("{} {}", it.name, it.sql_type)).collect();
        let (cells, target, twin) =
            (cells.join(", "), table.create_target(&case.stored), table.create_twin(&case.stored));
        let set_up = format!(
            "CREATE SCHEMA {schema}; GRANT USAGE ON SCHEMA {schema} TO importer; SET search_path = {schema}, ext;
             CREATE TYPE cells AS ({cells}); {target} {twin}"
        );
        self.twin.db.run(&set_up).await?;
        self.compare_tables(case.stored.len()).await?;
        for (number, step) in (1..).zip(&case.steps) {
            let in_step = |found: Mismatch| Mismatch::new(found.about, format!("in step {number}, {}", found.detail));
            self.step(step).await.map_err(in_step)?;
        }
        // No later step may have changed an older task.
        for index in 0..self.tasks.len() {
            let seen = self.see(self.tasks[index].id).await?;
            self.tasks[index].compare(&seen)?;
        }
        if table.has(Feature::Lookup) {
            let mut owners = self.twin.db.column("SELECT id FROM owners").await?;
            owners.retain(|owner| !self.owners.contains(owner));
            require(owners.is_empty(), "what a lookup creates", || format!("only rows that failed name {owners:?}"))?;
        }
        self.compare_tables(0).await
    }

    async fn step(&mut self, Step { action, answer }: &'a Step) -> Checked {
        let count = self.tasks.len();
        let task = |back: &usize| count - 1 - back % count;
        let started = match action {
            Action::Import(import) => Some(self.import(import).await?),
            Action::Fix => return self.fix().await,
            Action::Undo { is_whole } => return self.undo(*is_whole).await,
            Action::Job(imports) => return self.job(imports).await,
            Action::Answer => self.tasks.iter().position(Expected::is_held),
            _ if count == 0 => None,
            Action::Edit => self.edit(task(&0)).await?,
            Action::Correct => self.correct(task(&0)).await?,
            Action::Retry(back) => self.retry(task(back)).await?,
            Action::Restart(back) => self.restart(task(back)).await?,
            Action::Resubmit(back) => self.resubmit(task(back)).await?,
        };
        match started {
            Some(index) if self.tasks[index].is_held() => self.answer(index, *answer).await,
            _ => Ok(()),
        }
    }

    /// The target must equal the twin, and no more of its rows than `written` may have been touched.
    async fn compare_tables(&mut self, written: usize) -> Checked {
        let columns = self.twin.table.column_list();
        let target = self.twin.db.run(&format!("SELECT ROW({columns}), (tableoid, ctid, xmin) FROM t")).await?;
        let (mut rows, versions): (Vec<_>, BTreeSet<_>) =
            target.into_iter().map(|mut row| (row.remove(0).unwrap(), row.remove(0).unwrap())).unzip();
        let mut twin = self.twin.db.column(&format!("SELECT ROW({columns}) FROM twin")).await?;
        rows.sort();
        twin.sort();
        require(rows == twin, "the table", || {
            format!("only the target has {:?}, and only the twin {:?}", surplus(&rows, &twin), surplus(&twin, &rows))
        })?;
        let touched = versions.difference(&self.versions).count();
        agree("the rows that were touched", touched.max(written), written)?;
        (self.rows, self.versions) = (rows, versions);
        Ok(())
    }
}

/// The rows that the first list has more often than the second.
fn surplus<'a>(rows: &'a [String], others: &[String]) -> BTreeSet<&'a String> {
    let count = |list: &[String], row: &String| list.iter().filter(|other| *other == row).count();
    rows.iter().filter(|row| count(rows, row) > count(others, row)).collect()
}

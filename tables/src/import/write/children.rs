//! Writes the rows that belong to the parents of some records.

use sqlx::{PgConnection, Row};
use waybill_api::Outcome;
use waybill_api::engine::sqlstate::details;
use waybill_sheets::problem::Fault;

use super::{Forecast, Writer, Written};
use crate::dependents::Dependents;
use crate::import::checked_row::{ChildLine, SpooledRow};
use crate::import::children::{self, AT_PLACE, Branch, Child, Links, Pairing};
use crate::import::refusal::{self, Refusal};
use crate::import::undo_record::{Kind, Record};
use crate::isolation::Refused;
use crate::sql;

/// The children of the records that one writer is at.
pub(super) struct Family<'a> {
    pub parent: &'a Writer<'a>,
    /// For each child whose rows may be deleted.
    pub dependents: &'a [Option<Dependents>],
}

/// A record whose children are written.
struct Member<'r> {
    /// Among all the records.
    place: usize,
    row: &'r SpooledRow<'r>,
    links: Links,
    /// Whether nothing can refer to its parent yet.
    is_new: bool,
    has_changed: bool,
    /// Each with the place of its child.
    undo: Vec<(usize, Record)>,
}

/// What has become of a record's children.
pub(super) struct Changes {
    place: usize,
    undo: Vec<(usize, Record)>,
}

impl Family<'_> {
    /// After their parents have been `written`.
    pub async fn write(
        &self,
        tx: &mut PgConnection,
        rows: &[&SpooledRow<'_>],
        written: &[Written],
    ) -> Result<Vec<Changes>, Refused> {
        let (plan, is_fresh) = (self.parent.plan, self.parent.is_fresh);
        let is_due = |place: &usize| match written[*place].outcome {
            Outcome::Inserted => true,
            Outcome::Unchanged if is_fresh && rows[*place].is_unchanged => false,
            Outcome::Updated | Outcome::Unchanged => plan.mode.updates(),
            _ => false,
        };
        let places: Vec<usize> = (0..rows.len()).filter(is_due).collect();
        let lock = if plan.mode.updates() { "FOR NO KEY UPDATE" } else { "" };
        let mut members = self.members(tx, rows, &places, lock).await?;
        if let Some(lost) = places.iter().find(|place| members.binary_search_by_key(place, |it| &it.place).is_err()) {
            let fault = Fault::Refused { reason: message!(refused_parent_unfound) };
            return Err(refusal::explain(Refusal::Fault(plan.key.clone(), fault).at(*lost), plan, rows[*lost].line));
        }
        for member in &mut members {
            member.is_new = written[member.place].outcome == Outcome::Inserted && !plan.table.triggers;
        }
        for (place, child) in plan.children.iter().enumerate() {
            let has_lines = |member: &&mut Member<'_>| member.row.children.lines(place).is_some();
            self.write_child(tx, (place, child), members.iter_mut().filter(has_lines).collect(), child.replaces)
                .await?;
        }
        Ok(changes(members))
    }

    /// Before their parents are deleted. It leaves those locked.
    pub async fn remove(&self, tx: &mut PgConnection, rows: &[&SpooledRow<'_>]) -> Result<Vec<Changes>, Refused> {
        let mut members = self.members(tx, rows, &Vec::from_iter(0..rows.len()), "FOR UPDATE").await?;
        for (place, child) in self.parent.plan.children.iter().enumerate() {
            self.write_child(tx, (place, child), members.iter_mut().collect(), true).await?;
        }
        Ok(changes(members))
    }

    /// Once all of each record is written: tests the deferred constraints, and completes the results.
    pub async fn finish(
        &self,
        tx: &mut PgConnection,
        written: &mut [Written],
        changes: Vec<Changes>,
    ) -> Result<(), Refused> {
        let (plan, undoable) = (self.parent.plan, self.parent.undoable);
        let refused = |error: sqlx::Error| {
            let table = details(&error).and_then(|refusal| refusal.table());
            let child = plan.children.iter().find(|child| Some(&*child.plan.table.name) == table);
            refusal::explain(error.into(), child.map_or(plan, |child| &child.plan), "")
        };
        if plan.family().any(|plan| plan.table.deferrable || plan.table.triggers) {
            sql::run(tx, "SET CONSTRAINTS ALL IMMEDIATE").await.map_err(refused)?;
        }
        // A child's trigger may keep a total in the parent.
        if undoable && !plan.deletes_all() && plan.children.iter().any(|child| child.plan.table.triggers) {
            let records = written.iter_mut().filter_map(|written| written.undo.as_mut()).collect();
            Record::refresh(tx, plan, records).await.map_err(refused)?;
        }
        for Changes { place, undo } in changes {
            let written = &mut written[place];
            match written.outcome {
                Outcome::Unchanged if !plan.deletes_all() => written.outcome = Outcome::Updated,
                // The parent has stayed, so its children must.
                Outcome::Unchanged | Outcome::Filtered => {
                    return Err(refusal::explain(Refusal::Fault(Vec::new(), Fault::Unexplained).at(place), plan, ""));
                }
                _ => {}
            }
            written.undo = undoable.then(|| Record::of_family(written.undo.take(), undo));
        }
        Ok(())
    }

    /// Those of the records at these places whose parents are stored.
    async fn members<'r>(
        &self,
        tx: &mut PgConnection,
        rows: &[&'r SpooledRow<'r>],
        places: &[usize],
        lock: &str,
    ) -> Result<Vec<Member<'r>>, Refused> {
        let (plan, lines) = (self.parent.plan, Vec::from_iter(places.iter().map(|place| rows[*place].line)));
        let explain = |refused: Refusal| refusal::explain(refused.among(places), plan, rows[0].line);
        let keyed =
            self.parent.create_named(tx, &lines, |slot| plan.key.contains(&slot.column)).await.map_err(explain)?;
        let links = children::links(tx, plan, &super::creation::or_given(&keyed, &lines), lock).await;
        let member = |(place, links): (&usize, Option<Links>)| {
            let (place, row, undo) = (*place, rows[*place], Vec::new());
            Some(Member { place, row, links: links?, is_new: false, has_changed: false, undo })
        };
        Ok(places.iter().zip(links.map_err(|error| explain(error.into()))?).filter_map(member).collect())
    }

    async fn write_child(
        &self,
        tx: &mut PgConnection,
        (place, child): (usize, &Child),
        mut members: Vec<&mut Member<'_>>,
        replaces: bool,
    ) -> Result<(), Refused> {
        let given: Vec<&[ChildLine]> =
            members.iter().map(|it| it.row.children.lines(place).unwrap_or_default()).collect();
        let linked = |(member, given): (&&mut Member<'_>, &&[ChildLine])| {
            given.iter().map(|it| child.linked(&it.line, &member.links[place])).collect()
        };
        let linked: Vec<Vec<String>> = members.iter().zip(&given).map(linked).collect();
        let lines: Vec<Vec<&str>> = linked.iter().map(|lines| lines.iter().map(String::as_str).collect()).collect();
        let writer = Writer { plan: &child.plan, key_slots: Some(Vec::new()), is_fresh: false, ..*self.parent };
        let places: Vec<usize> = members.iter().map(|member| member.place).collect();
        let of_records = |refused: Refusal| refusal::explain(refused.among(&places), &child.plan, "");

        let stored: Vec<usize> = (0..members.len()).filter(|member| !members[*member].is_new).collect();
        let branch = |member: &usize| Branch { link: &members[*member].links[place], lines: &lines[*member] };
        let paired = child.pair(tx, &Vec::from_iter(stored.iter().map(branch)), true).await;
        let paired =
            paired.map_err(Refusal::from).and_then(|it| it.ok_or(Refusal::Fault(Vec::new(), children::too_large())));
        let mut pairings: Vec<Pairing> = members.iter().map(|_| Pairing::default()).collect();
        stored.iter().zip(paired.map_err(of_records)?).for_each(|(member, pairing)| pairings[*member] = pairing);

        if let Some(dependents) = self.dependents[place].as_ref().filter(|_| replaces) {
            let surplus =
                pairings.iter().enumerate().flat_map(|(member, it)| it.surplus.iter().map(move |at| (member, &**at)));
            let (owners, surplus): (Vec<usize>, Vec<&str>) = surplus.unzip();
            let deleted = delete(tx, &writer, child, dependents, &surplus, members.len()).await;
            for (member, undo) in owners.iter().zip(deleted.map_err(|refused| of_records(refused.among(&owners)))?) {
                members[*member].note(place, undo);
            }
        }

        let (mut origins, mut puts, mut forecasts) = (Vec::new(), Vec::new(), Vec::new());
        for (member, (lines, pairing)) in lines.iter().zip(&pairings).enumerate() {
            for (nth, line) in lines.iter().enumerate() {
                let is_stored = pairing.is_stored.get(nth) == Some(&true);
                if !is_stored || child.is_keyed() {
                    origins.push((member, &given[member][nth]));
                    puts.push(*line);
                    forecasts.push(if is_stored { Forecast::Changed } else { Forecast::New });
                }
            }
        }
        let written = put(tx, &writer, &origins, (&puts, &forecasts), members.len() == 1).await.map_err(|refused| {
            let at = refused.suspect().filter(|at| *at < puts.len()).or((puts.len() == 1).then_some(0));
            let (line, row) = at.map_or(("", None), |at| (puts[at], origins[at].1.no));
            let error = refusal::explain_in(refused, &child.plan, line, row).error;
            Refused { error, suspect: at.map(|at| places[origins[at].0]) }
        })?;
        for ((member, _), written) in origins.into_iter().zip(written) {
            if matches!(written.outcome, Outcome::Inserted | Outcome::Updated) {
                members[member].note(place, written.undo);
            }
        }
        Ok(())
    }
}

impl Member<'_> {
    fn note(&mut self, child: usize, undo: Option<Record>) {
        self.has_changed = true;
        self.undo.extend(undo.map(|record| (child, record)));
    }
}

fn changes(members: Vec<Member<'_>>) -> Vec<Changes> {
    members.into_iter().filter(|it| it.has_changed).map(|Member { place, undo, .. }| Changes { place, undo }).collect()
}

/// Where the lines `are_one_record`, a refusal names the line that is at fault by itself.
async fn put(
    tx: &mut PgConnection,
    writer: &Writer<'_>,
    origins: &[(usize, &ChildLine)],
    (lines, forecasts): (&[&str], &[Forecast]),
    are_one_record: bool,
) -> Result<Vec<Written>, Refusal> {
    if lines.is_empty() {
        return Ok(Vec::new());
    }
    writer.check_names(tx, origins.iter().zip(lines).map(|((_, given), line)| (*line, &given.names[..]))).await?;
    if !are_one_record || lines.len() == 1 {
        return writer.write_once(tx, lines, forecasts).await;
    }
    sql::run(tx, "SAVEPOINT record").await?;
    match writer.write_once(tx, lines, forecasts).await {
        Err(refused) if refused.blames_a_row(writer.plan) => sql::run(tx, "ROLLBACK TO record").await?,
        written => return written,
    }
    let mut written = Vec::new();
    for (at, (line, forecast)) in lines.iter().zip(forecasts).enumerate() {
        written.extend(writer.write_once(tx, &[line], &[*forecast]).await.map_err(|refused| refused.at(at))?);
    }
    Ok(written)
}

/// Deletes the rows at these places, which belong to so many records, and gives each one's undo record.
async fn delete(
    tx: &mut PgConnection,
    writer: &Writer<'_>,
    child: &Child,
    dependents: &Dependents,
    places: &[&str],
    records: usize,
) -> Result<Vec<Option<Record>>, Refusal> {
    let (plan, mut undo) = (&child.plan, vec![None; places.len()]);
    let obstacles = child.obstacles(tx, dependents, places).await?.into_iter().enumerate();
    if let Some((at, fault)) = obstacles.into_iter().find_map(|(at, fault)| Some((at, fault?))) {
        return Err(Refusal::Fault(Vec::new(), fault).at(at));
    } else if places.is_empty() {
        return Ok(undo);
    }
    let statement = format!(
        "DELETE FROM {} t USING {} WHERE {AT_PLACE} RETURNING v.n, {}, {}",
        plan.table.quoted(),
        sql::unnest(1),
        writer.undo_returning(),
        writer.old_values(),
    );
    let writer = Writer { lessons: None, key_slots: None, ..*writer };
    let deleted = writer.fetch_old_rows(tx, sql::query_with(&statement, &[children::texts(places)]), records).await;
    let deleted = deleted.map_err(|refused| writer.refusal_of_delete(refused))?;
    if deleted.len() != places.len() {
        return Err(Refusal::Fault(
            Vec::new(),
            if plan.table.row_security { Fault::RowSecurity } else { Fault::Unexplained },
        ));
    }
    for row in deleted.iter().filter(|_| writer.undoable) {
        let record = Record::new(row.try_get(1)?, Some(row.try_get(2)?));
        undo[sql::place(row)?] = Some(record.with_kind(Kind::Deleted { is_early: false, order: 0 }));
    }
    Ok(undo)
}

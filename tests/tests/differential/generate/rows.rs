//! Stored rows, and the rows of files. Each stands for a numbered *thing*, from which its key and its own code follow.
//!
//! "One by one in file order" is what an import means only within one bound, which these rows keep: a row whose fate
//! depends on the write, or on a row further down, competes with no other row of its file.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;

use super::Dice;
use crate::case::{FIRST_DRAWN, Feature, Import, Key, Mode, Row, TENANT, Table, Unique};

/// Stored things that no file changes. The first has no code.
const FIXED: [usize; 2] = [700, 701];
/// Stored in a table that inherits, where no constraint or trigger holds.
const INHERITED: usize = 600;
const OTHER_TENANTS: usize = 800;
const HIDDEN: usize = 901;
const NOWHERE: usize = 998;
/// From here on no partition takes a thing.
const UNPARTITIONED: usize = 1000;

pub struct Rows<'a> {
    table: &'a Table,
    dice: Dice,
    /// What each thing is usually like, so that files repeat what is stored.
    usual: BTreeMap<usize, Row>,
    /// The tenant's things that are stored from the start, and so are safe to refer to.
    stored: Vec<usize>,
    /// The same from before their rows are made.
    first: Vec<usize>,
    is_long: bool,
    files: usize,
}

impl<'a> Rows<'a> {
    pub fn new(table: &'a Table, dice: Dice, is_long: bool) -> Self {
        Self { table, dice, usual: BTreeMap::new(), stored: Vec::new(), first: Vec::new(), is_long, files: 0 }
    }

    pub fn stored(&mut self) -> Vec<Row> {
        let last = if self.is_long { 120 } else { 16 };
        let things: Vec<usize> = FIXED.into_iter().chain((2..=last).filter(|_| self.dice.chance(35))).collect();
        let mut rows = Vec::new();
        self.first.clone_from(&things);
        for thing in things {
            rows.push(self.usual(thing));
            self.stored.push(thing);
        }
        rows[0].set("code", "");
        if self.table.has(Feature::Heir) {
            rows.push(self.inherited());
        }
        let strangers =
            [(Feature::Scope, OTHER_TENANTS, "tenant_id", "2"), (Feature::RowSecurity, HIDDEN, "note", "hidden")];
        for (feature, thing, column, cell) in strangers {
            if self.table.has(feature) {
                let mut row = self.usual(thing);
                row.0.retain(|name, _| !matches!(*name, "parent" | "site"));
                row.set("code", format!("theirs{thing}"));
                row.set(column, cell);
                rows.push(row);
            }
        }
        rows
    }

    pub fn file(&mut self, &Import { mode, duplicates, .. }: &Import, length: usize) -> Vec<Row> {
        self.files += 1;
        let mut unused: Vec<usize> = (2..length + 18).collect();
        unused.shuffle(&mut self.dice.0);
        let mut odd = vec![OTHER_TENANTS, HIDDEN, UNPARTITIONED + 1, UNPARTITIONED];
        odd.shuffle(&mut self.dice.0);
        let flaws = self.dice.pick(&[0, 5, 25, 40]);
        // A role that cannot read leaves every row's fate to the write.
        let rivals = if self.table.has(Feature::InsertOnlyRole) || mode == Mode::Delete {
            0
        } else {
            self.dice.pick(&[10, 50, 70])
        };

        let (mut rows, mut things, mut repeatable, mut loners) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for place in 0..length {
            let competes = self.dice.chance(rivals);
            let repeats = competes && !repeatable.is_empty() && self.dice.chance(35);
            let is_odd = !competes && !odd.is_empty() && self.dice.chance(10);
            let thing = match (repeats, is_odd) {
                (true, _) => self.dice.pick(&repeatable),
                (_, true) => odd.remove(0),
                _ => unused.remove(0),
            };
            let mut row = self.varied(thing);
            if let Some(first) = things.iter().position(|it| *it == thing).filter(|_| duplicates == "merge") {
                // The twin knows a repeat by its cells, so it is the same or plainly another.
                row = Row::clone(&rows[first]);
                if self.dice.chance(40) {
                    row.set("name", format!("other {place}"));
                }
            } else if competes {
                // In a retry, an upsert's repeated key could give up the code that its first row won.
                let wants_code = self.dice.chance(35) && !(repeats && mode.updates());
                if wants_code {
                    row.set("code", format!("{}{}", self.dice.pick(&["prize", "PRIZE", "medal"]), self.files));
                }
                if !(wants_code && mode.updates()) {
                    repeatable.push(thing);
                }
            } else {
                loners.push(place);
                self.lay_trap(&mut row);
            }
            while !(repeats && duplicates == "merge") && self.dice.chance(flaws) {
                self.spoil(&mut row);
            }
            rows.push(row);
            things.push(thing);
        }
        self.link(&mut rows, &things, &loners);
        if mode == Mode::Sync {
            self.hand_over(&mut rows, &things, &loners);
            rows.extend(FIXED.map(|thing| self.usual(thing)));
            rows[length].set("code", "");
        } else if mode.updates() && self.table.unique.is_some() && self.dice.chance(50) {
            self.hand_on(&mut rows, &unused, &loners);
        }
        if self.table.has(Feature::Heir) && mode != Mode::Insert && self.dice.chance(60) {
            let mut row = self.inherited();
            row.set("name", self.dice.pick(&["Ann", "heir"]));
            rows.push(row);
        }
        if self.table.key == Key::Serial {
            for _ in 0..self.dice.pick(&[0, 1, length / 2]) {
                let mut row = self.usual(NOWHERE);
                row.set("id", "");
                row.set("code", format!("drawn{}.{}", self.files, rows.len()));
                rows.insert(self.dice.within(0, 1), row);
            }
        }
        rows
    }

    /// Adds rows that each take the code of the one before. Mostly the giver comes first, and the last may have a child.
    fn hand_on(&mut self, rows: &mut Vec<Row>, unused: &[usize], loners: &[usize]) {
        let (stored, new): (Vec<usize>, Vec<usize>) = unused.iter().partition(|thing| self.stored.contains(thing));
        if let Some((child, taker)) = loners.first().zip(new.first()).filter(|_| self.table.has(Feature::SelfReference))
        {
            rows[*child].set("parent", self.id(*taker, false));
        }
        let things = stored.into_iter().take(self.dice.within(1, 3)).chain(new.into_iter().take(1));
        let (mut code, mut place) = (format!("handed{}", self.files), 0);
        for thing in things {
            let mut row = self.usual(thing);
            row.set("code", std::mem::replace(&mut code, format!("own{thing}")));
            row.set("handed", "yes");
            place = if self.dice.chance(10) { 0 } else { self.dice.within(place, rows.len()) };
            rows.insert(place, row);
            place += 1;
        }
    }

    fn inherited(&mut self) -> Row {
        let mut row = self.usual(INHERITED);
        row.set("table", "heir");
        row
    }

    /// Perhaps gives rows the codes of stored things that a sync removes.
    fn hand_over(&mut self, rows: &mut [Row], things: &[usize], loners: &[usize]) {
        let missing = self.stored.iter().filter(|thing| !things.contains(thing) && !FIXED.contains(thing));
        for (thing, place) in
            missing.zip(loners).filter(|_| !self.table.has(Feature::SelfReference) && !self.table.may_change_keys())
        {
            if self.dice.chance(40) {
                rows[*place].set("code", format!("own{thing}"));
            }
        }
    }

    fn usual(&mut self, thing: usize) -> Row {
        if let Some(row) = self.usual.get(&thing) {
            return row.clone();
        }
        let mut row = Row::default();
        for column in self.table.columns().iter().filter(|column| !column.good.is_empty()) {
            row.set(column.name, self.dice.pick(column.good));
        }
        row.set("thing", thing.to_string());
        row.set("tenant_id", TENANT);
        row.set("id", self.id(thing, false));
        row.set("part", ["", "b"][thing % 2]);
        row.set("code", format!("own{thing}"));
        row.set("active", if thing.is_multiple_of(3) { "false" } else { "true" });
        if !self.stored.is_empty() && self.dice.chance(50) {
            let parent = self.dice.pick(&self.stored);
            row.set("parent", self.id(parent, false));
        }
        self.usual.insert(thing, row.clone());
        row
    }

    /// Neighbours differ as little as the key allows, and one thing's spellings as much.
    fn id(&self, thing: usize, respelt: bool) -> String {
        match self.table.key {
            Key::Text if self.table.has(Feature::LoweringTrigger) => {
                format!("{}{thing}", if respelt { "K" } else { "k" })
            }
            Key::Serial if thing < INHERITED && !self.first.contains(&thing) => (FIRST_DRAWN + thing).to_string(),
            Key::Text | Key::ExactIndex => format!("{}{}", ["k", "K"][thing % 2], thing / 2),
            Key::Citext | Key::CaselessColumn | Key::CaselessIndex => {
                format!("{}{thing}", if respelt { "K" } else { "k" })
            }
            Key::Numeric if respelt => format!("{thing}.0"),
            Key::NullPart => (thing / 2).to_string(),
            _ => thing.to_string(),
        }
    }

    fn varied(&mut self, thing: usize) -> Row {
        let (mut row, respelt) = (self.usual(thing), self.dice.chance(30));
        row.set("id", self.id(thing, respelt));
        let changes = self.dice.pick(&[0, 15, 50]);
        for column in self.table.columns().iter().filter(|column| !column.good.is_empty()) {
            if self.dice.chance(changes) {
                row.set(column.name, self.dice.pick(column.good));
            }
        }
        if self.table.has(Feature::CreatingLookup) && self.dice.chance(changes) {
            row.set("owner", self.dice.pick(&["Zed", "ZED", "Yan"]));
        }
        if self.dice.chance(changes) {
            row.set("code", self.dice.pick(&["", "OWN#", "new#"]).replace('#', &thing.to_string()));
        }
        row
    }

    /// Gives a row a problem that the precheck can see, if the table minds it.
    fn spoil(&mut self, row: &mut Row) {
        let column = self.dice.pick(&self.table.columns());
        match column.name {
            "id" if !row.cell("name").is_empty() => row.set("id", ""),
            // A row of empty cells would be no item.
            "name" if row.cell("id").is_empty() => {}
            "code" => {
                // An index that tells the spellings apart would store the second, for a later row to give up.
                let is_caseless =
                    matches!(self.table.unique, Some(Unique::Citext | Unique::Expression | Unique::CaselessIndex));
                let word = self.dice.pick(&["own", if is_caseless { "OWN" } else { "own" }]);
                row.set("code", format!("{word}{}", FIXED[1]));
            }
            _ if !column.bad.is_empty() => row.set(column.name, self.dice.pick(column.bad)),
            _ => {}
        }
    }

    /// Perhaps gives a row a problem that only the write can show.
    fn lay_trap(&mut self, row: &mut Row) {
        let traps = [
            (Feature::CastingTrigger, "note", "cast"),
            (Feature::RefusingTrigger, "note", "refuse"),
            (Feature::SwallowingTrigger, "note", "swallow"),
            (Feature::SpoilingTrigger, "note", "spoil"),
            (Feature::StrayingTrigger, "note", "stray"),
            (Feature::StrayingTrigger, "note", "poach"),
            (Feature::RowSecurity, "note", "hidden"),
            (Feature::RowSecurity, "code", "theirs901"),
            (Feature::Scope, "code", "theirs800"),
        ];
        for (feature, column, cell) in traps {
            if self.table.has(feature) && self.dice.chance(if column == "note" { 15 } else { 4 }) {
                row.set(column, cell);
            }
        }
    }

    /// Lets rows refer to rows of the file, in chains and cycles, and to rows that are missing or another tenant's.
    fn link(&mut self, rows: &mut [Row], things: &[usize], loners: &[usize]) {
        let (links, is_chain) = (self.dice.pick(&[20, 60, 100]), self.dice.chance(30));
        for (index, &place) in loners.iter().enumerate() {
            if self.dice.chance(links) {
                let parent = match loners.get(index + 1) {
                    Some(&next) if is_chain => things[next],
                    _ if self.dice.chance(12) => self.dice.pick(&[NOWHERE, OTHER_TENANTS]),
                    _ => self.dice.pick(things),
                };
                // Nobody can tell whether a row that the role may not read is in the scope.
                if parent != HIDDEN || !self.table.has(Feature::Scope) {
                    let respelt = self.dice.chance(30);
                    rows[place].set("parent", self.id(parent, respelt));
                }
            }
        }
    }
}

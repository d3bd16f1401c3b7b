//! Makes a case from a seed.

mod rows;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use self::rows::Rows;
use crate::case::{Action, Answer, Case, EXTRAS, Feature, Import, Key, Limit, Mode, Step, Table, Unique};

struct Dice(StdRng);

impl Dice {
    fn chance(&mut self, percent: u32) -> bool {
        self.0.random_ratio(percent, 100)
    }

    fn within(&mut self, least: usize, most: usize) -> usize {
        self.0.random_range(least..=most)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }
}

pub fn case(seed: u64) -> Case {
    let mut dice = Dice(StdRng::seed_from_u64(seed));
    let table = table(&mut dice);
    let (is_long, all_undoable) = (dice.chance(if table.key == Key::Serial { 30 } else { 4 }), dice.chance(60));
    let mut rows = Rows::new(&table, Dice(StdRng::seed_from_u64(dice.0.random())), is_long);
    let stored = rows.stored();

    if dice.chance(6) {
        let step = |is_last| {
            let import = import(&mut dice, &table, all_undoable, is_last);
            Import { rows: rows.file(&import, dice.within(1, 14)), confirm: true, ..import }
        };
        let action = Action::Job([false, false, true].map(step).into());
        return Case { table, stored, steps: vec![Step { action, answer: Answer::Confirm }] };
    }
    let (mut actions, mut left_held) = (Vec::new(), None);
    for left in (0..dice.pick(&[1, 1, 2, 2, 3])).rev() {
        let length = if is_long && dice.chance(70) { dice.within(101, 260) } else { dice.within(1, 14) };
        let mut import = import(&mut dice, &table, all_undoable, left == 0);
        import.rows = rows.file(&import, length);
        // Files count on the rows that were stored at the start, so no older task runs again once those may be gone.
        let backs: &[usize] = if import.mode.deletes() { &[0] } else { &[0, 0, 0, 1, 1, 2] };
        // A second sync, which comes while the first is held.
        let is_rivalled = import.mode == Mode::Sync && !table.has(Feature::SelfReference) && dice.chance(40);
        if is_rivalled {
            left_held = Some(actions.len());
            // A limit may end the first before its hold, so some have none.
            let first = Import { confirm: true, ..import.clone() };
            let is_lenient = length.is_multiple_of(2);
            actions.push(Action::Import(if is_lenient {
                Import { limit: None, atomic: false, ..first }
            } else {
                first
            }));
            import.rows.remove(0);
        }
        actions.push(Action::Import(import));
        for _ in 0..dice.pick(&[0, 0, 1, 2, 3, 5]) {
            actions.push(follow_up(&mut dice, backs));
        }
    }
    actions.push(Action::Answer);
    actions.extend(vec![Action::Undo { is_whole: dice.chance(60) }; dice.pick(&[0, 9, 9])]);

    use Answer::*;
    let answers = [Confirm, Confirm, FixAndConfirm, MeddleAndConfirm, MeddleAndConfirm, Cancel, Leave, Leave];
    let mut steps: Vec<_> = actions.into_iter().map(|action| Step { action, answer: dice.pick(&answers) }).collect();
    if let Some(index) = left_held {
        steps[index].answer = Leave;
    }
    Case { table, stored, steps }
}

fn table(dice: &mut Dice) -> Table {
    let key = if dice.chance(35) { dice.pick(&[Key::Integer, Key::Integer, Key::Text]) } else { dice.pick(Key::ALL) };
    // The only unique index of a table would be its key.
    let unique = (key != Key::Absent && dice.chance(55)).then(|| dice.pick(Unique::ALL));
    let extras = EXTRAS.iter().copied().filter(|_| dice.chance(5)).collect();
    let mut table = Table { key, unique, features: Vec::new(), extras };
    for &feature in Feature::ALL {
        use Feature::*;
        let percent = match feature {
            // Few tables admit them.
            Partitions => 85,
            Checks | ForeignKey | SelfReference | TenantInKey | LoweringTrigger | CreatingLookup => 50,
            OddSettings | CastingTrigger | Lookup | Rule | Heir => 30,
            Map | Stamp | Formula => 20,
            Scope | StampingTrigger | DeferredReferences | ColumnGrant | StrayingTrigger => 30,
            GeneratedColumn | FixingTrigger | RefusingTrigger => 20,
            RowSecurity | InsertOnlyRole | SwallowingTrigger | SpoilingTrigger => 12,
        };
        if table.admits(feature) && dice.chance(percent) {
            table.features.push(feature);
        }
    }
    table
}

fn import(dice: &mut Dice, table: &Table, all_undoable: bool, is_last: bool) -> Import {
    let only_inserts = table.has(Feature::InsertOnlyRole);
    let finds_rows = !only_inserts && !table.key.columns().is_empty();
    let modes = [Mode::Insert, Mode::Upsert, Mode::Upsert, Mode::SkipExisting, Mode::Update];
    let mode = match finds_rows {
        true if is_last && dice.chance(35) => dice.pick(&[Mode::Delete, Mode::Sync, Mode::Sync]),
        true => dice.pick(&modes),
        false => Mode::Insert,
    };
    let limits = [Limit::Rows(0), Limit::Rows(1), Limit::Rows(3), Limit::Rows(12), Limit::Percent(25)];
    // With no `code`, each new row would claim the one NULL that NULLS NOT DISTINCT allows.
    let needs_code = table.unique == Some(Unique::NullsNotDistinct);
    let is_needed = |name| matches!(name, "id" | "part" | "name" | "active") || (name == "code" && needs_code);
    let names = table.columns().into_iter().map(|column| column.name);
    let can_undo = !only_inserts && table.key != Key::Absent && !(table.has(Feature::Heir) && mode.deletes());
    let finds_repeats = mode.updates() && !table.has(Feature::LoweringTrigger);
    Import {
        mode,
        duplicates: if finds_repeats { dice.pick(&["fail", "fail", "fail", "merge", "last"]) } else { "fail" },
        blank_keeps: mode.updates() && dice.chance(35),
        atomic: dice.chance(15),
        confirm: dice.chance(40),
        undoable: can_undo && (all_undoable || dice.chance(30)),
        limit: dice.chance(30).then(|| dice.pick(&limits)),
        omitted: names.filter(|name| !is_needed(name) && dice.chance(12)).collect(),
        rows: Vec::new(),
    }
}

fn follow_up(dice: &mut Dice, backs: &[usize]) -> Action {
    let back = dice.pick(backs);
    match dice.within(1, 18) {
        16.. => Action::Correct,
        13..=15 => Action::Edit,
        1..=2 => Action::Fix,
        3..=6 => Action::Retry(back),
        7..=8 => Action::Restart(back),
        9..=10 => Action::Resubmit(back),
        11 => Action::Answer,
        _ => Action::Undo { is_whole: dice.chance(50) },
    }
}

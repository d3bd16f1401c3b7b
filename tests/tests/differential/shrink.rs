//! Makes a failing case smaller for as long as it fails in the same way.

use std::time::{Duration, Instant};

use crate::case::{Action, Answer, Case, Import};
use crate::lab::Labs;
use crate::mismatch::Mismatch;
use crate::play::play;

const PATIENCE: Duration = Duration::from_secs(120);

/// Each gives the cases that are smaller in one respect.
const WAYS: [fn(&Case) -> Vec<Case>; 5] = [fewer_steps, fewer_rows, plainer_table, fewer_stored_rows, plainer_steps];

pub async fn shrink(labs: &mut Labs, mut case: Case, mut mismatch: Mismatch) -> (Case, Mismatch) {
    let started = Instant::now();
    loop {
        let mut has_shrunk = false;
        for way in WAYS {
            let mut next = 0;
            while let Some(smaller) = way(&case).into_iter().nth(next).filter(|_| started.elapsed() < PATIENCE) {
                match play(labs, &smaller).await {
                    Err(found) if found.about == mismatch.about => {
                        (case, mismatch, has_shrunk) = (smaller, found, true)
                    }
                    _ => next += 1,
                }
            }
        }
        if !has_shrunk {
            return (case, mismatch);
        }
    }
}

/// The list with no items, without each half, without each quarter, and so on down to each single item.
fn shorter<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    let sizes = std::iter::successors(Some(items.len()), |size| Some(size / 2)).take_while(|size| *size > 0);
    let gaps = sizes.flat_map(|size| (0..items.len()).step_by(size).map(move |start| (start, start + size)));
    gaps.map(|(start, end)| [&items[..start], &items[end.min(items.len())..]].concat()).collect()
}

fn changed(case: &Case, change: impl FnOnce(&mut Case)) -> Case {
    let mut case = case.clone();
    change(&mut case);
    case
}

fn fewer_steps(case: &Case) -> Vec<Case> {
    shorter(&case.steps).into_iter().map(|steps| changed(case, |case| case.steps = steps)).collect()
}

fn fewer_stored_rows(case: &Case) -> Vec<Case> {
    shorter(&case.stored).into_iter().map(|rows| changed(case, |case| case.stored = rows)).collect()
}

fn fewer_rows(case: &Case) -> Vec<Case> {
    with_other_imports(case, |import| {
        let files = shorter(&import.rows).into_iter().filter(|rows| !rows.is_empty());
        files.map(|rows| Import { rows, omitted: import.omitted.clone(), ..*import }).collect()
    })
}

fn plainer_table(case: &Case) -> Vec<Case> {
    let table = &case.table;
    let extras = shorter(&table.extras).into_iter().map(|extras| changed(case, |case| case.table.extras = extras));
    let features = shorter(&table.features).into_iter().map(|rest| changed(case, |case| case.table.features = rest));
    let unique = table.unique.map(|_| changed(case, |case| case.table.unique = None));
    let is_sound = |case: &Case| case.table.features.iter().all(|feature| case.table.admits(*feature));
    extras.chain(features).chain(unique).filter(is_sound).collect()
}

fn plainer_steps(case: &Case) -> Vec<Case> {
    let mut cases = with_other_imports(case, |import| {
        let plainer = [
            import.confirm.then(|| Import { confirm: false, ..import.clone() }),
            import.undoable.then(|| Import { undoable: false, ..import.clone() }),
            import.atomic.then(|| Import { atomic: false, ..import.clone() }),
            import.blank_keeps.then(|| Import { blank_keeps: false, ..import.clone() }),
            (import.duplicates != "fail").then(|| Import { duplicates: "fail", ..import.clone() }),
            import.limit.map(|_| Import { limit: None, ..import.clone() }),
        ];
        plainer.into_iter().flatten().collect()
    });
    let odd_answers = (0..case.steps.len()).filter(|index| case.steps[*index].answer != Answer::Confirm);
    cases.extend(odd_answers.map(|index| changed(case, |case| case.steps[index].answer = Answer::Confirm)));
    cases
}

fn with_other_imports(case: &Case, others: impl Fn(&Import) -> Vec<Import>) -> Vec<Case> {
    let mut cases = Vec::new();
    for (index, step) in case.steps.iter().enumerate() {
        if let Action::Import(import) = &step.action {
            let replace = |other| changed(case, |case| case.steps[index].action = Action::Import(other));
            cases.extend(others(import).into_iter().map(replace));
        }
    }
    cases
}

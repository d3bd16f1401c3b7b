//! Rows that refer to rows further down the file: which of them can be loaded, and in what order.
//!
//! From the first such row on, no verdict is certain before the file has ended. Those rows wait on disk, and only
//! their keys are kept in memory.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use waybill_api::Result;
use waybill_sheets::rows::{Digest, DigestMap};

use super::draft::Draft;
use super::repeats::Repeats;

/// The rows that wait.
pub(super) struct Waiting {
    drafts: BufWriter<File>,
    rows: Vec<Row>,
    /// The rows' values in unique indexes, and the values that they refer to.
    digests: Vec<Digest>,
    /// By a row's place, the numbers of the rows that give it their unique values.
    givers: HashMap<usize, Vec<u32>>,
}

struct Row {
    number: u32,
    /// Where its digests end: its own, then its needed parents', then those of the parents that it can do without.
    ends: [u32; 3],
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It has claimed its values.
    Loads,
    /// Nothing is wrong with it, but that an earlier row has one of its values.
    Repeats,
    Orphaned,
    Fails,
}

/// What became of a row that waited.
pub(super) enum Fate {
    /// It is written after the rows of lower ranks, and together with those of its own.
    Loads { rank: u32 },
    /// Its parent is not loaded.
    Orphaned,
    /// Its own problems or its repeated keys fail it.
    Fails,
}

impl Waiting {
    pub fn new() -> Result<Self> {
        let drafts = BufWriter::new(tempfile::tempfile()?);
        Ok(Self { drafts, rows: Vec::new(), digests: Vec::new(), givers: HashMap::new() })
    }

    /// `own` are the row's values in unique indexes, which it `has_claimed` unless it fails or repeats one.
    pub fn push(
        &mut self,
        draft: &Draft,
        own: impl Iterator<Item = Digest>,
        has_claimed: bool,
        givers: Vec<u32>,
    ) -> Result<()> {
        if !givers.is_empty() {
            self.givers.insert(self.rows.len(), givers);
        }
        let state = match (draft.passes(), has_claimed) {
            (true, true) => State::Loads,
            (true, false) => State::Repeats,
            (false, _) => State::Fails,
        };
        self.digests.extend(own);
        let mut ends = [self.digests.len() as u32; 3];
        for (end, is_needed) in ends[1..].iter_mut().zip([true, false]) {
            let parents = draft.parents.iter().filter(|parent| parent.is_needed == is_needed);
            self.digests.extend(parents.map(|parent| draft.digest_of(parent)));
            *end = self.digests.len() as u32;
        }
        self.rows.push(Row { number: draft.row(), ends, state });
        serde_json::to_writer(&mut self.drafts, draft)?;
        Ok(self.drafts.write_all(b"\n")?)
    }

    /// Each row with its fate, in the file's order. `repeats` then holds the claims of the rows that load.
    pub fn settle(mut self, repeats: &mut Repeats) -> Result<impl Iterator<Item = Result<(Draft, Fate)>> + use<>> {
        self.fail_orphans(repeats);
        let ranks = self.ranks(repeats);
        let fates = self.rows.into_iter().zip(ranks).map(|(row, rank)| match row.state {
            State::Loads => Fate::Loads { rank },
            State::Orphaned => Fate::Orphaned,
            State::Repeats | State::Fails => Fate::Fails,
        });
        let mut file = self.drafts.into_inner().map_err(std::io::Error::from)?;
        file.rewind()?;
        Ok(BufReader::new(file).lines().zip(fates).map(|(line, fate)| Ok((serde_json::from_str(&line?)?, fate))))
    }

    fn own(&self, place: usize) -> &[Digest] {
        let start = place.checked_sub(1).map_or(0, |before| self.rows[before].ends[2]);
        &self.digests[start as usize..self.rows[place].ends[0] as usize]
    }

    fn parents(&self, place: usize, needed_only: bool) -> &[Digest] {
        let ends = self.rows[place].ends;
        &self.digests[ends[0] as usize..ends[if needed_only { 1 } else { 2 }] as usize]
    }

    /// A row without its parent gives up its values, to the next row that has them or else at its children's cost.
    fn fail_orphans(&mut self, repeats: &mut Repeats) {
        let is_orphan = |waiting: &Self, repeats: &mut Repeats, place: usize| {
            waiting.rows[place].state == State::Loads
                && waiting.parents(place, true).iter().any(|parent| repeats.first_rows.get(*parent).is_none())
        };
        let mut doubted: VecDeque<usize> =
            (0..self.rows.len()).filter(|place| is_orphan(self, repeats, *place)).collect();
        if doubted.is_empty() {
            return;
        }
        let (mut children, mut rivals) = (DigestMap::<Vec<u32>>::default(), DigestMap::<VecDeque<u32>>::default());
        for (place, row) in self.rows.iter().enumerate() {
            for parent in self.parents(place, true) {
                children.entry(*parent).or_default().push(place as u32);
            }
            for own in self.own(place).iter().filter(|_| row.state == State::Repeats) {
                rivals.entry(*own).or_default().push_back(place as u32);
            }
        }
        while let Some(place) = doubted.pop_front() {
            if !is_orphan(self, repeats, place) {
                continue;
            }
            self.rows[place].state = State::Orphaned;
            let released = self.own(place).to_vec();
            released.iter().for_each(|digest| repeats.first_rows.release(*digest));
            for digest in released {
                while repeats.first_rows.get(digest).is_none()
                    && let Some(rival) =
                        rivals.get_mut(&digest).and_then(VecDeque::pop_front).map(|rival| rival as usize)
                {
                    let is_free = self.own(rival).iter().all(|own| repeats.first_rows.get(*own).is_none());
                    if is_free && self.rows[rival].state == State::Repeats {
                        self.rows[rival].state = State::Loads;
                        self.own(rival).iter().for_each(|own| repeats.first_rows.claim(*own, self.rows[rival].number));
                        doubted.push_front(rival);
                    }
                }
                if repeats.first_rows.get(digest).is_none() {
                    doubted.extend(children.remove(&digest).into_iter().flatten().map(|child| child as usize));
                }
            }
        }
    }

    /// The `nth` of the rows that are written before this one, if there are so many. It may not be one that waits.
    fn predecessor(&self, place: usize, nth: usize, repeats: &mut Repeats) -> Option<Option<usize>> {
        let parents = self.parents(place, false);
        let number = match parents.get(nth) {
            Some(parent) => repeats.first_rows.get(*parent),
            None => Some(*self.givers.get(&place)?.get(nth - parents.len())?),
        };
        let place = number.and_then(|number| self.rows.binary_search_by_key(&number, |row| row.number).ok());
        Some(place.filter(|place| self.rows[*place].state == State::Loads))
    }

    /// Parents rank before their children and givers before their takers. The rows of a cycle share a rank.
    ///
    /// This is Gabow's search for strong components, without recursion, since a chain may be as long as the file.
    fn ranks(&self, repeats: &mut Repeats) -> Vec<u32> {
        let (mut ranks, mut last_rank) = (vec![0; self.rows.len()], 0);
        // The rows that were met and have no rank yet, each row's height among them, and where components may start.
        let (mut open, mut heights, mut starts) = (Vec::new(), vec![None; self.rows.len()], Vec::new());
        for root in (0..self.rows.len()).filter(|place| self.rows[*place].state == State::Loads) {
            let mut path = Vec::from_iter(heights[root].is_none().then_some((root, 0)));
            while let Some((place, next_parent)) = path.pop() {
                if next_parent == 0 {
                    heights[place] = Some(open.len());
                    starts.push(open.len());
                    open.push(place);
                }
                if let Some(parent) = self.predecessor(place, next_parent, repeats) {
                    path.push((place, next_parent + 1));
                    match parent.filter(|parent| ranks[*parent] == 0).map(|parent| (parent, heights[parent])) {
                        Some((parent, None)) => path.push((parent, 0)),
                        Some((_, Some(height))) => while starts.pop_if(|start| *start > height).is_some() {},
                        None => {}
                    }
                } else if let Some(start) = starts.pop_if(|start| Some(*start) == heights[place]) {
                    last_rank += 1;
                    open.drain(start..).for_each(|member| ranks[member] = last_rank);
                }
            }
        }
        ranks
    }
}

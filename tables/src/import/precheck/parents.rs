//! Rows that refer to rows further down the file: which of them can be loaded, and in what order.
//!
//! From the first such row on, no verdict is certain before the file has ended. Those rows wait on disk, and only
//! their keys are kept in memory.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use waybill_api::Result;
use waybill_sheets::rows::{Digest, DigestMap};

use super::claims::Claims;
use super::row::Row;

/// The rows that wait.
pub(super) struct Waiting {
    rows: BufWriter<File>,
    held: Vec<Held>,
    /// The rows' values in unique indexes, and the values that they refer to.
    digests: Vec<Digest>,
    /// By a row's place, the numbers of the rows that give it their unique values.
    givers: HashMap<usize, Vec<u32>>,
}

struct Held {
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
    Claims,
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
        let rows = BufWriter::new(tempfile::tempfile()?);
        Ok(Self { rows, held: Vec::new(), digests: Vec::new(), givers: HashMap::new() })
    }

    /// `own` are the row's values in unique indexes, which it `has_claimed` unless it fails or repeats one.
    pub fn push(
        &mut self,
        row: &Row,
        own: impl Iterator<Item = Digest>,
        has_claimed: bool,
        givers: Vec<u32>,
    ) -> Result<()> {
        if !givers.is_empty() {
            self.givers.insert(self.held.len(), givers);
        }
        let state = match (row.passes(), has_claimed) {
            (true, true) => State::Loads,
            (true, false) => State::Claims,
            (false, _) => State::Fails,
        };
        self.digests.extend(own);
        let mut ends = [self.digests.len() as u32; 3];
        for (end, is_needed) in ends[1..].iter_mut().zip([true, false]) {
            let parents = row.probed.parents.iter().filter(|parent| parent.is_needed == is_needed);
            self.digests.extend(parents.map(|parent| row.digest_of(parent)));
            *end = self.digests.len() as u32;
        }
        self.held.push(Held { number: row.number(), ends, state });
        serde_json::to_writer(&mut self.rows, row)?;
        Ok(self.rows.write_all(b"\n")?)
    }

    /// Each row with its fate, in the file's order. `claims` then holds the claims of the rows that load.
    pub fn settle(mut self, claims: &mut Claims) -> Result<impl Iterator<Item = Result<(Row, Fate)>> + use<>> {
        self.fail_orphans(claims);
        let ranks = self.ranks(claims);
        let fates = self.held.into_iter().zip(ranks).map(|(entry, rank)| match entry.state {
            State::Loads => Fate::Loads { rank },
            State::Orphaned => Fate::Orphaned,
            State::Claims | State::Fails => Fate::Fails,
        });
        let mut file = self.rows.into_inner().map_err(std::io::Error::from)?;
        file.rewind()?;
        Ok(BufReader::new(file).lines().zip(fates).map(|(line, fate)| Ok((serde_json::from_str(&line?)?, fate))))
    }

    fn own(&self, place: usize) -> &[Digest] {
        let start = place.checked_sub(1).map_or(0, |before| self.held[before].ends[2]);
        &self.digests[start as usize..self.held[place].ends[0] as usize]
    }

    fn parents(&self, place: usize, needed_only: bool) -> &[Digest] {
        let ends = self.held[place].ends;
        &self.digests[ends[0] as usize..ends[if needed_only { 1 } else { 2 }] as usize]
    }

    /// A row without its parent gives up its values, to the next row that has them or else at its children's cost.
    fn fail_orphans(&mut self, claims: &mut Claims) {
        let is_orphan = |waiting: &Self, claims: &mut Claims, place: usize| {
            waiting.held[place].state == State::Loads
                && waiting.parents(place, true).iter().any(|parent| claims.first_rows.get(*parent).is_none())
        };
        let mut unsure: VecDeque<usize> =
            (0..self.held.len()).filter(|place| is_orphan(self, claims, *place)).collect();
        if unsure.is_empty() {
            return;
        }
        let (mut children, mut repeats) = (DigestMap::<Vec<u32>>::default(), DigestMap::<VecDeque<u32>>::default());
        for (place, entry) in self.held.iter().enumerate() {
            for parent in self.parents(place, true) {
                children.entry(*parent).or_default().push(place as u32);
            }
            for own in self.own(place).iter().filter(|_| entry.state == State::Claims) {
                repeats.entry(*own).or_default().push_back(place as u32);
            }
        }
        while let Some(place) = unsure.pop_front() {
            if !is_orphan(self, claims, place) {
                continue;
            }
            self.held[place].state = State::Orphaned;
            let released = self.own(place).to_vec();
            released.iter().for_each(|digest| claims.first_rows.release(*digest));
            for digest in released {
                while claims.first_rows.get(digest).is_none()
                    && let Some(next) = repeats.get_mut(&digest).and_then(VecDeque::pop_front).map(|next| next as usize)
                {
                    let is_free = self.own(next).iter().all(|own| claims.first_rows.get(*own).is_none());
                    if is_free && self.held[next].state == State::Claims {
                        self.held[next].state = State::Loads;
                        self.own(next).iter().for_each(|own| claims.first_rows.claim(*own, self.held[next].number));
                        unsure.push_front(next);
                    }
                }
                if claims.first_rows.get(digest).is_none() {
                    unsure.extend(children.remove(&digest).into_iter().flatten().map(|child| child as usize));
                }
            }
        }
    }

    /// Parents rank before their children, and a row that gives up a unique value before the one that takes it.
    fn ranks(&self, claims: &Claims) -> Vec<u32> {
        let loads = |place: &usize| self.held[*place].state == State::Loads;
        let before = |place: usize| {
            let parents = self.parents(place, false).iter().filter_map(|parent| claims.first_rows.get(*parent));
            let numbers = parents.chain(self.givers.get(&place).into_iter().flatten().copied());
            let places = numbers.filter_map(|number| self.held.binary_search_by_key(&number, |it| it.number).ok());
            places.filter(loads).map(move |before| (place, before))
        };
        super::ranks::in_order(self.held.len(), (0..self.held.len()).filter(loads).flat_map(before))
    }
}

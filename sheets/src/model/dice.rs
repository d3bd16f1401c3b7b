//! Choices that can be played again. Each is plainest at 0, so a failure shrinks by lowering them.

use xxhash_rust::xxh3::xxh3_64_with_seed;

const MOST_TRIES: usize = 600;

pub struct Dice {
    /// Without one, all choices past the tape's end are 0.
    seed: Option<u64>,
    tape: Vec<usize>,
    used: usize,
}

impl Dice {
    pub fn seeded(seed: u64) -> Self {
        Self { seed: Some(seed), tape: Vec::new(), used: 0 }
    }

    fn playing(tape: Vec<usize>) -> Self {
        Self { seed: None, tape, used: 0 }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        if self.used == self.tape.len() {
            self.tape.push(self.seed.map_or(0, |seed| xxh3_64_with_seed(&self.used.to_le_bytes(), seed) as usize));
        }
        self.tape[self.used] %= bound;
        self.used += 1;
        self.tape[self.used - 1]
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) >= 100 - percent
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Leaves out runs of choices and sets single ones to 0, for as long as that still `fails`.
    pub fn shrunk(self, mut fails: impl FnMut(&mut Self) -> bool) -> Self {
        let (mut tape, mut tries) = (self.tape, 0);
        for length in [64, 16, 8, 4, 3, 2, 0, 0] {
            let mut place = 0;
            while place < tape.len() && tries < MOST_TRIES {
                let mut smaller = tape.clone();
                match length {
                    0 => smaller[place] = 0,
                    _ => drop(smaller.drain(place..tape.len().min(place + length))),
                }
                let mut dice = Self::playing(smaller);
                tries += usize::from(dice.tape != tape);
                let is_failing = dice.tape != tape && fails(&mut dice);
                dice.tape.truncate(dice.used);
                if is_failing && (dice.used, &dice.tape) < (tape.len(), &tape) {
                    tape = dice.tape;
                } else {
                    place += length.max(1);
                }
            }
        }
        Self::playing(tape)
    }
}

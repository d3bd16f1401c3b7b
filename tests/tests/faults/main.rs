//! What survives faults, load and upgrades. `docs/reliability.md` says what each part shows.

mod harness;
mod stage;

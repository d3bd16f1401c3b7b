//! What survives faults, load and upgrades. `docs/reliability.md` says what each part shows.

#[cfg(feature = "connections")]
mod connections;
mod encodings;
mod fuzz;
mod harness;
mod limits;
mod load;
mod long_waits;
mod losses;
mod one_machine;
mod outages;
mod stage;
mod start;
mod stores;
mod upgrades;
mod workers;
mod workflows;
mod zones;

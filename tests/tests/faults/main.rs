//! What survives faults, load and upgrades. `docs/reliability.md` says what each part shows.

#[cfg(feature = "connections")]
mod connections;
mod fuzz;
mod harness;
mod load;
mod long_waits;
mod outages;
mod stage;
mod stores;
mod upgrades;
mod workers;
mod workflows;

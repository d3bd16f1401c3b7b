//! What survives faults, load and upgrades. `docs/reliability.md` says what each part shows.

#[cfg(feature = "connections")]
mod connections;
mod fuzz;
mod harness;
mod load;
mod outages;
mod stage;
mod upgrades;
mod workers;
mod workflows;

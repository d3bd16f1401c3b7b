//! What a feed is made of, and what its kind's mode allows it.

use std::path::{Component, Path};
use std::time::Duration;

use waybill_api::{ErrorLimit, InputMode, Owner, Params, Status, Task};
use waybill_messages::Message;

use crate::error::Result;
use crate::job::{Schedule, days_ago};
use crate::location::Location;
use crate::registry::{KindConfig, Registry};
use crate::request::params;

#[derive(Clone)]
pub struct Feed {
    pub name: String,
    pub title: String,
    pub from: Location,
    /// The kind or the job that gets each file.
    pub kind: String,
    pub is_job: bool,
    pub params: Params,
    /// Of its tasks.
    pub owner: Owner,
    pub every: Duration,
    pub settle: Duration,
    pub move_to: Option<String>,
    pub allow: Vec<String>,
    pub(super) expect: Option<Schedule>,
    pub(super) effect: Effect,
}

/// What loading a file does. Of code that is not a table import the worst is assumed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Effect {
    /// It changes no stored row, so an older file cannot set a newer one's rows back.
    pub only_adds: bool,
    /// Loading the same rows again doubles none.
    pub is_repeatable: bool,
    /// The kind says that the same bytes may be loaded again.
    pub accepts_repeats: bool,
    /// The kind or the job says how many rows may fail.
    pub tolerates_failures: bool,
}

impl Feed {
    pub fn new(name: &str, from: Location, kind: &str) -> Self {
        let name = name.to_lowercase();
        Self {
            title: name.clone(),
            owner: Owner::new(format!("feed:{name}")),
            name,
            from,
            kind: kind.to_lowercase(),
            is_job: false,
            params: Params::new(),
            every: Duration::from_secs(300),
            settle: Duration::from_secs(30),
            move_to: None,
            allow: Vec::new(),
            expect: None,
            effect: Effect::default(),
        }
    }

    /// A new file must have come by each time of this cron expression.
    pub fn expect(&mut self, cron: String, time_zone: String) {
        self.expect = Some(Schedule { cron, time_zone, owner: self.owner.clone() });
    }

    /// Finds the mistakes in the definition, and learns its effect.
    pub(crate) fn check(&mut self, registry: &Registry) -> Result<(), Message> {
        self.expect.iter().try_for_each(Schedule::check_deadlines)?;
        let leads_away = |folder: &str| Path::new(folder).components().any(|part| matches!(part, Component::Normal(_)));
        let move_to = self.move_to.as_deref();
        if self.every < Duration::from_secs(1) {
            return Err(message!(feed_every));
        } else if self.from.folder().to_string().contains('*') && !self.from.is_web() {
            return Err(message!(feed_star_in_folder));
        } else if move_to.is_some() && self.from.is_web() {
            return Err(message!(feed_moves_no_web_file));
        } else if move_to.is_some_and(|it| it.contains("://") || !leads_away(it) || self.moves_in_place(it)) {
            return Err(message!(feed_move_to));
        }
        self.effect = self.effect_in(registry).map_err(|error| error.message().clone())?;
        Ok(())
    }

    fn moves_in_place(&self, move_to: &str) -> bool {
        let folder = self.from.folder();
        folder.join(move_to).join("file").to_string() == folder.join("file").to_string()
    }

    fn effect_in(&self, registry: &Registry) -> Result<Effect> {
        let (kinds, readers, declared, has_own_ways): (Vec<_>, Vec<_>, _, _) = if self.is_job {
            let job = registry.job(&self.kind)?;
            (job.step_kinds().collect(), job.upload_kinds().collect(), &job.params, job.goes_on_after_failures())
        } else {
            let config = registry.kind(&self.kind)?;
            let takes_file = registry.implementation(&config.processor)?.kind.input == InputMode::File;
            (vec![&*self.kind], takes_file.then_some(&*self.kind).into_iter().collect(), &config.params, false)
        };
        if readers.is_empty() {
            return Err(crate::ServiceError::setup(message!(feed_needs_file_kind, kind = self.kind)));
        }
        // A day is filled in for each file.
        let declared: Vec<_> = declared.iter().filter(|param| days_ago(param).is_none()).cloned().collect();
        params::resolve(&declared, true, &self.params)?;
        let configs = |names: Vec<&str>| names.into_iter().map(|name| registry.kind(name)).collect::<Result<Vec<_>>>();
        let (kinds, readers) = (configs(kinds)?, configs(readers)?);
        let traits = |kind: &KindConfig| registry.implementation(&kind.processor).ok().map(|code| code.traits());
        let mode = |kind: &KindConfig| traits(kind)?.undone_by.as_ref().map(|_| kind.mode());
        let only_adds = |kind: &&KindConfig| {
            traits(kind).is_some_and(|it| it.is_read_only)
                || mode(kind).is_some_and(|mode| mode.inserts() && !mode.updates() && !mode.replaces())
        };
        let accepts_repeats =
            |kind: &&KindConfig| kind.template["accept"].as_array().is_some_and(|it| it.contains(&"same_file".into()));
        let has_limit = |kind: &&KindConfig| kind.options.max_errors.is_some_and(|it| it != ErrorLimit::Count(0));
        Ok(Effect {
            only_adds: kinds.iter().all(only_adds),
            is_repeatable: readers.iter().all(|kind| mode(kind).is_some_and(|it| it.finds_rows() || it.replaces())),
            accepts_repeats: readers.iter().all(accepts_repeats),
            tolerates_failures: has_own_ways || kinds.iter().any(has_limit),
        })
    }

    /// Whether the newest task of a file says that it has loaded.
    pub(super) fn counts_as_loaded(&self, task: &Task) -> bool {
        task.status == Status::Succeeded || (task.status == Status::PartialFailed && self.effect.tolerates_failures)
    }

    /// Whether each delivery has this name. One with a date or a number in it is that of one delivery.
    pub(super) fn reuses(&self, name: &str) -> bool {
        !self.from.is_pattern() || !name.contains(|c: char| c.is_ascii_digit())
    }

    pub(super) fn file(&self, name: &str) -> Location {
        if self.from.is_pattern() { self.from.folder().join(name) } else { self.from.clone() }
    }
}

//! What is to become of a file, given the files before it.

use waybill_ledger::{FeedFile, FileHold, FileOutcome, Precedents};

use super::Feed;

#[derive(Debug)]
pub(super) enum Judgement<'a> {
    /// It is this file, which has only been touched.
    Known(&'a FeedFile),
    Repeated,
    Renamed,
    Held(FileHold),
    New,
    /// Its rows may be among those that this earlier version has written.
    NewVersion(&'a FeedFile),
}

impl Feed {
    /// `has_grown` says that the file begins with all bytes of its loaded version.
    pub(super) fn judge<'a>(&self, file: &FeedFile, before: &'a Precedents, has_grown: bool) -> Judgement<'a> {
        let effect = self.effect;
        if let Some(namesake) = before.namesake.as_ref().filter(|it| it.sha256 == file.sha256) {
            let is_sent_again = self.reuses(&file.name) && namesake.stamp != file.stamp && !self.from.is_web();
            match namesake.outcome {
                FileOutcome::Skipped => return Judgement::Known(namesake),
                _ if !is_sent_again => return Judgement::Known(namesake),
                _ if effect.is_repeatable || !effect.accepts_repeats => return Judgement::Repeated,
                _ => return Judgement::New,
            }
        }
        if let Some(twin) = &before.twin {
            let has_taken_its_place = !before.is_twin_in_folder && twin.came_at < file.came_at;
            // In a bucket a rename is a copy, and looks like a delivery.
            let may_be_renamed = has_taken_its_place && self.from.is_bucket() && self.move_to.is_none();
            if has_taken_its_place && twin.name != file.name && twin.stamp == file.stamp {
                return Judgement::Renamed;
            } else if !effect.is_repeatable && !effect.accepts_repeats {
                return Judgement::Repeated;
            } else if may_be_renamed && (before.is_twin_outdated || !effect.is_repeatable) {
                return Judgement::Held(FileHold::OldBytes);
            }
        }
        match &before.version {
            _ if before.is_behind && !effect.only_adds => Judgement::Held(FileHold::OutOfOrder),
            Some(version) if !effect.is_repeatable && (has_grown || !self.reuses(&file.name)) => {
                Judgement::NewVersion(version)
            }
            _ => Judgement::New,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use chrono::DateTime;

    use super::*;
    use crate::feed::definition::Effect;
    use crate::location::Location;

    const INSERT: Effect =
        Effect { only_adds: true, is_repeatable: false, accepts_repeats: false, tolerates_failures: false };
    const SYNC: Effect = Effect { only_adds: false, is_repeatable: true, ..INSERT };

    fn file(name: &str, bytes: &str, day: i64) -> FeedFile {
        FeedFile {
            id: day,
            name: name.into(),
            stamp: Some(day.to_string()),
            sha256: Some(bytes.into()),
            size: None,
            outcome: FileOutcome::Loaded,
            hold: None,
            task_id: None,
            came_at: DateTime::UNIX_EPOCH + chrono::TimeDelta::days(day),
        }
    }

    fn judged(from: &str, effect: Effect, file: &FeedFile, before: &Precedents, has_grown: bool) -> String {
        let feed = Feed { effect, ..Feed::new("f", Location::of(Path::new(from), Path::new("")).unwrap(), "k") };
        format!("{:?}", feed.judge(file, before, has_grown)).split("(FeedFile").next().unwrap().into()
    }

    #[test]
    fn old_bytes_under_a_new_name_load_only_where_they_bring_the_table_up_to_date() {
        let before = Precedents { twin: Some(file("a1", "x", 1)), is_twin_outdated: true, ..Precedents::default() };
        let (sent, renamed) = (file("a3", "x", 3), FeedFile { stamp: Some("1".into()), ..file("a3", "x", 3) });
        assert_eq!(judged("in/a*", SYNC, &sent, &before, false), "New");
        assert_eq!(judged("in/a*", SYNC, &renamed, &before, false), "Renamed");
        assert_eq!(judged("s3://in/a*", SYNC, &sent, &before, false), "Held(OldBytes)");
        assert_eq!(judged("in/a*", INSERT, &sent, &before, false), "Repeated");
        assert_eq!(judged("in/a*", Effect { accepts_repeats: true, ..INSERT }, &sent, &before, false), "New");
    }

    #[test]
    fn other_bytes_under_a_loaded_name_are_a_new_version_unless_each_delivery_has_that_name() {
        let after = |name| {
            let earlier = Some(file(name, "x", 1));
            Precedents { namesake: earlier.clone(), version: earlier, ..Precedents::default() }
        };
        assert_eq!(judged("in/a*", INSERT, &file("a1", "y", 2), &after("a1"), false), "NewVersion");
        assert_eq!(judged("in/a*", INSERT, &file("a1", "x", 2), &after("a1"), false), "Known");
        assert_eq!(judged("in/a1", INSERT, &file("a1", "y", 2), &after("a1"), false), "New");
        assert_eq!(judged("in/a*", INSERT, &file("a", "y", 2), &after("a"), true), "NewVersion");
        assert_eq!(judged("in/a*", INSERT, &file("a", "x", 2), &after("a"), false), "Repeated");
        let behind = Precedents { is_behind: true, ..after("a1") };
        assert_eq!(judged("in/a*", SYNC, &file("a1", "y", 2), &behind, false), "Held(OutOfOrder)");
    }
}

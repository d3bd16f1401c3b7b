//! Gives a schedule the meaning that cron gives it.
//!
//! Temporal's differs twice. It wants both the day of the month and the day of the week to match, where cron takes
//! either. And it reads the clock literally, so a time that summer time skips is lost, and one that it repeats comes twice.

use chrono::Utc;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use waybill_messages::Message;

use crate::job::Schedule;

/// Each start of a worker looks this far ahead for skipped times.
const HORIZON: SignedDuration = SignedDuration::from_hours(10 * 366 * 24);
/// The end of a firing's workflow id, which Temporal appends.
const STAMP_BYTES: usize = "2027-10-31T01:00:00Z".len();
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["su", "mo", "tu", "we", "th", "fr", "sa"];

/// An expression in Temporal's longest form.
#[derive(Clone, Copy)]
struct Cron<'a> {
    second: &'a str,
    minute: &'a str,
    hour: &'a str,
    day: &'a str,
    month: &'a str,
    weekday: &'a str,
    year: &'a str,
}

impl Schedule {
    /// Refuses six fields, of which some programs take the first for seconds and others the last for a year.
    pub(crate) fn check(&self) -> Result<(), Message> {
        let fields = self.cron.split('#').next().unwrap_or_default().split_whitespace();
        match fields.filter(|field| !field.contains('=')).collect::<Vec<_>>()[..] {
            [_, minute, hour, day, month, weekday] => {
                Err(message!(schedule_six_fields, minute, hour, day, month, weekday))
            }
            _ => Ok(()),
        }
    }

    /// For a schedule that Temporal never sees: each part of each field must name some value.
    pub(crate) fn check_deadlines(&self) -> Result<(), Message> {
        TimeZone::get(&self.time_zone).map_err(|_| message!(job_unknown_zone, time_zone = quoted(&self.time_zone)))?;
        let is_readable = |cron: Cron<'_>| {
            let ranges = [(0..=59, &[][..]), (0..=23, &[]), (1..=31, &[]), (1..=12, &MONTHS), (0..=7, &WEEKDAYS)];
            let fields = [cron.minute, cron.hour, cron.day, cron.month, cron.weekday].into_iter().zip(ranges);
            let names_one = |(field, (range, names)): (&str, (std::ops::RangeInclusive<i32>, &[&str]))| {
                field.split(',').all(|part| range.clone().any(|value| has(part, value, *range.start(), names)))
            };
            (cron.second, cron.year) == ("0", "*") && { fields }.all(names_one)
        };
        Cron::parse(self)
            .filter(|cron| is_readable(*cron))
            .map(drop)
            .ok_or_else(|| message!(feed_expect, cron = quoted(&self.cron)))
    }

    /// Its last time that is later than `after`, and no later than `until`. It looks back a year at most.
    pub(crate) fn last_between(
        &self,
        after: chrono::DateTime<Utc>,
        until: chrono::DateTime<Utc>,
    ) -> Option<chrono::DateTime<Utc>> {
        let (crons, zone) = (Cron::parse(self)?.alternatives(), TimeZone::get(&self.time_zone).ok()?);
        let [after, until] = [after, until].map(|time| Timestamp::from_second(time.timestamp()).unwrap_or_default());
        // The clocks may have changed in between.
        let slack = SignedDuration::from_hours(3);
        let (first, last) =
            (zone.to_datetime(after - slack), zone.to_datetime(until + slack).with().second(0).build().ok()?);
        let minutes = last.series(-1.minute()).take_while(|time| *time >= first).take(366 * 24 * 60);
        let times = minutes.filter(|time| crons.iter().any(|cron| cron.matches(*time)));
        let time = times.filter_map(|time| zone.to_timestamp(time).ok()).find(|time| *time <= until)?;
        chrono::DateTime::from_timestamp(time.as_second(), 0).filter(|_| time > after)
    }

    /// The expressions for Temporal, which fires when any of them matches. What cannot be read here is left to it.
    pub(crate) fn expressions(&self) -> Vec<String> {
        let Some(cron) = Cron::parse(self) else { return vec![self.cron.clone()] };
        let crons = cron.alternatives();
        let mut expressions: Vec<_> = crons.iter().map(Cron::text).collect();
        let Some(zone) = self.clock() else { return expressions };
        let now = Timestamp::now();
        for change in zone.following(now).take_while(|change| now.duration_until(change.timestamp()) < HORIZON) {
            let before = zone.to_offset(change.timestamp() - SignedDuration::from_secs(1));
            let (from, to) = (before.to_datetime(change.timestamp()), zone.to_datetime(change.timestamp()));
            let mut skipped = from.series(1.minute()).take_while(|time| *time < to);
            if let Some(lost) = skipped.find(|time| crons.iter().any(|cron| cron.matches(*time))) {
                let instead = lost + from.duration_until(to);
                expressions.push(format!("{} {}", cron.second, instead.strftime("%-M %-H %-d %-m * %Y")));
            }
        }
        expressions
    }

    /// The instance key of a firing: its workflow's id, or that of the first firing at the same time on the clock.
    pub(crate) fn instance_key(&self, workflow_id: &str) -> String {
        let of_first = || {
            let (schedule, stamp) = workflow_id.split_at_checked(workflow_id.len().checked_sub(STAMP_BYTES)?)?;
            let zone = self.clock()?;
            let first = zone.to_ambiguous_timestamp(zone.to_datetime(stamp.parse().ok()?)).earlier().ok()?;
            Some(format!("{schedule}{first}"))
        };
        of_first().unwrap_or_else(|| workflow_id.to_owned())
    }

    /// The zone, if the schedule names its hours. One that runs through all hours goes by the time that passes.
    fn clock(&self) -> Option<TimeZone> {
        Cron::parse(self).filter(|cron| !cron.hour.starts_with('*')).and_then(|_| TimeZone::get(&self.time_zone).ok())
    }
}

/// The time for which a firing was scheduled, however late it runs.
pub(crate) fn fired_at(workflow_id: &str) -> Option<Timestamp> {
    workflow_id.get(workflow_id.len().checked_sub(STAMP_BYTES)?..)?.parse().ok()
}

impl<'a> Cron<'a> {
    fn parse(schedule: &'a Schedule) -> Option<Self> {
        let own_zone = format!("TZ={} ", schedule.time_zone);
        let text = schedule.cron.split('#').next()?.trim();
        let text = match text.trim_start_matches("CRON_").strip_prefix(&own_zone).unwrap_or(text).trim() {
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@monthly" => "0 0 1 * *",
            "@weekly" => "0 0 * * 0",
            "@daily" | "@midnight" => "0 0 * * *",
            text if text.contains('=') => return None,
            text => text,
        };
        let (second, minute, hour, day, month, weekday, year) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [minute, hour, day, month, weekday] => ("0", minute, hour, day, month, weekday, "*"),
            [second, minute, hour, day, month, weekday, year] => (second, minute, hour, day, month, weekday, year),
            _ => return None,
        };
        Some(Self { second, minute, hour, day, month, weekday, year })
    }

    /// A day counts if either of its two fields has it.
    fn alternatives(self) -> Vec<Self> {
        let is_either_day = !self.day.starts_with('*') && !self.weekday.starts_with('*');
        if is_either_day { vec![Cron { day: "*", ..self }, Cron { weekday: "*", ..self }] } else { vec![self] }
    }

    fn text(&self) -> String {
        [self.second, self.minute, self.hour, self.day, self.month, self.weekday, self.year].join(" ")
    }

    fn matches(&self, time: DateTime) -> bool {
        let weekday = time.weekday().to_sunday_zero_offset();
        has(self.minute, time.minute(), 0, &[])
            && has(self.hour, time.hour(), 0, &[])
            && has(self.day, time.day(), 1, &[])
            && has(self.month, time.month(), 1, &MONTHS)
            && (has(self.weekday, weekday, 0, &WEEKDAYS) || (weekday == 0 && has(self.weekday, 7, 0, &WEEKDAYS)))
            && has(self.year, time.year(), 2000, &[])
    }
}

/// Whether a field such as `1-5/2,8` has the value. Its values, and their `names`, start at `least`.
fn has(field: &str, value: impl Into<i32>, least: i32, names: &[&str]) -> bool {
    let value = value.into();
    let number = |word: &str| {
        let named = (least..).zip(names).find(|(_, name)| word.to_lowercase().starts_with(**name));
        named.map(|(number, _)| number).or_else(|| word.parse().ok())
    };
    let part_has = |part: &str| {
        let (range, step) = part.split_once('/').map_or((part, None), |(range, step)| (range, Some(step)));
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (number(first)?, number(last)?),
            None if range == "*" => (least, i32::MAX),
            None => (number(range)?, if step.is_some() { i32::MAX } else { number(range)? }),
        };
        let step: i32 = step.map_or(Some(1), |step| step.parse().ok())?;
        Some((first..=last).contains(&value) && (value - first).checked_rem(step)? == 0)
    };
    field.split(',').any(|part| part_has(part) == Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schedule(cron: &str, time_zone: &str) -> Schedule {
        Schedule { cron: cron.into(), time_zone: time_zone.into(), owner: waybill_api::Owner::new("schedule") }
    }

    #[test]
    fn either_kind_of_day_fires() {
        assert_eq!(schedule("0 6 1 * MON", "UTC").expressions(), ["0 0 6 * * MON *", "0 0 6 1 * * *"]);
        assert_eq!(schedule("@weekly", "UTC").expressions(), ["0 0 0 * * 0 *"]);
    }

    #[test]
    fn a_time_that_the_clocks_skip_fires_an_hour_later_and_one_that_they_repeat_once() {
        let nightly = schedule("30 2 * * *", "Europe/Berlin");
        let extra = &nightly.expressions()[1..];
        assert!(extra.len() >= 10 && extra.iter().all(|it| it.starts_with("0 30 3 ")), "{extra:?}");
        assert_eq!(nightly.instance_key("job-2027-10-31T01:30:00Z"), "job-2027-10-31T00:30:00Z");
        let hourly = schedule("30 * * * *", "Europe/Berlin");
        assert_eq!(hourly.instance_key("job-2027-10-31T01:30:00Z"), "job-2027-10-31T01:30:00Z");
    }

    #[test]
    fn a_deadline_passes_once_though_the_clocks_change() {
        let last = |cron, after: &str, until: &str| {
            let time = |text| format!("2027-{text}:00Z").parse().unwrap();
            schedule(cron, "Europe/Berlin")
                .last_between(time(after), time(until))
                .map(|it| it.format("%d %R").to_string())
        };
        assert_eq!(last("0 6 * * MON-FRI", "01-01T04:59", "01-03T12:00").unwrap(), "01 05:00");
        assert_eq!(last("0 6 * * MON-FRI", "01-01T05:00", "01-04T04:59"), None);
        assert_eq!(last("30 2 * * *", "03-28T01:25", "03-28T01:35").unwrap(), "28 01:30");
        assert_eq!(last("30 2 * * *", "10-31T00:25", "10-31T01:10").unwrap(), "31 00:30");
        assert_eq!(last("30 2 * * *", "10-31T01:10", "10-31T01:35"), None);
        let is_sound = |cron| schedule(cron, "UTC").check_deadlines().is_ok();
        assert_eq!(
            ["@daily", "0 6 * * MON-FRI", "0 24 * * *", "0 6 * * FRI-MON", "daily"].map(is_sound),
            [true, true, false, false, false]
        );
    }

    #[test]
    fn a_field_has_lists_ranges_steps_and_names() {
        let values = |field| (1..=12).filter(|month| has(field, *month, 1, &MONTHS)).collect::<Vec<_>>();
        assert_eq!(values("1-5/2,8"), [1, 3, 5, 8]);
        assert_eq!(values("*/5"), [1, 6, 11]);
        assert_eq!(values("October-dec"), [10, 11, 12]);
        assert!(values("*/0").is_empty());
    }
}

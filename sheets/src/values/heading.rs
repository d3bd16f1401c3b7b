//! What a header says of the cells below it, as in `Created (UTC)` or `Price (EUR)`.

use jiff::tz::{Offset, TimeZone};

use super::duration::Unit;
use super::{DateOrder, moment_text, words, zone};
use crate::infer::snake_case;

/// Each may mean a zone with or without summer time, or several zones.
const ABBREVIATIONS: &str = "EST EDT ET CST CDT CT MST MDT MT PST PDT PT CET CEST MEZ MESZ EET WET BST IST JST KST AEST AEDT AEST NZST \
    SGT HKT MSK";

#[derive(Clone, Debug, Default)]
pub(super) struct Heading {
    pub zone: Option<TimeZone>,
    /// Whether it has a zone's abbreviation, which does not say enough.
    pub hints_at_zone: bool,
    pub date_order: Option<DateOrder>,
    pub currency: Option<String>,
    pub duration: Option<Unit>,
}

/// Whether local times under this header would be read in a zone of its own.
pub fn names_zone(header: &str) -> bool {
    let heading = Heading::of(header);
    heading.zone.is_some() || heading.hints_at_zone
}

/// Whether this text in a header's brackets only says how its cells are written.
pub fn describes_cells(text: &str) -> bool {
    names_zone(&format!("({text})")) || date_order(text).is_some() || Unit::named(text).is_some()
}

impl Heading {
    pub fn of(header: &str) -> Self {
        let bracketed = header.rsplit_once(['(', '[', '（']).and_then(|(_, rest)| rest.split([')', ']', '）']).next());
        let bracketed = bracketed.map(|text| text.trim().trim_start_matches("in "));
        let name = snake_case(header);
        let words: Vec<&str> = name.split('_').collect();
        let parts = || header.split([' ', '(', ')', '[', ']', ',']);
        let is_spelt_out = |part: &&str| part.len() > 3 && part.starts_with(['U', 'G']);
        let east =
            parts().filter(is_spelt_out).find_map(moment_text::offset).and_then(|east| Offset::from_seconds(east).ok());
        // `gmt_create` is a convention for local times.
        let is_utc =
            words.contains(&"utc") || words.iter().skip(usize::from(words.len() > 1)).any(|word| *word == "gmt");
        let has_sign =
            header.rsplit_once(['C', 'T']).is_some_and(|(_, rest)| rest.trim_start().starts_with(['+', '-']));
        let named = || parts().filter(|part| part.contains('/')).find_map(zone::zone_named);
        Self {
            zone: east.map(TimeZone::fixed).or_else(named).or((is_utc && !has_sign).then_some(TimeZone::UTC)),
            hints_at_zone: is_utc || parts().any(|part| ABBREVIATIONS.split(' ').any(|known| known == part)),
            date_order: date_order(header),
            currency: bracketed
                .filter(|text| words::is_currency(text) && text.len() != 1 || *text == "$")
                .map(str::to_owned),
            duration: bracketed.or(words.last().copied().filter(|word| word.len() > 1)).and_then(Unit::named),
        }
    }
}

fn date_order(header: &str) -> Option<DateOrder> {
    let plain = header.to_lowercase().replace(['.', '-'], "/");
    let has = |patterns: &[&str]| patterns.iter().any(|pattern| plain.contains(pattern));
    has(&["dd/mm/y", "tt/mm/j", "jj/mm/a", "dd/mm/a"])
        .then_some(DateOrder::Dmy)
        .or(has(&["mm/dd/y"]).then_some(DateOrder::Mdy))
}

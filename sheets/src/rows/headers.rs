//! Which header of a file stands for which column.

use std::collections::{BTreeSet, HashMap, HashSet};

use unicode_normalization::char::is_combining_mark;
use waybill_messages::{Diagnostic, Message};
use xxhash_rust::xxh3::xxh3_128;

use super::mismatch::{self, Mismatch};
use super::{ColumnSpec, Filler, Presence, Schema};
use crate::ReadOptions;
use crate::problem::shorten;
use crate::read::{Input, ReadError, Sheet, letters, normalize, position};
use crate::write::is_own_header;

/// The names under which the columns are known.
pub struct Matcher<'s> {
    schema: &'s Schema,
    /// The owner's own choices. `None` passes a header over.
    chosen: HashMap<String, Option<usize>>,
    ignored: HashSet<String>,
    aliases: HashMap<String, usize>,
    /// From names, then from comments. `None` where several columns share one.
    names: [HashMap<String, Option<usize>>; 2],
    /// Every name, alias and comment of the columns that are read, for the looser steps.
    loose_names: Vec<(usize, Name)>,
}

/// What a file's headers mean.
pub(super) struct Mapping {
    /// For each column, the place of its header.
    pub places: Vec<Option<usize>>,
    /// The places of further headers that stand for a column, each with that column.
    pub rivals: Vec<(usize, usize)>,
    /// The places of the headers that name no column.
    pub unknown: Vec<usize>,
    /// The places of the headers that name a sensitive column, wherever they are mapped to.
    pub secrets: Vec<usize>,
    pub warnings: Vec<Diagnostic>,
    /// Why the file cannot be read this way.
    pub refusal: Option<ReadError>,
}

/// A digest that files share if one mapping fits them all.
pub fn header_set(headers: &[String]) -> String {
    let mut headers: Vec<&str> = headers.iter().map(String::as_str).filter(|header| !is_own_header(header)).collect();
    // A header that is missing or repeated is mapped by its place.
    if !headers.contains(&"") && headers.iter().collect::<HashSet<_>>().len() == headers.len() {
        headers.sort_unstable();
    }
    format!("{:032x}", xxh3_128(headers.join("\0").as_bytes()))
}

impl<'s> Matcher<'s> {
    /// Refuses names that cannot work, whatever a file holds.
    pub fn new(schema: &'s Schema, options: &ReadOptions) -> Result<Self, Message> {
        let (mut aliases, mut names) = (HashMap::new(), [HashMap::new(), HashMap::new()]);
        for (place, column) in known(schema) {
            for header in &column.aliases {
                let first = *aliases.entry(normalize(header)).or_insert(place);
                if first != place {
                    let (one, other) = (&schema.columns[first].name, &column.name);
                    return Err(message!(header_given_twice, header = quoted(&header), one, other));
                }
            }
            for (names, name) in names.iter_mut().zip([Some(&column.name), column.comment.as_ref()]) {
                if let Some(name) = name {
                    names.entry(normalize(name)).and_modify(|shared| *shared = None).or_insert(Some(place));
                }
            }
        }
        let mut chosen = HashMap::new();
        for (header, column) in &options.headers {
            let column = (!column.is_empty()).then(|| chosen_column(schema, column)).transpose()?;
            chosen.insert(header.trim().to_owned(), column);
        }
        let ignored = options.ignore.iter().map(|header| normalize(header)).collect();
        let read = known(schema).filter(|(_, column)| column.presence.is_read());
        let loose_names =
            read.flat_map(|(place, column)| column.names().filter_map(move |name| Some((place, Name::new(name)?))));
        Ok(Self { schema, chosen, ignored, aliases, names, loose_names: loose_names.collect() })
    }

    /// Finds the table in the file, and what its headers mean.
    pub(super) fn open(input: &mut Input, schema: &'s Schema) -> Result<(Sheet, Mapping), ReadError> {
        let matcher = Self::new(schema, &input.options)
            .map_err(|cause| ReadError::option("headers", cause, message!(change_header_advice)))?;
        let sheet = input.open(&|header| matcher.is_column(header))?;
        let mut mapping = matcher.map(sheet.headers());
        if schema.columns.iter().any(|column| column.sensitive) {
            let unmapped = Self { chosen: HashMap::new(), ignored: HashSet::new(), ..matcher }.map(sheet.headers());
            let places = unmapped.places.into_iter().zip(&schema.columns).filter(|(_, column)| column.sensitive);
            mapping.secrets = places.filter_map(|(place, _)| place).collect();
        }
        let is_there = |mapped: &&String| {
            let is_letter = position(mapped).is_some_and(|place| place < sheet.headers().len());
            is_letter || sheet.headers().is_empty() || sheet.headers().iter().any(|header| header == mapped.trim())
        };
        if let Some(mapped) = input.mapped.iter().find(|mapped| !is_there(mapped)) {
            mapping.refusal = Some(mismatch::refusal(schema, sheet.headers(), &[Mismatch::Unmatched(mapped)]));
        }
        Ok((sheet, mapping))
    }

    /// Whether the header may turn out to stand for a column.
    pub(super) fn is_column(&self, header: &str) -> bool {
        let is_alike = || {
            let header = Header::new(header);
            self.loose_names.iter().any(|(_, name)| STEPS.iter().any(|step| step(&header, name)))
        };
        self.column(header).is_some() || (!self.is_passed_over(header) && is_alike())
    }

    pub(crate) fn column(&self, header: &str) -> Option<usize> {
        let name = normalize(header);
        if let Some(chosen) = self.chosen.get(header) {
            return *chosen;
        } else if self.ignored.contains(&name) {
            return None;
        }
        let (alias, exact) = (self.aliases.get(&name).copied(), named(self.schema, header.trim_end_matches(" *")));
        alias.or(exact).or_else(|| self.names.iter().find_map(|names| *names.get(&name)?))
    }

    pub(super) fn map(&self, headers: &[String]) -> Mapping {
        let columns = &self.schema.columns;
        let mut places: Vec<Option<usize>> = vec![None; columns.len()];
        let (mut mismatches, mut warnings, mut unknown, mut rivals) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (place, header) in headers.iter().enumerate().filter(|(_, header)| !header.is_empty()) {
            let letters = letters(place);
            let by_letter = self.chosen.get(&letters).filter(|_| !headers.contains(&letters));
            match by_letter.copied().unwrap_or_else(|| self.column(header)) {
                None if by_letter.is_some() || self.is_passed_over(header) => {}
                None => unknown.push(place),
                Some(column) if columns[column].presence == Presence::Rest => unknown.push(place),
                Some(column)
                    if let Presence::FilledBy(filler) = columns[column].presence
                        && filler != Filler::Scope =>
                {
                    let shown = shorten(header);
                    let filler = filler.message();
                    let message = message!(column_not_read, shown, filler);
                    warnings.push(Diagnostic::new("column_not_read", message));
                }
                Some(column) => {
                    if let Some(first) = places[column].replace(place) {
                        rivals.push((first, column));
                        mismatches.push(Mismatch::Shared(&headers[first], header, place, &columns[column]));
                    }
                }
            }
        }
        warnings.extend(self.match_loosely(headers, &mut unknown, &mut places));
        for (column, spec) in columns.iter().enumerate() {
            if let Presence::SameAs(other) = spec.presence {
                places[column] = places[other];
            }
        }
        let filled =
            columns.iter().zip(&places).filter(|(column, place)| place.is_some() && column.presence.is_read()).count();
        let filled = filled + usize::from(self.schema.rest().is_some() && !unknown.is_empty());
        let unfilled =
            columns.iter().zip(&places).filter(|(column, place)| place.is_none() && column.presence.is_read());
        let unfilled: Vec<&ColumnSpec> = unfilled.map(|(column, _)| column).collect();
        let lacking = |column: &&ColumnSpec| column.presence.is_needed() || column.presence == Presence::RequiredIfNew;
        let missing: Vec<&ColumnSpec> = unfilled.iter().copied().filter(lacking).collect();
        // A file of keys alone could update nothing.
        if missing.iter().any(|column| column.presence.is_needed()) || (!missing.is_empty() && filled < 2) {
            mismatches.push(Mismatch::Missing(missing));
        } else if !missing.is_empty() {
            warnings.push(mismatch::updates_only(&missing));
        }
        mismatches.extend(unknown.iter().filter_map(|place| misspelling(&headers[*place], &unfilled)));
        if mismatches.is_empty() && filled == 0 {
            mismatches.push(Mismatch::Nothing);
        }
        // A file with nothing in it has no rows to lack anything.
        let is_refused = !mismatches.is_empty() && !headers.is_empty();
        let refusal = is_refused.then(|| mismatch::refusal(self.schema, headers, &mismatches));
        Mapping { places, rivals, unknown, secrets: Vec::new(), warnings, refusal }
    }

    /// Gives unfilled columns to unknown headers, where a step finds just one for the other.
    fn match_loosely(
        &self,
        headers: &[String],
        unknown: &mut Vec<usize>,
        places: &mut [Option<usize>],
    ) -> Vec<Diagnostic> {
        let mut open: Vec<(usize, Header)> =
            unknown.iter().map(|place| (*place, Header::new(&headers[*place]))).collect();
        let mut warnings = Vec::new();
        for step in STEPS {
            let names = self.loose_names.iter().filter(|(column, _)| places[*column].is_none());
            let alike = |(column, name): &'_ (usize, Name)| {
                open.iter()
                    .filter(|(_, header)| step(header, name))
                    .map(|(place, _)| (*place, *column))
                    .collect::<Vec<_>>()
            };
            let pairs: BTreeSet<(usize, usize)> = names.flat_map(alike).collect();
            for &(place, column) in &pairs {
                if pairs.iter().filter(|other| other.0 == place || other.1 == column).count() == 1 {
                    places[column] = Some(place);
                    let (header, name) = (shorten(&headers[place]), &self.schema.columns[column].name);
                    let message = message!(loose_header, header, name);
                    warnings.push(Diagnostic::new("loose_header", message));
                }
            }
            open.retain(|(place, _)| !places.contains(&Some(*place)));
        }
        *unknown = open.into_iter().map(|(place, _)| place).collect();
        warnings
    }

    fn is_passed_over(&self, header: &str) -> bool {
        is_own_header(header) || self.chosen.contains_key(header) || self.ignored.contains(&normalize(header))
    }
}

fn known(schema: &Schema) -> impl Iterator<Item = (usize, &ColumnSpec)> {
    schema
        .columns
        .iter()
        .enumerate()
        .filter(|(_, column)| !matches!(column.presence, Presence::Barred | Presence::SameAs(_)))
}

fn named(schema: &Schema, name: &str) -> Option<usize> {
    known(schema).find(|(_, column)| column.name == name).map(|(place, _)| place)
}

/// The column that the owner has chosen for a header. The refusal names none that is barred.
fn chosen_column(schema: &Schema, name: &str) -> Result<usize, Message> {
    named(schema, name).or_else(|| named(schema, &name.to_lowercase())).ok_or_else(|| {
        let known = known(schema).map(|(_, column)| column.name.as_str()).collect::<Vec<_>>().join(", ");
        message!(mapped_to_no_column, name = quoted(name), subject = schema.name, known)
    })
}

fn misspelling<'a>(header: &'a str, unfilled: &[&'a ColumnSpec]) -> Option<Mismatch<'a>> {
    let found = normalize(header);
    let columns = unfilled.iter().filter(|column| column.presence != Presence::Numbered);
    let names = columns.flat_map(|column| column.names());
    let (_, name) = names.filter_map(|name| Some((slips(&found, &normalize(name))?, name))).min()?;
    Some(Mismatch::Misspelt(header, name))
}

/// How many slips of the hand part a header from a name, if so few that it is probably meant as that name.
fn slips(header: &str, name: &str) -> Option<usize> {
    let (header_length, length) = (header.chars().count(), name.chars().count());
    let tolerated = (length.max(header_length) / 4).min(2);
    let number = |name: &str| name.chars().filter(char::is_ascii_digit).collect::<String>();
    // `phone2` is no misspelling of `phone3`.
    let numbered_apart = !number(header).is_empty() && !number(name).is_empty() && number(header) != number(name);
    if numbered_apart || length.abs_diff(header_length) > tolerated {
        return None;
    }
    Some(strsim::osa_distance(header, name)).filter(|slips| *slips <= tolerated)
}

/// PostgreSQL cuts a name at 63 bytes, or up to three before where a character would be split.
const CUT_NAME_BYTES: std::ops::RangeInclusive<usize> = 60..=63;

/// As [`bare`] spells them. Currency signs and `%` are punctuation.
const UNITS: &str = "mg g kg t lb lbs oz mm cm m km in ft mi m2 m3 cm2 cm3 km2 sqm sqft ha ml l gal ms s sec min h hr hrs \
    seconds minutes hours days weeks months years c f kwh kw w v kmh mph kb mb gb pcs pc qty units each percent pct \
    usd eur gbp jpy cny rmb inr chf cad aud nzd hkd sgd sek nok dkk pln czk huf brl mxn zar krw rub try aed euro euros dollars \
    元 円 件 个 台 箱 克 千克 公斤 吨 米 厘米 毫米 公里 平方米 升 毫升 天 小时 分钟 岁";

/// The steps, strictest first. Each says whether a header stands for a name.
const STEPS: [fn(&Header, &Name) -> bool; 3] = [
    |header, name| header.bare == name.bare,
    |header, name| header.without_unit.as_ref() == Some(&name.bare),
    |header, name| name.may_be_cut && header.is_long && header.bare.starts_with(&name.bare),
];

struct Header {
    bare: String,
    without_unit: Option<String>,
    is_long: bool,
}

struct Name {
    bare: String,
    may_be_cut: bool,
}

impl Header {
    pub fn new(text: &str) -> Self {
        let unit = text.trim_end_matches(['*', ' ']).strip_suffix([')', ']', '）', '】']);
        let unit = unit.and_then(|text| text.rsplit_once(['(', '[', '（', '【']));
        let is_unit = |unit: &str| {
            let plain = bare(unit.strip_prefix("in ").unwrap_or(unit));
            UNITS.split(' ').any(|known| known == plain) || crate::values::describes_cells(unit)
        };
        let without_unit = unit.filter(|(_, unit)| is_unit(unit)).map(|(name, _)| bare(name));
        Self { bare: bare(text), without_unit, is_long: text.len() > *CUT_NAME_BYTES.end() }
    }
}

impl Name {
    /// `None` if it is nothing but punctuation.
    pub fn new(text: &str) -> Option<Self> {
        let name = Self { bare: bare(text), may_be_cut: CUT_NAME_BYTES.contains(&text.len()) };
        (!name.bare.is_empty()).then_some(name)
    }
}

/// Without punctuation.
fn bare(text: &str) -> String {
    normalize(text).chars().filter(|c| c.is_alphanumeric() || is_combining_mark(*c)).collect()
}

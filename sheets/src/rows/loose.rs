//! The looser ways in which a header may stand for a column.

use unicode_normalization::char::is_combining_mark;

use crate::read::normalize;

/// PostgreSQL cuts a name at 63 bytes, or up to three before where a character would be split.
const CUT_NAME_BYTES: std::ops::RangeInclusive<usize> = 60..=63;

/// As [`bare`] spells them. Currency signs and `%` are punctuation.
const UNITS: &str = "mg g kg t lb lbs oz mm cm m km in ft mi m2 m3 cm2 cm3 km2 sqm sqft ha ml l gal ms s sec min h hr hrs \
    seconds minutes hours days weeks months years c f kwh kw w v kmh mph kb mb gb pcs pc qty units each percent pct \
    usd eur gbp jpy cny rmb inr chf cad aud nzd hkd sgd sek nok dkk pln czk huf brl mxn zar krw rub try aed euro euros dollars \
    元 円 件 个 台 箱 克 千克 公斤 吨 米 厘米 毫米 公里 平方米 升 毫升 天 小时 分钟 岁";

/// The steps, strictest first. Each says whether a header stands for a name.
pub(super) const STEPS: [fn(&Header, &Name) -> bool; 3] = [
    |header, name| header.bare == name.bare,
    |header, name| header.without_unit.as_ref() == Some(&name.bare),
    |header, name| name.may_be_cut && header.is_long && header.bare.starts_with(&name.bare),
];

pub(super) struct Header {
    bare: String,
    without_unit: Option<String>,
    is_long: bool,
}

pub(super) struct Name {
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

//! The words that dates and amounts are written with.

/// English, German, French and Spanish, from January on. No month's first three letters are another month's, but for
/// the French `jui`.
const MONTHS: [&[&str]; 12] = [
    &["january", "januar", "jänner", "janvier", "enero"],
    &["february", "februar", "février", "fevrier", "febrero"],
    &["march", "märz", "mrz", "mars", "marzo"],
    &["april", "avril", "abril"],
    &["may", "mai", "mayo"],
    &["june", "juni", "juin", "junio"],
    &["july", "juli", "juillet", "julio"],
    &["august", "août", "aout", "agosto"],
    &["september", "septembre", "septiembre"],
    &["october", "oktober", "octobre", "octubre"],
    &["november", "novembre", "noviembre"],
    &["december", "dezember", "décembre", "decembre", "diciembre"],
];

const WEEKDAYS: [&str; 3] = [
    "monday tuesday wednesday thursday friday saturday sunday",
    "montag dienstag mittwoch donnerstag freitag samstag sonntag",
    "lundi mardi mercredi jeudi vendredi samedi dimanche",
];

/// Japan's eras, each with the year before its first.
pub(super) const ERAS: [(&str, u32); 3] = [("令和", 2018), ("平成", 1988), ("昭和", 1925)];

/// Currencies that are spelt with letters. A code must stand in capitals, and a word may have any case.
const CURRENCY_CODES: &str = "USD EUR GBP JPY CNY RMB INR CHF CAD AUD NZD HKD SGD TWD KRW SEK NOK DKK ISK PLN CZK HUF RON BGN \
    RSD UAH RUB TRY ILS AED SAR EGP ZAR NGN KES BRL MXN ARS CLP COP PEN THB VND IDR MYR PHP PKR R RM TL Ft Rp";
const CURRENCY_WORDS: &str = "us$ hk$ r$ c$ a$ ca$ au$ nz$ nt$ s$ mx$ rs euro euros dollar dollars zł zl kč kr fr sfr lei лв руб р грн \
    yuan yen 원";
const LONGEST_CURRENCY: usize = "dollars".len();
/// Spellings of one currency, the usual one first.
const SAME_CURRENCY: [&str; 10] = [
    "€ eur euro euros",
    "£ gbp",
    "$ usd us$ dollar dollars",
    "¥ jpy yen",
    "¥ cny rmb yuan",
    "₹ inr rs",
    "zł zl pln",
    "kč czk",
    "₽ руб р rub",
    "chf fr sfr",
];

/// Whether the text, with no point at its end, is a currency's sign, code or name.
pub(super) fn is_currency(text: &str) -> bool {
    let is_sign = text.parse().is_ok_and(|sign: char| matches!(sign, '$' | '£' | '¥' | '฿' | '\u{20a0}'..='\u{20c0}'));
    let is_word = |text: String| CURRENCY_WORDS.split(' ').any(|word| word == text);
    let may_be_letters = (1..=LONGEST_CURRENCY).contains(&text.len());
    is_sign || (may_be_letters && (CURRENCY_CODES.split(' ').any(|code| code == text) || is_word(text.to_lowercase())))
}

pub(super) fn is_same_currency(one: &str, other: &str) -> bool {
    let has = |spellings: &str, text: &str| spellings.split(' ').any(|spelling| spelling == text.to_lowercase());
    one == other
        || one.to_lowercase() == other.to_lowercase()
        || SAME_CURRENCY.iter().any(|it| has(it, one) && has(it, other))
}

/// The only month, from 1, whose name starts with these three or more letters.
pub(super) fn month(word: &str) -> Option<u32> {
    let mut months = (1..).zip(MONTHS).filter(|(_, names)| names.iter().any(|name| abbreviates(word, name)));
    months.next().filter(|_| months.next().is_none()).map(|(month, _)| month)
}

/// From 0 for Monday.
pub(super) fn weekday(word: &str) -> Option<u32> {
    let days = WEEKDAYS.iter().find_map(|names| names.split(' ').position(|name| abbreviates(word, name)));
    days.filter(|_| month(word).is_none()).map(|days| days as u32)
}

fn abbreviates(word: &str, name: &str) -> bool {
    let mut letters = name.chars();
    word.chars().flat_map(char::to_lowercase).all(|letter| letters.next() == Some(letter)) && word.chars().count() >= 3
}

/// The ASCII twin of a full-width character, a typographic minus or a wide or unbreakable space.
pub(super) fn narrow(c: char) -> char {
    match c {
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(c as u32 - 0xfee0).unwrap_or(c),
        '\u{2212}' | '\u{2013}' => '-',
        '\u{a0}' | '\u{2009}' | '\u{202f}' | '\u{3000}' => ' ',
        _ => c,
    }
}

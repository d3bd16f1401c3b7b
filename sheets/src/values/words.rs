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
    "lundi mercredi jeudi vendredi samedi dimanche mardi",
];

/// Japan's eras, each with the year before its first.
pub(super) const ERAS: [(&str, u32); 3] = [("令和", 2018), ("平成", 1988), ("昭和", 1925)];

/// Currencies that are spelt with letters. One that starts another comes after it.
pub(super) const CURRENCIES: &[&str] = &[
    "USD", "EUR", "GBP", "JPY", "CNY", "RMB", "INR", "CHF", "CAD", "AUD", "HKD", "SGD", "US$", "HK$", "R$", "Rs.", "Rs",
];

/// The only month, from 1, whose name starts with these three or more letters.
pub(super) fn month(word: &str) -> Option<u32> {
    let mut months = (1..).zip(MONTHS).filter(|(_, names)| names.iter().any(|name| abbreviates(word, name)));
    months.next().filter(|_| months.next().is_none()).map(|(month, _)| month)
}

pub(super) fn is_weekday(word: &str) -> bool {
    month(word).is_none() && WEEKDAYS.iter().flat_map(|names| names.split(' ')).any(|name| abbreviates(word, name))
}

fn abbreviates(word: &str, name: &str) -> bool {
    let mut letters = name.chars();
    word.chars().flat_map(char::to_lowercase).all(|letter| letters.next() == Some(letter)) && word.chars().count() >= 3
}

//! Keeps the manual's generated parts equal to the code. `UPDATE_MANUAL=1` writes them anew.

use serde_json::Value;
use waybill_messages::codes::{CODES, Code, Sort};
use waybill_sheets::ACCEPTABLE;

const UPDATE: &str = "UPDATE_MANUAL=1 cargo test --workspace --lib manual";

/// `make` gets the page as it is.
pub(crate) fn assert_page(name: &str, make: impl FnOnce(&str) -> String) {
    let path = format!("{}/../docs/reference/{name}", env!("CARGO_MANIFEST_DIR"));
    let page = make(&std::fs::read_to_string(&path).unwrap());
    if std::env::var_os("UPDATE_MANUAL").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(&path).unwrap() == page, "{path} is out of date; run {UPDATE}");
}

pub(crate) fn cell(text: impl ToString) -> String {
    text.to_string().replace('|', "\\|").replace('\n', " ")
}

/// Gives the table below each line `<!-- MARK: SUBJECT -->` the rows of its subject.
fn with_tables(page: &str, mark: &str, rows_of: impl Fn(&str) -> Vec<(String, String)>) -> String {
    let (mut lines, mut filled) = (page.split_inclusive('\n').peekable(), String::new());
    while let Some(line) = lines.next() {
        filled += line;
        if let Some(subject) = line.strip_prefix(&format!("<!-- {mark}: ")).and_then(|it| it.strip_suffix(" -->\n")) {
            let old: Vec<_> = std::iter::from_fn(|| lines.next_if(|line| line.starts_with('|'))).collect();
            filled += &old[..2].concat();
            filled.extend(rows_of(subject).iter().map(|(name, meaning)| format!("| `{name}` | {} |\n", cell(meaning))));
        }
    }
    filled
}

#[test]
fn the_manual_has_every_key_of_the_configuration() {
    let types = crate::config::types();
    let described = |(key, schema): (&String, &Value)| {
        let mut forms = schema["oneOf"].as_array().into_iter().flatten().chain([schema]);
        let meaning = forms.find_map(|form| form["description"].as_str());
        (key.clone(), meaning.unwrap_or_else(|| panic!("the key {key} has no comment")).to_owned())
    };
    let keys = |name: &str| types[name]["properties"].as_object().unwrap().iter().map(described).collect::<Vec<_>>();
    assert_page("configuration.md", |page| {
        with_tables(page, "keys", |names| names.split(' ').flat_map(keys).collect())
    });
}

#[test]
fn the_manual_has_every_code() {
    assert!(ACCEPTABLE.iter().all(|name| CODES.iter().any(|code| code.name == *name)));
    let table_of = |code: &Code| match code.sort {
        Sort::Row if ACCEPTABLE.contains(&code.name) => "DoubtfulRow".to_owned(),
        sort => format!("{sort:?}"),
    };
    let rows = |table: &str| {
        let codes = CODES.iter().filter(|code| table_of(code) == table);
        codes.map(|code| (code.name.to_owned(), code.meaning.to_owned())).collect()
    };
    assert_page("codes.md", |page| with_tables(page, "codes", rows));
}

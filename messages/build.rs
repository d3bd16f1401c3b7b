//! Declares a struct for each entry of the catalogues, with a field for each of its variables. `message!` builds that
//! struct, so a wrong id or argument does not compile.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=catalogues");
    let mut entries = BTreeMap::<String, BTreeSet<String>>::new();
    for file in fs::read_dir("catalogues")? {
        let (text, mut id) = (fs::read_to_string(file?.path())?, String::new());
        for line in text.lines().filter(|line| !line.starts_with('#') && !line.is_empty()) {
            if line.starts_with(char::is_alphabetic) {
                id = identifier(line);
            }
            entries.entry(id.clone()).or_default().extend(line.split("{$").skip(1).map(identifier));
        }
    }
    let declare = |(id, variables): (String, BTreeSet<String>)| {
        let fields: String = variables.iter().map(|name| format!("pub {name}: (), ")).collect();
        format!("pub struct {id} {{ {fields}}}\n")
    };
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out).join("entries.rs"), entries.into_iter().map(declare).collect::<String>())
}

fn identifier(text: &str) -> String {
    text.chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '_').collect()
}

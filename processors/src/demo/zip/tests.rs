use std::io::{Cursor, Write};

use encoding_rs::{GBK, UTF_8};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::*;

fn archive<'a>(files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Changes bytes wherever they stand, for what a proper writer would not write.
fn patched(mut archive: Vec<u8>, from: &[u8], to: &[u8]) -> Vec<u8> {
    while let Some(at) = memchr::memmem::find(&archive, from) {
        archive[at..at + from.len()].copy_from_slice(to);
    }
    archive
}

fn list(bytes: &[u8], encoding: &'static Encoding) -> Result<Vec<String>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let entries = Archive::open(file.path()).and_then(|mut archive| archive.list(encoding));
    let verdict = |entry: &Entry| objection(entry).map_or(entry.path.clone(), |(code, _)| code.to_owned());
    Ok(entries.map_err(|error| error.to_string())?.iter().map(verdict).collect())
}

#[track_caller]
fn assert_refused(bytes: &[u8], words: &str) {
    let message = list(bytes, UTF_8).unwrap_err();
    assert!(message.contains(words), "{message}");
}

#[test]
fn unsafe_paths_and_other_types_fail_alone() {
    for (name, verdict) in [
        ("a\\b.PDF", "a/b.PDF"),
        ("./a..b.txt", "./a..b.txt"),
        ("../a.txt", "unsafe_path"),
        ("a\\..\\..\\b.txt", "unsafe_path"),
        ("/etc/a.txt", "unsafe_path"),
        ("C:a.txt", "unsafe_path"),
        ("a.exe\0.txt", "unsafe_path"),
        ("a.txt.exe", "file_type"),
        ("txt", "file_type"),
    ] {
        let names = [name, "folder/", "__MACOSX/._a.txt", "a/.DS_Store"];
        assert_eq!(list(&archive(names.map(|name| (name, &b""[..]))), UTF_8).unwrap(), [verdict]);
    }
}

#[test]
fn names_are_decoded_before_they_are_split() {
    let name = GBK.encode("誠.txt").0;
    assert_eq!(name[1], b'\\');
    let bytes = patched(archive([("XX.txt", &b""[..]), ("é.txt", b"")]), b"XX.txt", &name);
    assert_eq!(list(&bytes, GBK).unwrap(), ["誠.txt", "é.txt"]);
    assert_refused(&bytes, "--encoding");
}

#[test]
fn each_limit_fails_the_task() {
    let names: Vec<String> = (0..=1000).map(|no| format!("{no}.txt")).collect();
    let files = |count: usize, bytes| archive(names[..count].iter().map(|name| (name.as_str(), bytes)));
    assert_eq!(list(&files(1000, &[]), UTF_8).unwrap().len(), 1000);
    assert_refused(&files(1001, &[]), "over 1000 files");

    let claiming =
        |count, size: u32| patched(files(count, &[7; 54_321]), &54_321_u32.to_le_bytes(), &size.to_le_bytes());
    assert_refused(&claiming(1, (10 << 20) + 1), "limit of 10 MiB");
    assert_refused(&claiming(21, 10 << 20), "over 200 MiB");
    assert_refused(&claiming(1, 100), "damaged");
}

#[test]
fn a_corrupt_archive_fails_the_task() {
    let whole = archive([("a.txt", &b"abc"[..]), ("b.txt", b"abc")]);
    assert_refused(&whole[..whole.len() - 30], "damaged");
    assert_refused(&patched(whole.clone(), &0x3524_41c2_u32.to_le_bytes(), &[1; 4]), "damaged");
    assert_refused(&patched(whole, b"b.txt", b"a.txt"), "two entries of one name");
}

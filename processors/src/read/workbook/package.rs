//! The ZIP archive around a workbook. The parsers trust it, so it is checked first, in one cheap pass over its bytes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use memchr::memmem::Finder;
use quick_xml::XmlVersion;
use quick_xml::events::Event;
use zip::ZipArchive;
use zip::result::ZipError;

use super::damaged;
use super::grid::Merge;
use crate::read::rules::Rules;
use crate::read::{ReadError, Result, open_zip};

const BLOCK: u64 = 128 << 10;
/// Styles and the list of sheets are held in memory, at many times their size.
const MOST_INDEX_BYTES: u64 = 32 << 20;
const MOST_PARTS: usize = 100_000;
const MOST_MERGES: usize = 8 << 20;

pub(super) struct Package {
    zip: ZipArchive<BufReader<File>>,
    /// By name, in the spelling of [`plain`].
    parts: HashMap<String, usize>,
    /// The merged ranges of each part that is XML.
    pub merges: HashMap<String, Vec<Merge>>,
}

impl Package {
    pub fn open(path: &Path, rules: &Rules) -> Result<Self> {
        let too_many = || ReadError::Format(format!("the workbook has over {MOST_PARTS} parts"));
        let mut zip = open_zip(path, "workbook", MOST_PARTS)?.ok_or_else(too_many)?;
        let (mut parts, mut total) = (HashMap::new(), 0_u64);
        for index in 0..zip.len() {
            let entry = zip.by_index_data(index).map_err(damaged)?;
            let name = plain(&String::from_utf8_lossy(entry.name_raw()));
            if entry.encrypted() || name == "encrypted-package" {
                return Err(ReadError::Password);
            }
            total = total.saturating_add(entry.size());
            check_declared(&name, entry.size(), total, rules)?;
            if parts.insert(name, index).is_some() {
                return Err(ReadError::Format("the workbook is damaged: two of its parts have one name".into()));
            }
        }
        if !["content.xml", "_rels/.rels", "xl/workbook.xml", "xl/workbook.bin"]
            .iter()
            .any(|part| parts.contains_key(*part))
        {
            return Err(ReadError::Format("the file is a ZIP archive, and not a workbook: unpack it first".into()));
        }
        let (mut merges, mut room) = (HashMap::new(), MOST_MERGES);
        for (name, index) in &parts {
            let has_cells =
                name.ends_with(".xml") && ["sheet", "sharedstrings", "content"].iter().any(|word| name.contains(word));
            let entry = zip.by_index(*index).map_err(damaged)?;
            let found = scan(entry.size(), entry, has_cells, room, rules)?;
            room -= found.len();
            if has_cells {
                merges.insert(name.clone(), found);
            }
        }
        Ok(Self { zip, parts, merges })
    }

    pub fn has(&self, name: &str) -> bool {
        self.parts.contains_key(name)
    }

    pub fn xml(&mut self, name: &str) -> Result<quick_xml::Reader<BufReader<impl Read + use<'_>>>> {
        let index = self.parts.get(name).ok_or_else(|| damaged(ZipError::FileNotFound))?;
        let mut reader = quick_xml::Reader::from_reader(BufReader::new(self.zip.by_index(*index).map_err(damaged)?));
        reader.config_mut().expand_empty_elements = true;
        Ok(reader)
    }

    /// The attributes, by local name, of each such element of a small part. None if the part cannot be read.
    pub fn elements(&mut self, part: &str, element: &str) -> Vec<HashMap<String, String>> {
        let (mut found, mut buffer) = (Vec::new(), Vec::new());
        let Ok(mut xml) = self.xml(part) else { return found };
        while found.len() < 10_000 {
            match xml.read_event_into(&mut buffer) {
                Ok(Event::Start(start)) if start.local_name().as_ref() == element => {
                    let attributes = start.attributes().flatten().filter_map(|attribute| {
                        let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?;
                        Some((attribute.key.local_name().into_inner().to_owned(), value.into_owned()))
                    });
                    found.push(attributes.collect());
                }
                Ok(Event::Eof) | Err(_) => break,
                Ok(_) => {}
            }
            buffer.clear();
        }
        found
    }

    pub fn into_file(self) -> Result<BufReader<File>> {
        let mut file = self.zip.into_inner();
        file.rewind().map_err(ReadError::Io)?;
        Ok(file)
    }
}

/// Writers differ in the case and slashes of part names.
pub(super) fn plain(name: &str) -> String {
    name.replace('\\', "/").trim_start_matches('/').to_ascii_lowercase()
}

fn check_declared(name: &str, size: u64, total: u64, rules: &Rules) -> Result<()> {
    let (most_total, most_strings) = (rules.limits.workbook_bytes, rules.limits.shared_strings_bytes);
    let file_name = name.rsplit('/').next().unwrap_or(name);
    let is_index = name.ends_with(".rels")
        || name.starts_with("docprops/")
        || ["styles.", "workbook.", "theme", "custom.", "manifest."].iter().any(|start| file_name.starts_with(start));
    if total > most_total {
        Err(ReadError::limit("workbook_bytes", format!("the workbook, unpacked, has over {most_total} bytes")))
    } else if file_name.starts_with("sharedstrings") && size > most_strings {
        let what = format!("the workbook's shared strings have over {most_strings} bytes");
        Err(ReadError::limit("shared_strings_bytes", what))
    } else if is_index && size > MOST_INDEX_BYTES {
        Err(ReadError::Format("the workbook's styles or names take over 32 MiB: copy the table to a new one".into()))
    } else {
        Ok(())
    }
}

/// Unpacks a part to check its size and checksum. In one with cells, also finds overlong ones and merged ranges.
fn scan(declared: u64, mut part: impl Read, has_cells: bool, most_merges: usize, rules: &Rules) -> Result<Vec<Merge>> {
    let (merge_tag, inline_tag) = (Finder::new("mergeCell"), Finder::new("is>"));
    let (mut block, mut merges) = (Vec::new(), Vec::new());
    let (mut size, mut inline_bytes) = (0, None);
    loop {
        let read = part.by_ref().take(BLOCK).read_to_end(&mut block).map_err(damaged)?;
        size += read as u64;
        if size > declared {
            return Err(ReadError::Format("the workbook is damaged: a part is larger than it claims".into()));
        }
        // The last tag may be cut, so it waits for the next block, along with the text after it.
        let whole = match read {
            0 => block.len(),
            _ if !has_cells => block.len(),
            _ => memchr::memrchr(b'<', &block).unwrap_or(0),
        };
        if has_cells {
            let tags = &block[..whole];
            let merge_tags = merge_tag.find_iter(tags).filter(|at| opens_element(&tags[at.saturating_sub(32)..*at]));
            merges.extend(merge_tags.filter_map(|at| merge_in(&tags[at..])));
            inline_bytes = match inline_tag.find_iter(tags).last() {
                Some(at) => opens_element(&tags[..at]).then_some(0),
                None => inline_bytes.map(|bytes| bytes + whole),
            };
            if (block.len() - whole).max(inline_bytes.unwrap_or(0)) > rules.markup_bytes() {
                return Err(rules.cell_too_large("a cell"));
            } else if merges.len() > most_merges {
                return Err(ReadError::Format(format!("the workbook has over {MOST_MERGES} merged ranges")));
            }
        }
        block.drain(..whole);
        if read == 0 {
            return Ok(merges);
        }
    }
}

/// Whether a name that follows this is the whole local name of a start tag.
fn opens_element(before: &[u8]) -> bool {
    let Some(tag) = memchr::memrchr(b'<', before).map(|at| &before[at + 1..]) else { return false };
    tag.is_empty() || tag.strip_suffix(b":").is_some_and(|prefix| prefix.iter().all(u8::is_ascii_alphanumeric))
}

/// Reads `mergeCell ref="A2:B4"/>`.
fn merge_in(tag: &[u8]) -> Option<Merge> {
    let tag = &tag[..tag.iter().take(200).position(|byte| matches!(byte, b'>' | b'<'))?];
    let range = str::from_utf8(tag).ok()?.split(['"', '\'']).nth(1)?;
    let (first, last) = range.split_once(':')?;
    let ((first_row, column), (last_row, _)) = (position(first)?, position(last)?);
    Some(Merge { column, first_row, last_row })
}

fn position(reference: &str) -> Option<(u32, u32)> {
    let reference = reference.replace('$', "").to_ascii_uppercase();
    let (letters, digits) = reference.split_at(reference.find(|c: char| !c.is_ascii_uppercase()).filter(|at| *at < 4)?);
    let column = letters.bytes().fold(0, |column, letter| column * 26 + u32::from(letter - b'A' + 1));
    Some((digits.parse::<u32>().ok()?.checked_sub(1)?, column.checked_sub(1)?))
}

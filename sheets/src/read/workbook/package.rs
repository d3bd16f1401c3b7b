//! The ZIP archive around a workbook. The parsers trust it, so each part is checked before they see it.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use quick_xml::escape::unescape;
use quick_xml::events::Event;
use zip::ZipArchive;
use zip::result::ZipError;

use super::{damaged, malformed, too_many_names};
use crate::read::archive::{MOST_PARTS, plain};
use crate::read::rules::Rules;
use crate::read::{ReadError, Result, open_zip};

/// Styles and the list of sheets are held in memory, at many times their size.
pub(super) const MOST_INDEX_BYTES: u64 = 32 << 20;

pub(super) struct Package {
    zip: ZipArchive<BufReader<File>>,
    /// Each part's index and declared size, by its name in the spelling of [`plain`].
    parts: HashMap<String, (usize, u64)>,
    /// The parts whose size and checksum are known to be true.
    verified: HashSet<usize>,
}

impl Package {
    pub fn open(path: &Path, rules: &Rules) -> Result<Self> {
        let too_many = || ReadError::unreadable(message!(too_many_parts, most_parts = MOST_PARTS));
        let zip = open_zip(path, "workbook", MOST_PARTS)?.ok_or_else(too_many)?;
        let (mut parts, mut total, most) = (HashMap::new(), 0_u64, rules.limits.workbook_bytes);
        for index in 0..zip.len() {
            let entry = zip.by_index_data(index).map_err(damaged)?;
            let name = plain(&String::from_utf8_lossy(entry.name_raw()));
            total = total.saturating_add(entry.size());
            if entry.encrypted() || name == "encrypted-package" {
                return Err(ReadError::password());
            } else if total > most {
                let what = message!(workbook_too_large, most);
                return Err(ReadError::limit("workbook_bytes", what));
            } else if parts.insert(name, (index, entry.size())).is_some() {
                return Err(malformed(message!(parts_share_name)));
            }
        }
        Ok(Self { zip, parts, verified: HashSet::new() })
    }

    pub fn has(&self, name: &str) -> bool {
        self.parts.contains_key(&plain(name))
    }

    /// The size that a part claims, or 0 if there is no such part.
    pub fn size(&self, name: &str) -> u64 {
        self.parts.get(&plain(name)).map_or(0, |(_, size)| *size)
    }

    /// Refuses a part that is too large to be held in memory.
    pub fn check_index(&self, name: &str) -> Result<()> {
        if self.size(name) > MOST_INDEX_BYTES { Err(too_many_names()) } else { Ok(()) }
    }

    /// Passes a part's bytes to `survey`, and checks its size and checksum. Gives `None` if there is no such part.
    pub fn survey<T>(&mut self, name: &str, survey: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<Option<T>> {
        let part = self.parts.get(&plain(name)).copied();
        part.map(|part| self.unpack(part, survey)).transpose()
    }

    /// Checks the sizes and checksums of the parts that no survey has read.
    pub fn verify(&mut self) -> Result<()> {
        let rest: Vec<_> = self.parts.values().filter(|(index, _)| !self.verified.contains(index)).copied().collect();
        rest.into_iter().try_for_each(|part| self.unpack(part, |_| Ok(())))
    }

    fn unpack<T>(&mut self, (index, size): (usize, u64), survey: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        let mut part = self.zip.by_index(index).map_err(damaged)?.take(size.saturating_add(1));
        let found = survey(&mut part)?;
        io::copy(&mut part, &mut io::sink()).map_err(damaged)?;
        if part.limit() == 0 {
            return Err(malformed(message!(part_larger_than_claimed)));
        }
        self.verified.insert(index);
        Ok(found)
    }

    /// Opens a part that has passed its survey.
    pub fn bytes(&mut self, name: &str) -> Result<BufReader<impl Read + use<'_>>> {
        let (index, _) = self.parts.get(name).ok_or_else(|| damaged(ZipError::FileNotFound))?;
        Ok(BufReader::new(self.zip.by_index(*index).map_err(damaged)?))
    }

    pub fn xml(&mut self, name: &str) -> Result<quick_xml::Reader<BufReader<impl Read + use<'_>>>> {
        let mut reader = quick_xml::Reader::from_reader(self.bytes(name)?);
        reader.config_mut().expand_empty_elements = true;
        Ok(reader)
    }

    /// These attributes, as they are written, of each such element of a small part. One that is absent is empty.
    ///
    /// A name matches whole. One that starts with `:` matches under any prefix, or none.
    pub fn elements<const N: usize>(
        &mut self,
        part: &str,
        element: &str,
        names: [&str; N],
    ) -> Result<Vec<[String; N]>> {
        self.check_index(part)?;
        let found = self.survey(part, |bytes| {
            let (mut found, mut buffer) = (Vec::new(), Vec::new());
            let mut xml = quick_xml::Reader::from_reader(BufReader::new(bytes));
            xml.config_mut().check_end_names = false;
            loop {
                match xml.read_event_into(&mut buffer).map_err(damaged)? {
                    Event::Start(start) | Event::Empty(start) if start.local_name().as_ref() == element => {
                        let mut values = [const { String::new() }; N];
                        for attribute in start.attributes().with_checks(false) {
                            let attribute = attribute.map_err(damaged)?;
                            let (key, local) = (attribute.key.into_inner(), attribute.key.local_name().into_inner());
                            let is_it = |name: &&str| *name == key || name.strip_prefix(':') == Some(local);
                            let Some(index) = names.iter().position(is_it) else { continue };
                            // Parsers differ in which of the two they take.
                            if !std::mem::replace(&mut values[index], attribute.value.into_owned()).is_empty() {
                                return Err(malformed(message!(attribute_twice)));
                            }
                        }
                        found.push(values);
                    }
                    Event::Eof => return Ok(found),
                    _ => {}
                }
                if found.len() > MOST_PARTS {
                    return Err(too_many_names());
                }
                buffer.clear();
            }
        })?;
        Ok(found.unwrap_or_default())
    }

    pub fn into_file(mut self) -> Result<BufReader<File>> {
        self.verify()?;
        let mut file = self.zip.into_inner();
        file.rewind().map_err(ReadError::Io)?;
        Ok(file)
    }
}

/// An attribute's value with its entities resolved.
pub(super) fn unescaped(value: &str) -> Result<String> {
    Ok(unescape(value).map_err(damaged)?.into_owned())
}

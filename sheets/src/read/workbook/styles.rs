//! Which cells of an Excel workbook have a [`Mask`]. calamine gives a value's style for xlsx alone, and then without
//! its formula, so the pass that checks a sheet notes them.

use std::collections::{HashMap, HashSet};

use super::mask::{Extras, Mask};
use crate::read::{Cell, ReadError, Result};

const MOST_RUNS: usize = 8 << 20;
/// A few of a column's links tell its owner as much as all.
const MOST_LINKS: usize = 10_000;

/// A workbook's number formats and cell styles, as they are met.
#[derive(Default)]
pub(super) struct Formats {
    masks: HashMap<u32, Option<Mask>>,
    /// Each style's format.
    styles: Vec<u32>,
}

impl Formats {
    pub fn add_format(&mut self, id: u32, format: &str) {
        self.masks.insert(id, Mask::new(id, Some(format)));
    }

    pub fn add_style(&mut self, format: u32) {
        self.masks.entry(format).or_insert_with(|| Mask::new(format, None));
        self.styles.push(format);
    }

    pub fn has_masks(&self) -> bool {
        (0..self.styles.len()).any(|style| self.mask(style).is_some())
    }

    pub fn mask_of(&self, style: usize) -> Option<&Mask> {
        self.mask(style).map(|(_, mask)| mask)
    }

    fn mask(&self, style: usize) -> Option<(u32, &Mask)> {
        let format = self.styles.get(style)?;
        Some((*format, self.masks.get(format)?.as_ref()?))
    }
}

/// The masks of one sheet: for each column, the rows from which its format changes.
#[derive(Default)]
pub(super) struct Masked {
    columns: HashMap<u32, Vec<(u32, Option<u32>)>>,
    pub runs: usize,
    /// Where a hyperlink starts.
    links: HashSet<(u32, u32)>,
}

impl Masked {
    /// A column's cells must come from the top down. `earlier` counts the runs of the workbook's other sheets.
    pub fn note(&mut self, (row, column): (u32, u32), style: usize, formats: &Formats, earlier: usize) -> Result<()> {
        let format = formats.mask(style).map(|(format, _)| format);
        if format != self.columns.get(&column).and_then(|runs| runs.last()?.1) {
            self.columns.entry(column).or_default().push((row, format));
            self.runs += 1;
        }
        if earlier + self.runs > MOST_RUNS || self.columns.len() > 1 << 16 {
            return Err(ReadError::unreadable(message!(too_many_formats)));
        }
        Ok(())
    }

    pub fn note_link(&mut self, row: u32, column: u32) {
        self.links.extend((self.links.len() < MOST_LINKS).then_some((row, column)));
    }

    #[inline]
    pub fn extras<'f>(&self, at: (u32, u32), cell: Cell<'_>, formats: &'f Formats) -> Extras<'f> {
        self.extras_by(self.mask(at, formats), at, cell)
    }

    #[inline]
    pub fn extras_by<'f>(&self, mask: Option<&'f Mask>, at: (u32, u32), cell: Cell<'_>) -> Extras<'f> {
        let extras = mask.map(|mask| mask.extras(cell)).unwrap_or_default();
        Extras { is_link: !self.links.is_empty() && self.links.contains(&at), ..extras }
    }

    #[inline]
    fn mask<'f>(&self, (row, column): (u32, u32), formats: &'f Formats) -> Option<&'f Mask> {
        let runs = (self.runs > 0).then(|| self.columns.get(&column))??;
        let (_, format) = runs[..runs.partition_point(|(first, _)| *first <= row)].last()?;
        formats.masks.get(&(*format)?)?.as_ref()
    }
}

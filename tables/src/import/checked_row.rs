//! An item of an import, as the spool holds it.

use serde::{Deserialize, Serialize, Serializer};

use waybill_api::Result;
use waybill_api::engine::Spooled;

use super::rare::{Rare, empty};

/// A row that passed the precheck.
#[derive(Clone, Debug, Deserialize)]
pub struct CheckedRow<Line = String> {
    pub(crate) line: Line,
    /// Whether the table then had no row with its key.
    pub(crate) is_new: bool,
    /// Whether that row held its values already. An older spool does not say.
    #[serde(default)]
    pub(crate) is_unchanged: bool,
    #[serde(default)]
    pub(crate) role: Role,
    #[serde(default)]
    pub(crate) premises: Rare<Premises>,
    #[serde(default)]
    pub(crate) children: Rare<ChildLines>,
}

/// One whose line is still in the spool.
pub(crate) type SpooledRow<'a> = CheckedRow<&'a str>;

impl<Line> CheckedRow<Line> {
    /// A row that is nothing but its line and its role.
    pub(crate) fn of(line: Line, role: Role) -> Self {
        Self { line, is_new: false, is_unchanged: false, role, premises: Rare::default(), children: Rare::default() }
    }
}

impl CheckedRow {
    pub(crate) fn borrowed(&self) -> SpooledRow<'_> {
        let (role, premises, children) = (self.role.clone(), self.premises.clone(), self.children.clone());
        SpooledRow { line: &self.line, is_new: self.is_new, is_unchanged: self.is_unchanged, role, premises, children }
    }
}

impl<'a> SpooledRow<'a> {
    /// The shortest form, which most rows have, is read without serde, whose dispatch would cost more than the reading.
    #[inline]
    pub(crate) fn decode(item: &Spooled<'a>) -> Result<Self> {
        const LIST_OF_THREE: u8 = 0x93;
        const FALSE: u8 = 0xc2;
        const TRUE: u8 = 0xc3;
        if let [LIST_OF_THREE, rest @ ..] = item.payload
            && let Ok((line, &[new @ (FALSE | TRUE), unchanged @ (FALSE | TRUE)])) =
                rmp::decode::read_str_from_slice(rest)
        {
            return Ok(Self { is_new: new == TRUE, is_unchanged: unchanged == TRUE, ..Self::of(line, Role::Write) });
        }
        item.data()
    }
}

/// For each child, a record's lines, unless the file says nothing of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ChildLines(pub Vec<Option<Vec<ChildLine>>>);

impl ChildLines {
    pub fn lines(&self, child: usize) -> Option<&[ChildLine]> {
        self.0.get(child)?.as_deref()
    }
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct ChildLine {
    /// Its row of the file, where its record has several.
    pub no: Option<i64>,
    pub line: String,
    /// See [`Premises::names`].
    pub names: Vec<(usize, String)>,
}

impl Serialize for ChildLine {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (self.no, &self.line, &self.names).serialize(out)
    }
}

/// What a row's verdict rests on, and the write must see to.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct Premises {
    /// For an edited row of an export: what the stored row must still be.
    pub version: Option<String>,
    /// The slots that hold looked-up keys, each with the name that its row must still have.
    pub names: Vec<(usize, String)>,
    /// For a row that leaves a column to its sequence: that column with the extremes that other rows bring.
    pub taken: Vec<(usize, i64)>,
}

empty!(Premises, ChildLines);

impl Serialize for Premises {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        (&self.version, &self.names, &self.taken).serialize(out)
    }
}

/// What the write does with a line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Role {
    #[default]
    Write,
    /// Nothing, since an earlier row says the same, or it is just as it was exported.
    Repeat,
    /// Nothing, since a later row has its key, or it comes from the table and must not go there again.
    Superseded,
    /// Nothing, since the row that a sync has missed is gone.
    Gone,
    /// It is a line of the [plan for removals](super::plan::Plan::for_removals).
    Remove(Box<Removal>),
    /// Nothing more, since it is the undo record of a row that has gone with all that the file replaces.
    Replaced,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Removal {
    /// For a row that a sync has missed: what it must still be.
    pub fingerprint: Option<String>,
    /// See [`Kind`](super::undo_record::Kind).
    pub is_early: bool,
    pub order: u32,
}

/// As a list, since the fields' names would be stored with every row.
impl Serialize for CheckedRow {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match &self.role {
            Role::Write if self.children.is_unset() && self.premises.is_unset() => {
                (&self.line, self.is_new, self.is_unchanged).serialize(out)
            }
            role if !self.children.0.is_empty() => {
                (&self.line, self.is_new, self.is_unchanged, role, &self.premises, &self.children).serialize(out)
            }
            role if *self.premises != Premises::default() => {
                (&self.line, self.is_new, self.is_unchanged, role, &self.premises).serialize(out)
            }
            role => (&self.line, self.is_new, self.is_unchanged, role).serialize(out),
        }
    }
}

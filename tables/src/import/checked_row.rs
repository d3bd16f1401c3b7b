//! An item of an import, as the spool holds it.

use serde::{Deserialize, Serialize, Serializer};

use super::rare::{Rare, empty};

/// A row that passed the precheck.
#[derive(Clone, Debug, Deserialize)]
pub struct CheckedRow {
    pub(crate) line: String,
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

impl CheckedRow {
    /// A line of a stored row, which is no row of the file.
    pub(crate) fn of(line: String, role: Role) -> Self {
        Self { line, is_new: false, is_unchanged: false, role, premises: Rare::default(), children: Rare::default() }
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
            role if !self.children.0.is_empty() => {
                (&self.line, self.is_new, self.is_unchanged, role, &self.premises, &self.children).serialize(out)
            }
            role if *self.premises != Premises::default() => {
                (&self.line, self.is_new, self.is_unchanged, role, &self.premises).serialize(out)
            }
            Role::Write => (&self.line, self.is_new, self.is_unchanged).serialize(out),
            role => (&self.line, self.is_new, self.is_unchanged, role).serialize(out),
        }
    }
}

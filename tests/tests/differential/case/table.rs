//! What a table is made of.

use super::columns::{CAP, Column, DOUBLE, GRADE, NAME, NOTE, OWNER, QTY, SITE, SOURCE};

#[derive(Clone)]
pub struct Table {
    pub key: Key,
    /// A second unique index, on the column `code`.
    pub unique: Option<Unique>,
    pub features: Vec<Feature>,
    pub extras: Vec<Column>,
}

/// An enum with a list of its variants, from which cases draw and by which the tally knows what is missing.
macro_rules! choices {
    ($name:ident { $($(#[$doc:meta])* $variant:ident),* $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];
        }
    };
}

choices!(Key {
    Integer,
    Text,
    /// `5` and `5.0` are one key.
    Numeric,
    Citext,
    CaselessColumn,
    /// The index ignores case, and its column does not.
    CaselessIndex,
    /// The column ignores case, and its index does not.
    ExactIndex,
    /// Two columns under NULLS NOT DISTINCT.
    NullPart,
    /// A file may bring it, or leave it to its sequence.
    Serial,
    /// An identity column that no file has.
    Generated,
    /// Nothing stops a row from being written twice.
    Absent,
});

choices!(Unique { Plain, Expression, Partial, NullsNotDistinct, Citext, CaselessIndex });

choices!(Feature {
    Checks,
    GeneratedColumn,
    ForeignKey,
    SelfReference,
    DeferredReferences,
    Partitions,
    RowSecurity,
    Scope,
    TenantInKey,
    /// The role may not read every column of the table that the foreign key refers to.
    ColumnGrant,
    InsertOnlyRole,
    StampingTrigger,
    FixingTrigger,
    RefusingTrigger,
    SwallowingTrigger,
    /// Makes a good row break a constraint.
    SpoilingTrigger,
    /// Moves a row, or its reference, to another tenant.
    StrayingTrigger,
    /// Gives a new row another key.
    LoweringTrigger,
    /// Reads and prints values by the session's settings.
    CastingTrigger,
    /// Some stored rows are in a table that inherits from it.
    Heir,
    /// Its database has another zone, other styles and the old escapes in strings.
    OddSettings,
    // What its template does.
    Lookup,
    CreatingLookup,
    Map,
    Stamp,
    Formula,
    Rule,
});

impl Key {
    /// The key's columns in a file.
    pub fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Generated | Self::Absent => &[],
            Self::NullPart => &["id", "part"],
            _ => &["id"],
        }
    }

    /// Whether `id` is the primary key, to which a row can refer.
    pub fn is_primary(self) -> bool {
        matches!(self, Self::Integer | Self::Text | Self::Numeric | Self::Citext | Self::CaselessColumn)
    }

    fn sql_type(self) -> &'static str {
        match self {
            Self::Integer | Self::NullPart | Self::Serial | Self::Generated | Self::Absent => "int",
            Self::Numeric => "numeric",
            Self::Text | Self::CaselessIndex => "text",
            Self::Citext => "ext.citext",
            Self::CaselessColumn | Self::ExactIndex => "text COLLATE ext.nocase",
        }
    }
}

impl Table {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Whether the feature makes sense beside the others, and PostgreSQL allows it.
    pub fn admits(&self, feature: Feature) -> bool {
        use Feature::*;
        match feature {
            Scope | InsertOnlyRole if self.key == Key::Serial => false,
            SelfReference => self.key.is_primary(),
            LoweringTrigger => self.key == Key::Text && !self.has(SelfReference),
            Heir => {
                !self.key.columns().is_empty()
                    && ![Partitions, SelfReference, InsertOnlyRole].iter().any(|it| self.has(*it))
            }
            CreatingLookup => self.has(Lookup),
            DeferredReferences => self.has(ForeignKey) || self.has(SelfReference),
            Partitions => self.key == Key::Integer && self.unique.is_none(),
            TenantInKey => self.has(Scope) && !self.key.columns().is_empty(),
            ColumnGrant => self.has(ForeignKey),
            InsertOnlyRole => ![Scope, SelfReference, RowSecurity, ColumnGrant].iter().any(|other| self.has(*other)),
            StrayingTrigger => self.has(Scope),
            _ => true,
        }
    }

    /// Whether a trigger changes keys, or returns a row of which nobody can tell.
    pub fn may_change_keys(&self) -> bool {
        self.has(Feature::LoweringTrigger) || self.has(Feature::StrayingTrigger)
    }

    /// Whether the precheck can know every row's fate.
    pub fn is_foreseeable(&self) -> bool {
        use Feature::*;
        let triggers = [RefusingTrigger, SwallowingTrigger, SpoilingTrigger, StrayingTrigger, LoweringTrigger];
        !triggers.iter().chain(&[Partitions, RowSecurity, InsertOnlyRole]).any(|feature| self.has(*feature))
    }

    /// The columns that are written and compared. Those that the database fills are not among them.
    pub fn columns(&self) -> Vec<Column> {
        let code_type = if self.unique == Some(Unique::Citext) { "ext.citext" } else { "text" };
        let columns = [
            (self.has(Feature::Scope), Column::new("tenant_id", "int").not_null()),
            (true, Column::new("id", self.key.sql_type()).not_null()),
            (self.key == Key::NullPart, Column::new("part", "text")),
            (true, NAME),
            (true, NOTE),
            (true, QTY),
            (self.has(Feature::Checks), CAP),
            (self.unique.is_some(), Column::new("code", code_type)),
            (self.unique == Some(Unique::Partial), Column::new("active", "boolean")),
            (self.has(Feature::ForeignKey), SITE),
            (self.has(Feature::SelfReference), Column::new("parent", self.key.sql_type())),
            (self.has(Feature::Map), GRADE),
            (self.has(Feature::Lookup), OWNER),
        ];
        let filled = [(self.has(Feature::Formula), DOUBLE), (self.has(Feature::Stamp), SOURCE)];
        let all = columns.into_iter().chain(self.extras.iter().map(|column| (true, *column))).chain(filled);
        all.filter_map(|(is_present, column)| is_present.then_some(column)).collect()
    }

    /// Their names, for a statement.
    pub fn column_list(&self) -> String {
        self.columns().iter().map(|column| column.name).collect::<Vec<_>>().join(", ")
    }
}

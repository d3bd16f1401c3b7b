use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The size of the header that PostgreSQL counts into a type modifier.
const TYPMOD_HEADER: i32 = 4;

/// What decides how a column's cells are read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ColumnType {
    /// `text`, `varchar`, `char` and their like.
    Text {
        /// The most characters.
        max: Option<usize>,
        /// Whether spaces at the end mean nothing, as in `char(n)`.
        padded: bool,
    },
    /// `smallint`, `integer` or `bigint`.
    Integer {
        /// 16, 32 or 64.
        bits: u32,
    },
    /// `numeric`, with its precision and scale if it has them.
    Numeric(Option<(i32, i32)>),
    /// `money`, which PostgreSQL reads by the database's `lc_monetary`.
    Money {
        /// The decimals that it keeps.
        scale: i32,
        /// Whether a comma stands before them.
        comma: bool,
    },
    /// `real`.
    Real,
    /// `double precision`.
    Double,
    /// `boolean`.
    Boolean,
    /// `date`.
    Date,
    /// `time`, with its decimals of a second.
    Time(u32),
    /// `timestamp`, with its decimals of a second.
    Timestamp(u32),
    /// `timestamptz`, with its decimals of a second.
    TimestampTz(u32),
    /// `uuid`.
    Uuid,
    /// `json` or `jsonb`.
    Json,
    /// An enum, with its labels.
    Enum(Arc<[String]>),
    /// `interval`.
    Interval,
    /// Any array.
    Array,
    /// `bytea`.
    Bytes,
    /// A composite type, with each field's name and whether it is an array.
    Composite(Arc<[(String, bool)]>),
    /// Any other type. Its text is passed on as it is.
    Other,
}

impl ColumnType {
    /// The type with this `pg_type.typname` and type modifier (-1 for none). For a domain, give those of its base
    /// type. `labels` are an enum's, and empty for any other type.
    pub fn new(name: &str, typmod: i32, labels: &[String]) -> Self {
        let modifier = typmod.checked_sub(TYPMOD_HEADER).filter(|modifier| *modifier >= 0);
        let decimals = u32::try_from(typmod).map_or(6, |decimals| decimals.min(6));
        match name {
            _ if !labels.is_empty() => Self::Enum(labels.into()),
            "text" | "citext" => Self::Text { max: None, padded: false },
            "varchar" | "bpchar" => Self::Text { max: modifier.map(|max| max as usize), padded: name == "bpchar" },
            "name" => Self::Text { max: Some(63), padded: false },
            "interval" => Self::Interval,
            "int2" => Self::Integer { bits: 16 },
            "int4" => Self::Integer { bits: 32 },
            "int8" => Self::Integer { bits: 64 },
            // The scale is a signed number of 11 bits.
            "numeric" => Self::Numeric(modifier.map(|bits| (bits >> 16, ((bits & 0x7ff) ^ 0x400) - 0x400))),
            "float4" => Self::Real,
            "float8" => Self::Double,
            "bool" => Self::Boolean,
            "date" => Self::Date,
            "time" => Self::Time(decimals),
            "timestamp" => Self::Timestamp(decimals),
            "timestamptz" => Self::TimestampTz(decimals),
            "uuid" => Self::Uuid,
            "bytea" => Self::Bytes,
            "json" | "jsonb" => Self::Json,
            _ if name.starts_with('_') => Self::Array,
            _ => Self::Other,
        }
    }

    /// Whether PostgreSQL may still refuse what the reader gives, and may find two spellings equal. The same holds
    /// for a domain over any type.
    pub fn needs_database(&self) -> bool {
        matches!(
            self,
            Self::Json
                | Self::Money { .. }
                | Self::Interval
                | Self::Array
                | Self::Bytes
                | Self::Composite(_)
                | Self::Other
        )
    }

    /// Whether its values are numbers.
    pub fn is_number(&self) -> bool {
        matches!(self, Self::Integer { .. } | Self::Numeric(_) | Self::Money { .. } | Self::Real | Self::Double)
    }

    /// The decimals that it keeps, if it is a number type that fixes them.
    pub fn scale(&self) -> Option<i32> {
        match *self {
            Self::Integer { .. } => Some(0),
            Self::Money { scale, .. } => Some(scale),
            Self::Numeric(size) => size.map(|(_, scale)| scale),
            _ => None,
        }
    }

    /// Whether its values have a day.
    pub fn has_date(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp(_) | Self::TimestampTz(_))
    }
}

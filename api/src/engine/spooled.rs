use serde::Deserialize;

use crate::{Error, Result, Selected};

/// An item as the spool holds it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spooled<'a> {
    pub no: i64,
    pub key: &'a str,
    /// See [`RawItem::rank`](super::RawItem::rank).
    pub rank: u32,
    pub payload: &'a [u8],
}

impl<'a> Spooled<'a> {
    /// See [`RawItem::leave_out`](super::RawItem::leave_out).
    #[inline]
    pub fn is_left_out(&self) -> bool {
        self.payload.is_empty()
    }

    pub fn data<T: Deserialize<'a>>(&self) -> Result<T> {
        rmp_serde::from_slice(self.payload).map_err(|_| Error::abort(message!(item_undecodable, no = self.no)))
    }

    pub fn selected<T: Deserialize<'a>>(&self) -> Result<Selected<T>> {
        Ok(Selected { no: self.no, key: self.key.into(), data: self.data()? })
    }
}

/// A copy that outlives its segment.
#[derive(Clone, Debug)]
pub struct OwnedSpooled {
    no: i64,
    key: String,
    rank: u32,
    payload: Vec<u8>,
}

impl From<Spooled<'_>> for OwnedSpooled {
    fn from(Spooled { no, key, rank, payload }: Spooled<'_>) -> Self {
        Self { no, key: key.into(), rank, payload: payload.into() }
    }
}

impl OwnedSpooled {
    pub fn borrowed(&self) -> Spooled<'_> {
        Spooled { no: self.no, key: &self.key, rank: self.rank, payload: &self.payload }
    }
}

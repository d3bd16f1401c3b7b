use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

/// What few rows have. It takes no room until it is borrowed to be changed, which keeps a block in the processor's cache.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Rare<T>(Option<Box<T>>);

impl<T> Rare<T> {
    #[inline]
    pub fn is_unset(&self) -> bool {
        self.0.is_none()
    }
}

pub(crate) trait Empty: Default + 'static {
    fn empty() -> &'static Self;
}

macro_rules! empty {
    ($($name:ty),+) => {$(
        impl $crate::import::rare::Empty for $name {
            fn empty() -> &'static Self {
                static EMPTY: std::sync::LazyLock<$name> = std::sync::LazyLock::new(Default::default);
                &EMPTY
            }
        }
    )+};
}
pub(crate) use empty;

impl<T: Empty> Deref for Rare<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or_else(|| T::empty())
    }
}

impl<T: Empty> DerefMut for Rare<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}

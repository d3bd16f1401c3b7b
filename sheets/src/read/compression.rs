//! Compression of a single stream of bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::GzDecoder;
use waybill_messages::message;

use super::{ReadError, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Compression {
    None,
    Gzip,
    Zstd,
}

impl Compression {
    pub fn of(magic: &[u8]) -> Self {
        match magic {
            [0x1f, 0x8b, ..] => Self::Gzip,
            // The second is a frame that is skipped, with which `pzstd` starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            _ => Self::None,
        }
    }

    pub fn open(self, path: &Path) -> Result<Box<dyn Read + Send>> {
        let file = File::open(path).map_err(ReadError::Io)?;
        Ok(match self {
            Self::None => Box::new(file),
            Self::Gzip => Box::new(Members(Some(GzDecoder::new(BufReader::with_capacity(64 << 10, file))))),
            Self::Zstd => Box::new(zstd::Decoder::new(file).map_err(ReadError::Io)?),
        })
    }

    /// The first bytes of the file, unpacked.
    pub fn start(self, path: &Path, bytes: u64) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.open(path)?.take(bytes).read_to_end(&mut start).map_err(|error| self.failure(&error))?;
        Ok(start)
    }

    pub fn failure(self, error: &io::Error) -> ReadError {
        match self {
            Self::Zstd if error.to_string().contains("too much memory") => ReadError::unreadable(message!(zstd_window)),
            Self::Zstd => ReadError::damaged("zstd file", error),
            Self::Gzip => ReadError::damaged("gzip file", error),
            Self::None => ReadError::damaged("file", error),
        }
    }
}

/// All members of a gzip file. Unlike flate2's reader of them, it passes over the zeros that fill a last block.
struct Members(Option<GzDecoder<BufReader<File>>>);

impl Read for Members {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.0.as_mut().filter(|_| !into.is_empty()) {
            if let read @ 1.. = member.read(into)? {
                return Ok(read);
            }
            let rest = member.get_mut();
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
                rest.consume(zeros);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|member| GzDecoder::new(member.into_inner()));
        }
        Ok(0)
    }
}

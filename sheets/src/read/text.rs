//! A text file, gunzipped and decoded a block at a time.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::read::MultiGzDecoder;

use super::{Limits, ReadError, Result};
use crate::words;

const BLOCK: usize = 64 << 10;

/// The encoding with this label, or UTF-8.
pub fn encoding_named(label: Option<&str>) -> Result<&'static Encoding> {
    let Some(label) = label else { return Ok(UTF_8) };
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        ReadError::option(
            "encoding",
            words!("{label:?} is not an encoding", "{label:?} 不是编码名称"),
            words!("try utf-8, gbk, shift_jis or windows-1252", "可用 utf-8、gbk、shift_jis 或 windows-1252"),
        )
    })
}

/// A text file that can be read any number of times.
#[derive(Clone)]
pub(super) struct TextFile {
    path: PathBuf,
    gzipped: bool,
    encoding: &'static Encoding,
    most_bytes: u64,
    /// Its bytes, unpacked.
    pub size: u64,
}

impl TextFile {
    pub fn new(path: &Path, gzipped: bool, encoding: &'static Encoding, limits: &Limits) -> Result<Self> {
        let size = path.metadata().map_err(ReadError::Io)?.len();
        let mut file = Self { path: path.into(), gzipped, encoding, most_bytes: limits.file_bytes, size };
        // The size that gzip claims is that of its last member, modulo 4 GiB. Unpacking costs less than the rows do.
        if gzipped {
            let mut text = file.open()?;
            while text.read_block()? > 0 {}
            file.size = text.read;
        }
        Ok(file)
    }

    /// The first characters, in lower case and without white space. What does not decode still shows its markup.
    pub fn glimpse(&self) -> Result<String> {
        let mut text = self.open()?;
        text.read_block()?;
        let (start, ..) = self.encoding.decode(&text.block);
        Ok(start.chars().filter(|c| !c.is_whitespace()).take(2048).map(|c| c.to_ascii_lowercase()).collect())
    }

    pub fn open(&self) -> Result<Text> {
        let file = File::open(&self.path).map_err(ReadError::Io)?;
        Ok(Text {
            bytes: if self.gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) },
            decoder: Some(self.encoding.new_decoder()),
            block: Vec::with_capacity(BLOCK),
            decoded: String::new(),
            at: 0,
            read: 0,
            most_bytes: self.most_bytes,
        })
    }
}

pub(super) fn file_too_large(most_bytes: u64) -> ReadError {
    ReadError::limit("file_bytes", format!("the file, unpacked, has over {most_bytes} bytes"))
}

pub(super) struct Text {
    bytes: Box<dyn Read + Send>,
    /// Gone at the end of the file.
    decoder: Option<Decoder>,
    block: Vec<u8>,
    decoded: String,
    at: usize,
    read: u64,
    most_bytes: u64,
}

impl Text {
    /// Some of the text not yet skipped. It is empty only at the end.
    #[inline]
    pub fn rest(&mut self) -> Result<&str> {
        self.fill()?;
        Ok(&self.decoded[self.at..])
    }

    #[inline]
    pub fn peek(&mut self) -> Result<Option<u8>> {
        self.fill()?;
        Ok(self.decoded.as_bytes().get(self.at).copied())
    }

    #[inline]
    pub fn skip(&mut self, bytes: usize) {
        self.at += bytes;
    }

    /// Skips the byte if it comes next.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> Result<bool> {
        let found = self.peek()? == Some(byte);
        self.at += usize::from(found);
        Ok(found)
    }

    /// Skips ASCII white space, and gives the byte after it.
    pub fn peek_past_space(&mut self) -> Result<Option<u8>> {
        while self.peek()?.is_some_and(|byte| byte.is_ascii_whitespace()) {
            self.at += 1;
        }
        self.peek()
    }

    #[inline]
    fn fill(&mut self) -> Result<()> {
        while self.at == self.decoded.len() && self.decoder.is_some() {
            self.decode_block()?;
        }
        Ok(())
    }

    #[cold]
    fn decode_block(&mut self) -> Result<()> {
        let last = self.read_block()? == 0;
        let Some(decoder) = &mut self.decoder else { return Ok(()) };
        self.at = 0;
        self.decoded.clear();
        self.decoded.reserve(decoder.max_utf8_buffer_length_without_replacement(BLOCK).unwrap_or(4 * BLOCK));
        let (result, _) = decoder.decode_to_string_without_replacement(&self.block, &mut self.decoded, last);
        if result != DecoderResult::InputEmpty {
            return Err(ReadError::encoding(decoder.encoding().name()));
        }
        if last {
            self.decoder = None;
        }
        Ok(())
    }

    fn read_block(&mut self) -> Result<usize> {
        self.block.clear();
        let read = self.bytes.by_ref().take(BLOCK as u64).read_to_end(&mut self.block);
        self.read += read.map_err(|error| ReadError::damaged("gzip file", &error))? as u64;
        if self.read > self.most_bytes { Err(file_too_large(self.most_bytes)) } else { Ok(self.block.len()) }
    }
}

/// Text for a parser that buffers each token whole. It ends early, rather than let a token outgrow `allowance`.
pub(super) struct Rationed {
    pub text: Text,
    pub allowance: usize,
    /// Why the text ended early.
    pub fault: Option<ReadError>,
}

impl BufRead for Rationed {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.fault.is_none() {
            self.fault = self.text.fill().err();
        }
        let open = self.fault.is_none() && self.allowance > 0;
        Ok(if open { &self.text.decoded.as_bytes()[self.text.at..] } else { &[] })
    }

    fn consume(&mut self, bytes: usize) {
        self.allowance = self.allowance.saturating_sub(bytes);
        self.text.skip(bytes);
    }
}

impl Read for Rationed {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(into)?;
        self.consume(read);
        Ok(read)
    }
}

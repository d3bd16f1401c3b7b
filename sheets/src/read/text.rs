//! A text file, unpacked and decoded a block at a time.

use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};

use super::format::Compression;
use super::{Limits, ReadError, Result};

const BLOCK: usize = 64 << 10;

/// The encoding with this label, or UTF-8.
pub fn encoding_named(label: Option<&str>) -> Result<&'static Encoding> {
    let Some(label) = label else { return Ok(UTF_8) };
    let by_label = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    // Windows, Python and Java have names of their own: `cp936`, `utf_8_sig`, `latin-1`, `MacRoman`.
    let plain = label.trim().to_lowercase().replace(['_', ' '], "-");
    let plain =
        plain.trim_end_matches("-sig").trim_end_matches("-bom").replace("macroman", "mac").replace("mac-roman", "mac");
    let page = ["cp", "windows", "win", "ms", "ibm", ""]
        .iter()
        .find_map(|it| plain.strip_prefix(it)?.trim_start_matches('-').parse().ok());
    let respelt = [plain.clone(), plain.replacen('-', "", 1), plain.replace("-le", "le").replace("-be", "be")];
    let found = by_label(label).or_else(|| respelt.iter().find_map(|label| by_label(label)));
    found.or_else(|| codepage::to_encoding_no_replacement(page?)).ok_or_else(|| {
        ReadError::option(
            "encoding",
            message!(unknown_encoding, label = quoted(&label)),
            message!(unknown_encoding_advice),
        )
    })
}

/// A text file that can be read any number of times.
#[derive(Clone)]
pub(super) struct TextFile {
    path: PathBuf,
    packed: Compression,
    encoding: &'static Encoding,
    most_bytes: u64,
    /// Its bytes, unpacked.
    pub size: u64,
}

impl TextFile {
    pub fn new(path: &Path, packed: Compression, encoding: &'static Encoding, limits: &Limits) -> Result<Self> {
        let size = path.metadata().map_err(ReadError::Io)?.len();
        let mut file = Self { path: path.into(), packed, encoding, most_bytes: limits.file_bytes, size };
        // The size that gzip claims is that of its last member, modulo 4 GiB. Unpacking costs less than the rows do.
        if packed != Compression::None {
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
        Ok(Text {
            bytes: self.packed.open(&self.path)?,
            packed: self.packed,
            decoder: Some(self.encoding.new_decoder()),
            block: Vec::with_capacity(BLOCK),
            most_bytes: self.most_bytes,
            ..Text::held(String::new())
        })
    }
}

pub(super) fn file_too_large(most_bytes: u64) -> ReadError {
    ReadError::limit("file_bytes", message!(unpacked_too_large, most_bytes))
}

pub(super) struct Text {
    bytes: Box<dyn Read + Send>,
    packed: Compression,
    /// Gone at the end of the file.
    decoder: Option<Decoder>,
    block: Vec<u8>,
    decoded: String,
    at: usize,
    /// The bytes of the text that came before `decoded`.
    passed: u64,
    read: u64,
    most_bytes: u64,
}

impl Text {
    pub fn held(decoded: String) -> Self {
        let (bytes, packed) = (Box::new(io::empty()), Compression::None);
        Self { bytes, packed, decoder: None, block: Vec::new(), decoded, at: 0, passed: 0, read: 0, most_bytes: 0 }
    }

    /// How many bytes have been skipped.
    pub fn position(&self) -> u64 {
        self.passed + self.at as u64
    }

    /// How many bytes of the file have been read, or 0 if it is compressed.
    pub fn bytes_read(&self) -> u64 {
        if self.packed == Compression::None { self.read } else { 0 }
    }

    /// Skips the text if it comes next.
    pub fn eat_text(&mut self, text: &str) -> Result<bool> {
        while self.decoded.len() - self.at < text.len() && self.decoder.is_some() {
            self.decode_block()?;
        }
        let found = self.decoded[self.at..].starts_with(text);
        self.at += if found { text.len() } else { 0 };
        Ok(found)
    }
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
        self.passed += self.decoded.drain(..std::mem::take(&mut self.at)).as_str().len() as u64;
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
        self.read += read.map_err(|error| self.packed.failure(&error))? as u64;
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

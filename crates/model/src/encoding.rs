//! The one place where bytes become text, and text bytes. A byte order mark decides, else the encoding that the caller
//! named, else UTF-8. Nothing is guessed from the content.

use crate::text::{prefix, quoted};
use crate::{Error, Result};
use encoding_rs::{DecoderResult, ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use oem_cp::code_table::{DECODING_TABLE_CP_MAP, ENCODING_TABLE_CP_MAP};
use serde::{Deserialize, Serialize};
use std::fmt;

pub const MAX_BYTES_PER_CHAR: usize = 4;
pub const MAX_MARK_BYTES: usize = 3;
/// The names that advice gives as examples.
pub const EXAMPLES: &str = r#""windows-1252", "cp850", "shift_jis" or "utf-16le""#;
const MARK: char = '\u{feff}';

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Encoding {
    /// An encoding of the WHATWG Encoding Standard.
    Standard(&'static encoding_rs::Encoding),
    /// That standard treats ASCII and Latin-1 as windows-1252, which would let a file in them be given characters that
    /// they lack.
    Ascii,
    Latin1,
    /// A code page of Windows' console.
    Oem(u16),
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Standard(standard) => f.write_str(&standard.name().to_lowercase()),
            Self::Ascii => f.write_str("ascii"),
            Self::Latin1 => f.write_str("iso-8859-1"),
            Self::Oem(page) => write!(f, "cp{page}"),
        }
    }
}

impl From<Encoding> for String {
    fn from(encoding: Encoding) -> Self {
        encoding.to_string()
    }
}

impl TryFrom<String> for Encoding {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        Self::named(&name)
    }
}

impl Encoding {
    pub const UTF_8: Self = Self::Standard(UTF_8);
    pub const UTF_16LE: Self = Self::Standard(UTF_16LE);

    /// Reads the name that a caller gave as the `encoding` argument.
    pub fn named(name: &str) -> Result<Self> {
        let label = name.trim().to_lowercase();
        let page = label.strip_prefix("cp").or(label.strip_prefix("ibm")).and_then(|digits| digits.parse().ok());
        let known = match Self::of_the_web(&label) {
            // ISO-2022-JP is refused: its bytes mean nothing without all that came before, so it cannot be read from an
            // offset.
            Some(Self::Standard(standard)) if standard == ISO_2022_JP => None,
            Some(Self::Standard(standard)) if standard == WINDOWS_1252 && !label.contains("1252") => {
                Some(if label.contains("ascii") || label.starts_with("ansi") { Self::Ascii } else { Self::Latin1 })
            }
            Some(standard) => Some(standard),
            None => page.filter(|page| DECODING_TABLE_CP_MAP.contains_key(page)).map(Self::Oem),
        };
        known.ok_or_else(|| {
            Error::invalid("encoding", format_args!("{} is not supported", quoted(prefix(name, 40))))
                .next(format!("pass a name such as \"utf-8\", \"latin1\", {EXAMPLES}"))
        })
    }

    /// The encoding that a browser would use for this `charset` of a response.
    pub fn of_the_web(label: &str) -> Option<Self> {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self::Standard)
    }

    pub fn is_utf16(self) -> bool {
        matches!(self, Self::Standard(standard) if standard == UTF_16LE || standard == UTF_16BE)
    }

    /// Decodes `bytes`, and treats a byte order mark as an ordinary character. Unless `is_last`, a character that is
    /// cut short at the end is left out.
    pub fn decode(self, bytes: &[u8], is_last: bool) -> Decoded {
        let by_table = |char_of: &dyn Fn(u8) -> Option<char>| {
            let text: String = bytes.iter().map(|byte| char_of(*byte).unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
            Decoded { is_malformed: text.contains(char::REPLACEMENT_CHARACTER), text }
        };
        match self {
            Self::Standard(standard) => {
                let mut decoder = standard.new_decoder_without_bom_handling();
                let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
                let (_, read, is_malformed) = decoder.decode_to_string(bytes, &mut text, is_last);
                Decoded { text, is_malformed: is_malformed || read < bytes.len() }
            }
            Self::Ascii => by_table(&|byte| byte.is_ascii().then_some(byte.into())),
            Self::Latin1 => by_table(&|byte| Some(byte.into())),
            Self::Oem(page) => by_table(&|byte| DECODING_TABLE_CP_MAP.get(&page)?.decode_char_checked(byte)),
        }
    }

    /// How many of the bytes make up whole characters, at most `limit` of them.
    fn length_of(self, bytes: &[u8], limit: usize, is_last: bool) -> usize {
        let Self::Standard(standard) = self else { return bytes.len().min(limit) };
        let mut decoder = standard.new_decoder_without_bom_handling();
        let (mut fed, mut whole, mut chars, mut units) = (0, 0, 0, [0; 8]);
        // A decoder does not tell how many bytes it holds back, so it gets them one by one.
        while chars < limit {
            let Some(byte) = bytes.get(fed..=fed) else { return if is_last { fed } else { whole } };
            let (result, read, written) = decoder.decode_to_utf16_without_replacement(byte, &mut units, false);
            fed += read;
            chars += char::decode_utf16(units.into_iter().take(written)).count();
            if let DecoderResult::Malformed(_, read_beyond) = result {
                (fed, chars) = (fed - usize::from(read_beyond), chars + 1);
                decoder = standard.new_decoder_without_bom_handling();
            } else if written == 0 {
                continue;
            }
            // Big5 has pairs of bytes that stand for two characters.
            if chars <= limit || whole == 0 {
                whole = fed;
            }
        }
        whole
    }

    /// Whether a character can start with the bytes at `position`. Only UTF-8 and UTF-16 can rule that out.
    pub fn can_start(self, position: u64, bytes: &[u8]) -> bool {
        let high_byte = if self == Self::UTF_16LE { bytes.get(1) } else { bytes.first() };
        match high_byte {
            _ if self.is_utf16() && position % 2 == 1 => false,
            Some(0xdc..=0xdf) if self.is_utf16() => false,
            Some(0x80..=0xbf) if self == Self::UTF_8 => false,
            _ => true,
        }
    }

    /// How many of the bytes at `position` are the rest of a character that started before them.
    pub fn rest_of_a_character(self, position: u64, bytes: &[u8]) -> usize {
        (0..MAX_BYTES_PER_CHAR.min(bytes.len() + 1))
            .find(|skipped| self.can_start(position + *skipped as u64, &bytes[*skipped..]))
            .unwrap_or_default()
    }

    /// Encodes `text`, or returns `None` if the bytes would not decode to the same text again.
    fn encode_exactly(self, text: &str) -> Option<Vec<u8>> {
        let bytes: Vec<u8> = match self {
            Self::Standard(standard) if standard == UTF_16LE => {
                text.encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            Self::Standard(standard) if standard == UTF_16BE => {
                text.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            Self::Standard(standard) => standard.encode(text).0.into(),
            Self::Ascii | Self::Latin1 => text.chars().map(|c| c.try_into().ok()).collect::<Option<_>>()?,
            Self::Oem(page) => oem_cp::encode_string_checked(text, ENCODING_TABLE_CP_MAP.get(&page)?)?,
        };
        (self.decode(&bytes, true).text == text).then_some(bytes)
    }

    /// Encodes the text that a caller gave as the `content` argument.
    pub fn encode(self, text: &str, with_mark: bool) -> Result<Vec<u8>> {
        let text = if with_mark { format!("{MARK}{}", text.strip_prefix(MARK).unwrap_or(text)) } else { text.into() };
        self.encode_exactly(&text).ok_or_else(|| {
            let lacking = text.chars().map(String::from).find(|c| self.encode_exactly(c).is_none()).unwrap_or_default();
            Error::invalid("content", format_args!("has {}, which the encoding {self} cannot hold", quoted(&lacking)))
                .next("leave that character out, or write the whole file with encoding \"utf-8\"")
        })
    }
}

pub struct Decoded {
    /// In the text, U+FFFD stands for each malformed sequence.
    pub text: String,
    pub is_malformed: bool,
}

/// How one file or stream is read.
#[derive(Debug, Clone, Copy)]
pub struct Reading {
    pub encoding: Encoding,
    pub mark_bytes: usize,
    is_named: bool,
}

impl Reading {
    /// `head` is the first bytes of the file or stream, where a byte order mark would be.
    pub fn of(head: &[u8], named: Option<Encoding>) -> Self {
        let (encoding, mark_bytes) = match encoding_rs::Encoding::for_bom(head) {
            Some((marked, length)) => (Encoding::Standard(marked), length),
            None => (named.unwrap_or(Encoding::UTF_8), 0),
        };
        Self { encoding, mark_bytes, is_named: named.is_some() }
    }

    fn mark_in(self, position: u64, bytes: &[u8]) -> usize {
        ((self.mark_bytes as u64).saturating_sub(position) as usize).min(bytes.len())
    }

    /// Decodes the bytes at `position`, without the mark.
    pub fn decode(self, position: u64, bytes: &[u8], is_last: bool) -> Decoded {
        self.encoding.decode(&bytes[self.mark_in(position, bytes)..], is_last)
    }

    /// Like `decode` for at most `limit` characters. Also returns the number of bytes that those took.
    pub fn page(self, position: u64, bytes: &[u8], limit: usize, is_last: bool) -> (Decoded, usize) {
        let mark = self.mark_in(position, bytes);
        let used = mark + self.encoding.length_of(&bytes[mark..], limit, is_last);
        (self.decode(position, &bytes[..used], true), used)
    }

    /// Says why the decoded text cannot be trusted, in words that complete a sentence about the file or stream.
    pub fn fault(self, decoded: &Decoded) -> Option<String> {
        // Binary data and UTF-16 without a mark are often well-formed UTF-8, but for their NULs.
        let has_stray_nul = !self.is_named && decoded.text.contains('\0');
        match (decoded.is_malformed, has_stray_nul) {
            (true, _) => Some(format!("is not valid {}", self.encoding)),
            (_, true) => Some("holds NUL characters, as binary data and UTF-16 do".into()),
            _ => None,
        }
    }
}

/// Decodes a whole file whose encoding nobody can name, by its byte order mark or else as UTF-8. Returns `None` if it
/// is malformed.
pub fn unicode_text(bytes: &[u8]) -> Option<String> {
    let decoded = Reading::of(bytes, None).decode(0, bytes, true);
    (!decoded.is_malformed).then_some(decoded.text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const NAMES: [&str; 10] =
        ["utf-8", "utf-16le", "utf-16be", "ascii", "latin1", "cp1252", "cp850", "shift_jis", "gb18030", "big5"];

    fn page(bytes: &[u8], limit: usize, is_last: bool) -> (String, usize) {
        let (decoded, used) = Reading::of(bytes, None).page(0, bytes, limit, is_last);
        (decoded.text, used)
    }

    #[test]
    fn a_page_waits_for_the_rest_of_a_character() {
        assert_eq!(page(b"a\xffb\xf0\x9f", 9, false), ("a\u{fffd}b".into(), 3));
        assert_eq!(page(b"b\xf0\x9f", 9, true), ("b\u{fffd}".into(), 3));
        assert_eq!(page("🙂🙂".as_bytes(), 1, true), ("🙂".into(), 4));
        assert_eq!(page(b"\xff\xfea\0\x3d\xd8\x42", 9, false), ("a".into(), 4));
    }

    #[test]
    fn what_an_encoding_lacks_is_refused() {
        for (name, text) in [("ascii", "é"), ("latin1", "€"), ("cp1252", "日"), ("cp437", "€"), ("shift_jis", "¥")]
        {
            assert!(Encoding::named(name).unwrap().encode(text, false).unwrap_err().reason.contains(text), "{name}");
        }
        assert_eq!(Encoding::named("IBM850").unwrap().encode("é", false).unwrap(), [0x82]);
    }

    #[test]
    fn a_name_survives_the_protocol() {
        for encoding in NAMES.map(|name| Encoding::named(name).unwrap()) {
            assert_eq!(Encoding::named(&encoding.to_string()).unwrap(), encoding);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn pages_of_any_bytes_add_up_to_the_whole(
            name in prop::sample::select(&NAMES[..]),
            bytes in prop::collection::vec(prop_oneof![any::<u8>(), 0xd8..0xe0u8, 0x30..0x3au8], 0..40),
            limit in 1..5usize,
        ) {
            let reading = Reading::of(&bytes, Encoding::named(name).ok());
            let (mut text, mut position) = (String::new(), 0);
            while position < bytes.len() {
                let (decoded, used) = reading.page(position as u64, &bytes[position..], limit, true);
                prop_assert!(used > 0);
                (text, position) = (text + &decoded.text, position + used);
            }
            let whole = reading.decode(0, &bytes, true);
            prop_assert_eq!(text.contains('\u{fffd}'), whole.text.contains('\u{fffd}'));
            prop_assert!(whole.is_malformed || text == whole.text);
        }
    }
}

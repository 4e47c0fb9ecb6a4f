//! The Windows registry: its keys as people write them, and its values as plain data.

use crate::encoding::Encoding;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hive {
    ClassesRoot,
    CurrentConfig,
    CurrentUser,
    LocalMachine,
    Users,
}

const HIVES: [(Hive, &str, &str); 5] = [
    (Hive::CurrentUser, "HKCU", "HKEY_CURRENT_USER"),
    (Hive::LocalMachine, "HKLM", "HKEY_LOCAL_MACHINE"),
    (Hive::ClassesRoot, "HKCR", "HKEY_CLASSES_ROOT"),
    (Hive::Users, "HKU", "HKEY_USERS"),
    (Hive::CurrentConfig, "HKCC", "HKEY_CURRENT_CONFIG"),
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub hive: Hive,
    pub path: String,
}

impl Key {
    /// Takes the forms of reg.exe, PowerShell and regedit's address bar. A slash is a part of a name, as in `text/plain`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text
            .trim()
            .split('\\')
            .filter(|part| !part.is_empty())
            .skip_while(|part| part.eq_ignore_ascii_case("Computer"));
        let first = parts.next().filter(|_| !text.contains('\0'))?.trim_end_matches(':').to_uppercase();
        let first = first.trim_start_matches("REGISTRY::");
        let (hive, ..) = HIVES.iter().find(|(_, short, long)| first == *short || first == *long)?;
        Some(Self { hive: *hive, path: parts.collect::<Vec<_>>().join("\\") })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        HIVES.iter().filter(|(hive, ..)| *hive == self.hive).try_for_each(|(_, short, _)| f.write_str(short))?;
        if self.path.is_empty() { Ok(()) } else { write!(f, "\\{}", self.path) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Data {
    String(String),
    /// A string with `%VARIABLES%`, which are left unexpanded.
    ExpandString(String),
    MultiString(Vec<String>),
    Dword(u32),
    Qword(u64),
    /// Windows' number for its type, and its bytes.
    Raw(u32, Vec<u8>),
}

const SZ: u32 = 1;
const EXPAND_SZ: u32 = 2;
pub const BINARY: u32 = 3;
const DWORD: u32 = 4;
const MULTI_SZ: u32 = 7;
const QWORD: u32 = 11;

impl Data {
    /// Windows checks neither lengths nor terminators, so what does not fit its type stays raw.
    pub fn decode(kind: u32, bytes: &[u8]) -> Self {
        // A single string ends at its first NUL, and may have anything after that.
        let units = bytes.chunks_exact(2).take_while(|unit| kind == MULTI_SZ || *unit != [0, 0]).count();
        let decoded = Encoding::UTF_16LE.decode(&bytes[..2 * units], true);
        match (kind, bytes.try_into(), bytes.try_into()) {
            (SZ, ..) if !decoded.is_malformed => Self::String(decoded.text),
            (EXPAND_SZ, ..) if !decoded.is_malformed => Self::ExpandString(decoded.text),
            (MULTI_SZ, ..) if !decoded.is_malformed => {
                Self::MultiString(decoded.text.trim_end_matches('\0').split_terminator('\0').map(Into::into).collect())
            }
            (DWORD, Ok(four), _) => Self::Dword(u32::from_le_bytes(four)),
            (QWORD, _, Ok(eight)) => Self::Qword(u64::from_le_bytes(eight)),
            _ => Self::Raw(kind, bytes.into()),
        }
    }

    pub fn encode(&self) -> (u32, Vec<u8>) {
        let ended = |text: &str| text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        match self {
            Self::String(text) => (SZ, ended(text)),
            Self::ExpandString(text) => (EXPAND_SZ, ended(text)),
            Self::MultiString(lines) => (MULTI_SZ, lines.iter().flat_map(|line| ended(line)).chain([0, 0]).collect()),
            Self::Dword(number) => (DWORD, number.to_le_bytes().into()),
            Self::Qword(number) => (QWORD, number.to_le_bytes().into()),
            Self::Raw(kind, bytes) => (*kind, bytes.clone()),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Value {
    pub name: String,
    pub data: Data,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Location {
    pub key: Key,
    /// The name of a value of that key. The empty name is its default value, and `None` means the key itself.
    pub name: Option<String>,
    /// Whether to use the registry as a 32-bit program sees it.
    pub as_32_bit: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Operation {
    /// Lists a key. For `skip` and `limit`, its values come first and then its subkeys.
    Get {
        skip: usize,
        limit: usize,
    },
    /// Sets a value, and makes the key if it is missing.
    Set(Option<Data>),
    Delete {
        recursive: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Registry {
    pub at: Location,
    pub operation: Operation,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub exists: bool,
    pub values: Vec<Value>,
    pub keys: Vec<String>,
    pub has_more: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_read_in_each_usual_form() {
        for text in [r"hkcu\A b\text/plain\", r"HKCU:\A b\\text/plain", r"Computer\HKEY_CURRENT_USER\A b\text/plain"] {
            assert_eq!(Key::parse(text).unwrap().to_string(), r"HKCU\A b\text/plain");
        }
        assert_eq!([Key::parse(r"Software\A"), Key::parse(""), Key::parse("HKCU\\a\0b")], [None, None, None]);
    }

    #[test]
    fn a_value_that_does_not_fit_its_type_stays_raw() {
        assert_eq!(Data::decode(DWORD, &[1, 2]), Data::Raw(DWORD, vec![1, 2]));
        assert_eq!(Data::decode(SZ, b"a\0b"), Data::String("a".into()));
        assert_eq!(Data::decode(SZ, b"\x3d\xd8\0\0"), Data::Raw(SZ, b"\x3d\xd8\0\0".into()));
    }
}

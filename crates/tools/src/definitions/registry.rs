use crate::json::cut_strings;
use crate::parts::paging::{fit_page, go_on_at};
use crate::prelude::*;
use deskglove_model::protocol::registry::{self, BINARY, Data, Listing, Location, Operation};
use deskglove_model::text::with_unix_line_ends;
use serde_json::{Value, json};

/// Larger whole numbers lose digits in JavaScript.
const EXACT_NUMBERS: u64 = 1 << 53;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RegistryAction {
    Get,
    Set,
    Delete,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RegistryType {
    String,
    ExpandString,
    MultiString,
    Dword,
    Qword,
    Binary,
}

/// Read, set or delete a value or key in the registry of a Windows desktop. A change is read back.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Registry {
    /// Default: get.
    pub action: Option<RegistryAction>,
    /// Such as HKCU\Software\Vendor.
    #[schemars(length(max = 8192))]
    pub key: String,
    /// A value of the key; "" is its default value. Without it, the key itself is listed, made or deleted.
    #[schemars(length(max = 16_383))]
    pub name: Option<String>,
    /// set: text, a number, a line for each entry of a multi_string, or hex digits for binary.
    #[schemars(length(max = 1_000_000))]
    pub value: Option<String>,
    /// set. Default: the type that the value has, or string.
    #[serde(rename = "type")]
    pub kind: Option<RegistryType>,
    /// delete: a key with all that it holds.
    #[serde(default)]
    pub recursive: bool,
    /// See the registry as a 32-bit program does.
    #[serde(default)]
    pub wow64: bool,
    /// The next_offset of the call before.
    #[serde(default)]
    pub offset: usize,
    #[serde(default = "default_of::<200>")]
    #[schemars(range(min = 1, max = 10_000))]
    pub limit: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

/// The value or key as it is now.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RegistryOutput {
    /// For a value. `type` and `value` are there if it exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(flatten)]
    pub data: Option<RegistryData>,
    #[serde(flatten)]
    pub page: Option<RegistryPage>,
    pub key: String,
    pub exists: bool,
    /// For a change, like `verified`.
    #[serde(default, skip_serializing_if = "is_false")]
    pub ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verified: Option<bool>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RegistryData {
    #[serde(rename = "type")]
    pub kind: RegistryType,
    /// A text or a number. A qword from 2^53 on comes as text.
    pub value: Value,
    #[serde(default, skip_serializing_if = "is_false")]
    pub value_truncated: bool,
    /// Present for any other type, which shows as binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub type_code: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RegistryValue {
    pub name: String,
    #[serde(flatten)]
    pub data: RegistryData,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RegistryPage {
    /// For get on a key, like `keys` and `next_offset`.
    pub values: Vec<RegistryValue>,
    pub keys: Vec<String>,
    pub next_offset: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

/// A negative number stands for its two's complement.
fn number(text: &str, bits: u32) -> Result<u64> {
    let text = text.trim().to_lowercase();
    let parsed = text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16));
    let fitting = parsed.ok().filter(|number| (-(1 << (bits - 1))..1 << bits).contains(number));
    let number =
        fitting.ok_or_else(|| Error::invalid("value", format_args!("must be a whole number of {bits} bits")))?;
    Ok(number.rem_euclid(1 << bits) as u64)
}

fn parse(text: &str, kind: RegistryType) -> Result<Data> {
    Ok(match kind {
        RegistryType::String => Data::String(text.into()),
        RegistryType::ExpandString => Data::ExpandString(text.into()),
        RegistryType::MultiString => match with_unix_line_ends(text).lines().map(String::from).collect::<Vec<_>>() {
            lines if lines.contains(&String::new()) => {
                return Err(Error::invalid("value", "has an empty line, which would end the list"));
            }
            lines => Data::MultiString(lines),
        },
        RegistryType::Dword => Data::Dword(number(text, 32)? as u32),
        RegistryType::Qword => Data::Qword(number(text, 64)?),
        RegistryType::Binary => {
            let digits = text.replace(|c: char| c.is_whitespace() || c == ',', "");
            Data::Raw(BINARY, hex::decode(digits).map_err(|_| Error::invalid("value", "must be pairs of hex digits"))?)
        }
    })
}

impl RegistryData {
    fn new(data: &Data, max_chars: usize) -> Self {
        let (kind, mut value) = match data {
            Data::String(text) => (RegistryType::String, json!(text)),
            Data::ExpandString(text) => (RegistryType::ExpandString, json!(text)),
            Data::MultiString(lines) => (RegistryType::MultiString, json!(lines.join("\n"))),
            Data::Dword(number) => (RegistryType::Dword, json!(number)),
            Data::Qword(number @ ..EXACT_NUMBERS) => (RegistryType::Qword, json!(number)),
            Data::Qword(number) => (RegistryType::Qword, json!(number.to_string())),
            Data::Raw(_, bytes) => (RegistryType::Binary, json!(hex::encode(bytes))),
        };
        let type_code = if let Data::Raw(code, _) = *data { Some(code).filter(|code| *code != BINARY) } else { None };
        Self { kind, value_truncated: cut_strings(&mut value, max_chars), value, type_code }
    }
}

impl Definition for Registry {
    type Output = RegistryOutput;
    const NAME: &str = "vm_registry";
    const TITLE: &str = "Work with the registry";
    const ACCESS: Access = Access::Alters;
    const SET: Set = Set::System;

    fn changes(&self) -> bool {
        self.action() != RegistryAction::Get
    }

    fn check(&self) -> Result<()> {
        use RegistryAction::*;
        let key = self.parsed_key()?;
        if self.name.iter().chain(&self.value).any(|text| text.contains('\0')) {
            return Err(Error::invalid("name", "or value holds a NUL character"));
        }
        match (self.action(), &self.name, &self.value) {
            (Get | Delete, _, Some(_)) => Err(Error::invalid("value", "goes only with action \"set\"")),
            (Set, None, Some(_)) => Err(Error::invalid("name", "is required with value; \"\" names the default value")),
            (Set, Some(_), None) => Err(Error::invalid("value", "is required with name")),
            (Set, _, Some(text)) => self.kind.map_or(Ok(()), |kind| parse(text, kind).map(drop)),
            (Delete, None, _)
                if !key.path.contains('\\') && (key.path.is_empty() || key.hive != registry::Hive::ClassesRoot) =>
            {
                Err(Error::invalid("key", "is a hive or lies directly under one, and is not deleted"))
            }
            _ => Ok(()),
        }
    }
}

impl DesktopTool for Registry {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let get = Operation::Get { skip: self.offset, limit: self.limit as usize };
        let (verified, listing) = match (self.action(), &self.value) {
            (RegistryAction::Get, _) => (None, self.ask(context, get).await?),
            (RegistryAction::Set, None) => {
                let listing = self.ask(context, Operation::Set(None)).await?;
                (Some(listing.exists), listing)
            }
            (RegistryAction::Set, Some(text)) => {
                let kind = match self.kind {
                    Some(kind) => kind,
                    None => {
                        let old = self.ask(context, get).await?.values;
                        old.first().map_or(RegistryType::String, |old| RegistryData::new(&old.data, 0).kind)
                    }
                };
                let data = parse(text, kind)?;
                let listing = self.ask(context, Operation::Set(Some(data.clone()))).await?;
                (Some(listing.values.first().is_some_and(|now| now.data == data)), listing)
            }
            (RegistryAction::Delete, _) => {
                let listing = self.ask(context, Operation::Delete { recursive: self.recursive }).await?;
                (Some(!listing.exists), listing)
            }
        };
        let value = listing.values.first().filter(|_| self.name.is_some());
        Ok(RegistryOutput {
            name: self.name.clone().filter(|_| !listing.exists).or(value.map(|value| value.name.clone())),
            data: value.map(|value| RegistryData::new(&value.data, self.max_chars)),
            page: (self.name.is_none() && verified.is_none() && listing.exists).then(|| self.page(&listing)),
            key: self.parsed_key()?.to_string(),
            exists: listing.exists,
            ok: verified.is_some(),
            verified,
        })
    }
}

impl Registry {
    fn action(&self) -> RegistryAction {
        self.action.unwrap_or(RegistryAction::Get)
    }

    fn parsed_key(&self) -> Result<registry::Key> {
        registry::Key::parse(&self.key)
            .ok_or_else(|| Error::invalid("key", "must start with HKCU\\, HKLM\\, HKCR\\, HKU\\ or HKCC\\"))
    }

    async fn ask(&self, context: &Context<'_>, operation: Operation) -> Result<Listing> {
        let at = Location { key: self.parsed_key()?, name: self.name.clone(), as_32_bit: self.wow64 };
        Ok(context.ask(registry::Registry { at, operation }, 0).await?.0)
    }

    /// The values come first and then the subkeys, and one offset counts through both.
    fn page(&self, listing: &Listing) -> RegistryPage {
        let describe = |value: &registry::Value| RegistryValue {
            name: value.name.clone(),
            data: RegistryData::new(&value.data, self.max_chars / 2),
        };
        let (mut values, mut keys) = (listing.values.iter().map(describe).collect::<Vec<_>>(), listing.keys.clone());
        let mut entries = values.iter().map(|value| json!(value)).chain(keys.iter().map(|key| json!(key))).collect();
        let has_more = fit_page(&mut entries, self.max_chars) || listing.has_more;
        values.truncate(entries.len());
        keys.truncate(entries.len() - values.len());
        let next_offset = has_more.then_some(self.offset.saturating_add(entries.len()));
        RegistryPage { values, keys, next_offset, next: go_on_at::<Self>(next_offset) }
    }
}

//! The Windows registry.

use super::default_of;
use crate::present::{default_max_chars, fit, json_chars, put};
use crate::table::{Access, Definition};
use crate::{Context, Outcome, Set};
use deskglove_model::protocol::registry::{self, BINARY, Data, Key, Listing, Location, Operation};
use deskglove_model::text::with_unix_line_ends;
use deskglove_model::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Larger whole numbers lose digits in JavaScript.
const EXACT_NUMBERS: u64 = 1 << 53;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    #[default]
    Get,
    Set,
    Delete,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Type {
    String,
    ExpandString,
    MultiString,
    Dword,
    Qword,
    Binary,
}

/// Read, set or delete a value or key in the registry of a Windows desktop. A change is read back.
#[derive(Deserialize, JsonSchema)]
pub struct Registry {
    /// Default: get.
    action: Option<Action>,
    /// Such as HKCU\Software\Vendor.
    #[schemars(length(max = 8192))]
    key: String,
    /// A value of the key; "" is its default value. Without it, the key itself is listed, made or deleted.
    #[schemars(length(max = 16_383))]
    name: Option<String>,
    /// set: text, a number, a line for each entry of a multi_string, or hex digits for binary.
    #[schemars(length(max = 1_000_000))]
    value: Option<String>,
    /// set. Default: the type that the value has, or string.
    #[serde(rename = "type")]
    kind: Option<Type>,
    /// delete: a key with all that it holds.
    #[serde(default)]
    recursive: bool,
    /// See the registry as a 32-bit program does.
    #[serde(default)]
    wow64: bool,
    /// The next_offset of the call before.
    #[serde(default)]
    offset: usize,
    #[serde(default = "default_of::<200>")]
    #[schemars(range(min = 1, max = 10_000))]
    limit: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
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

fn parse(text: &str, kind: Type) -> Result<Data> {
    Ok(match kind {
        Type::String => Data::String(text.into()),
        Type::ExpandString => Data::ExpandString(text.into()),
        Type::MultiString => match with_unix_line_ends(text).lines().map(String::from).collect::<Vec<_>>() {
            lines if lines.contains(&String::new()) => {
                return Err(Error::invalid("value", "has an empty line, which would end the list"));
            }
            lines => Data::MultiString(lines),
        },
        Type::Dword => Data::Dword(number(text, 32)? as u32),
        Type::Qword => Data::Qword(number(text, 64)?),
        Type::Binary => {
            let digits = text.replace(|c: char| c.is_whitespace() || c == ',', "");
            Data::Raw(BINARY, hex::decode(digits).map_err(|_| Error::invalid("value", "must be pairs of hex digits"))?)
        }
    })
}

fn shown(data: &Data) -> (Type, Value) {
    match data {
        Data::String(text) => (Type::String, json!(text)),
        Data::ExpandString(text) => (Type::ExpandString, json!(text)),
        Data::MultiString(lines) => (Type::MultiString, json!(lines.join("\n"))),
        Data::Dword(number) => (Type::Dword, json!(number)),
        Data::Qword(number @ ..EXACT_NUMBERS) => (Type::Qword, json!(number)),
        Data::Qword(number) => (Type::Qword, json!(number.to_string())),
        Data::Raw(_, bytes) => (Type::Binary, json!(hex::encode(bytes))),
    }
}

fn describe(value: &registry::Value, max_chars: usize) -> Value {
    let (kind, mut shown) = shown(&value.data);
    let was_cut = crate::journal::cut_strings(&mut shown, max_chars);
    let mut json = json!({ "name": value.name, "type": kind, "value": shown });
    put(&mut json, "value_truncated", was_cut.then_some(true));
    if let Data::Raw(code, _) = value.data
        && code != BINARY
    {
        json["type_code"] = code.into();
    }
    json
}

impl Definition for Registry {
    const NAME: &str = "vm_registry";
    const TITLE: &str = "Work with the registry";
    const ACCESS: Access = Access::Alters;
    const SET: Set = Set::System;
    const RETURNS: &str = "`key`, `exists`; for a value, `name`, `type`, `value` (a qword from 2^53 on as text), `value_truncated`, and `type_code` \
        for any other type, which shows as binary. For get on a key, `values`, `keys`, `next_offset`. For a change, `ok` and `verified` too";

    fn changes(arguments: &Value) -> bool {
        arguments.get("action").is_some_and(|action| action != "get")
    }

    fn check(&self) -> Result<()> {
        let (key, action) = (self.parsed_key()?, self.action.unwrap_or_default());
        if self.name.iter().chain(&self.value).any(|text| text.contains('\0')) {
            return Err(Error::invalid("name", "or value holds a NUL character"));
        }
        match (action, &self.name, &self.value) {
            (Action::Get | Action::Delete, _, Some(_)) => Err(Error::invalid("value", "goes only with action \"set\"")),
            (Action::Set, None, Some(_)) => {
                Err(Error::invalid("name", "is required with value; \"\" names the default value"))
            }
            (Action::Set, Some(_), None) => Err(Error::invalid("value", "is required with name")),
            (Action::Set, _, Some(text)) => self.kind.map_or(Ok(()), |kind| parse(text, kind).map(drop)),
            (Action::Delete, None, _)
                if !key.path.contains('\\') && (key.path.is_empty() || key.hive != registry::Hive::ClassesRoot) =>
            {
                Err(Error::invalid("key", "is a hive or lies directly under one, and is not deleted"))
            }
            _ => Ok(()),
        }
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let get = Operation::Get { skip: self.offset, limit: self.limit as usize };
        let (listing, verified) = match (self.action.unwrap_or_default(), &self.value) {
            (Action::Get, _) => (self.ask(context, get).await?, None),
            (Action::Set, None) => {
                let listing = self.ask(context, Operation::Set(None)).await?;
                let exists = listing.exists;
                (listing, Some(exists))
            }
            (Action::Set, Some(text)) => {
                let kind = match self.kind {
                    Some(kind) => kind,
                    None => self.ask(context, get).await?.values.first().map_or(Type::String, |old| shown(&old.data).0),
                };
                let data = parse(text, kind)?;
                let listing = self.ask(context, Operation::Set(Some(data.clone()))).await?;
                let is_equal = listing.values.first().is_some_and(|now| now.data == data);
                (listing, Some(is_equal))
            }
            (Action::Delete, _) => {
                let listing = self.ask(context, Operation::Delete { recursive: self.recursive }).await?;
                let is_gone = !listing.exists;
                (listing, Some(is_gone))
            }
        };
        let mut json = match listing.values.first() {
            Some(value) if self.name.is_some() => describe(value, self.max_chars),
            _ if self.name.is_none() && verified.is_none() && listing.exists => self.page(&listing),
            _ => json!({}),
        };
        (json["key"], json["exists"]) = (self.parsed_key()?.to_string().into(), listing.exists.into());
        put(&mut json, "name", self.name.as_ref().filter(|_| !listing.exists));
        put(&mut json, "ok", verified.map(|_| true));
        put(&mut json, "verified", verified);
        Ok(json.into())
    }
}

impl Registry {
    fn parsed_key(&self) -> Result<Key> {
        Key::parse(&self.key)
            .ok_or_else(|| Error::invalid("key", "must start with HKCU\\, HKLM\\, HKCR\\, HKU\\ or HKCC\\"))
    }

    async fn ask(&self, context: &Context<'_>, operation: Operation) -> Result<Listing> {
        let at = Location { key: self.parsed_key()?, name: self.name.clone(), as_32_bit: self.wow64 };
        Ok(context.ask(registry::Registry { at, operation }, 0).await?.0)
    }

    fn page(&self, listing: &Listing) -> Value {
        let values = listing.values.iter().map(|value| describe(value, self.max_chars / 2));
        let mut entries: Vec<_> = values.chain(listing.keys.iter().map(|key| json!(key))).collect();
        let mut room = self.max_chars.max(entries.first().map_or(0, json_chars) + 1);
        let has_more = fit(&mut entries, &mut room, json_chars) || listing.has_more;
        let next_offset = has_more.then_some(self.offset.saturating_add(entries.len()));
        let (values, keys): (Vec<_>, Vec<_>) = entries.into_iter().partition(Value::is_object);
        let mut json = json!({ "values": values, "keys": keys, "next_offset": next_offset });
        put(&mut json, "next", next_offset.map(|offset| format!("call vm_registry with offset {offset} for the rest")));
        json
    }
}

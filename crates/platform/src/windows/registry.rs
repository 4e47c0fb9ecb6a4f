//! Reading and changing the registry. Every change is read back.

use deskglove_model::protocol::registry::{Data, Hive, Key, Listing, Location, Operation, Registry, Value};
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use deskglove_windows_base::os::failure;
use windows::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_FILE_NOT_FOUND};
use windows::Win32::System::Registry::{
    KEY_ALL_ACCESS, KEY_READ, KEY_SET_VALUE, KEY_WOW64_32KEY, KEY_WOW64_64KEY, REG_SAM_FLAGS,
};
use windows_registry::Type;

/// A reply's values together stay near this size. The rest follow in the next one.
const MAX_REPLY_BYTES: usize = 4 << 20;

fn refusal(key: &Key, error: windows::core::Error) -> Error {
    match failure(format_args!("cannot use {key}"), &error) {
        denied if error.code() == ERROR_ACCESS_DENIED.to_hresult() => {
            Error { code: Code::NotAllowed, ..denied }.next(Advice::EditRegistryAsAdmin)
        }
        other => other,
    }
}

fn unless_missing<T>(outcome: windows::core::Result<T>) -> windows::core::Result<Option<T>> {
    match outcome {
        Err(error) if error.code() == ERROR_FILE_NOT_FOUND.to_hresult() => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn open(
    at: &Location,
    path: &str,
    rights: REG_SAM_FLAGS,
    create: bool,
) -> windows::core::Result<windows_registry::Key> {
    let hive = match at.key.hive {
        Hive::ClassesRoot => windows_registry::CLASSES_ROOT,
        Hive::CurrentConfig => windows_registry::CURRENT_CONFIG,
        Hive::CurrentUser => windows_registry::CURRENT_USER,
        Hive::LocalMachine => windows_registry::LOCAL_MACHINE,
        Hive::Users => windows_registry::USERS,
    };
    let mut options = hive.options();
    options.access((rights | if at.as_32_bit { KEY_WOW64_32KEY } else { KEY_WOW64_64KEY }).0);
    if create { options.create() } else { &mut options }.open(path)
}

fn described(name: String, value: &windows_registry::Value) -> Value {
    Value { name, data: Data::decode(value.ty().into(), value) }
}

fn list(at: &Location, skip: usize, limit: usize) -> windows::core::Result<Listing> {
    let Some(key) = unless_missing(open(at, &at.key.path, KEY_READ, false))? else { return Ok(Listing::default()) };
    let mut listing = Listing { exists: true, ..Listing::default() };
    if let Some(name) = &at.name {
        listing.values.extend(unless_missing(key.get_value(name))?.map(|value| described(name.clone(), &value)));
        return Ok(Listing { exists: !listing.values.is_empty(), ..listing });
    }
    let values = key.values()?.map(Ok).chain(key.keys()?.map(Err));
    let mut bytes = 0;
    for (position, entry) in values.skip(skip).enumerate() {
        if position == limit || bytes > MAX_REPLY_BYTES {
            return Ok(Listing { has_more: true, ..listing });
        }
        match entry {
            Ok((name, value)) => {
                bytes += name.len() + value.len();
                listing.values.push(described(name, &value));
            }
            Err(subkey) => listing.keys.push(subkey),
        }
    }
    Ok(listing)
}

fn delete(at: &Location, recursive: bool) -> Result<()> {
    let found = list(at, 0, usize::MAX).map_err(|error| refusal(&at.key, error))?;
    if !found.exists {
        return Err(Error::invalid(
            if at.name.is_some() { "name" } else { "key" },
            "does not exist, so nothing was deleted",
        )
        .next(Advice::ReadRegistryKey));
    }
    if at.name.is_none() && !recursive && found.keys.len() + found.values.len() > 0 {
        return Err(Error::invalid("recursive", "is required to delete a key that holds values or keys"));
    }
    let (parent, own) = at.key.path.rsplit_once('\\').unwrap_or(("", &at.key.path));
    match &at.name {
        Some(name) => open(at, &at.key.path, KEY_SET_VALUE, false).and_then(|key| key.remove_value(name)),
        None => open(at, parent, KEY_ALL_ACCESS, false).and_then(|parent| parent.remove_tree(own)),
    }
    // A tree may have been deleted in part.
    .map_err(|error| refusal(&at.key, error).or_dispatched(at.name.as_ref().map(|_| false).into()))
}

/// Carries out a request. The reply is how the key or value reads afterwards.
pub fn serve(Registry { at, operation }: &Registry) -> Result<Listing> {
    let failed = |error| refusal(&at.key, error);
    match operation {
        Operation::Get { skip, limit } => return list(at, *skip, *limit).map_err(failed),
        Operation::Set(data) => {
            let key = open(at, &at.key.path, KEY_SET_VALUE, true).map_err(failed)?;
            if let Some((name, data)) = at.name.as_ref().zip(data.as_ref()) {
                let (kind, bytes) = data.encode();
                key.set_bytes(name, Type::from(kind), &bytes).map_err(failed)?;
            }
        }
        Operation::Delete { recursive } => delete(at, *recursive)?,
    }
    list(at, 0, 0).map_err(|error| failed(error).or_dispatched(Dispatched::Yes))
}

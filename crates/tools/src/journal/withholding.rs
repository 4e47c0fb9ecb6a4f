//! Takes out of a record what must not be kept: arguments that may be secrets, known secrets, and overlong texts.

use crate::json::cut_strings;
use crate::redaction::Redactor;
use crate::schema::{Marker, Schema};
use crate::tool::{Exposure, Table};
use deskglove_engine::Secrets;
use deskglove_engine::journal::CallRecord;
use deskglove_model::keys::Chord;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_STRING_CHARS: usize = 30_000;
const PLAIN_VARIABLES: &str = "QT_* QML* GTK_* GDK_* GSK_* GSETTINGS_* G_DEBUG G_MESSAGES_DEBUG ADW_* SDL_* WINIT_* SAL_* \
    MOZ_* ELECTRON_* LIBGL_* XDG_* XCURSOR_* LC_* LANG LANGUAGE TZ TERM HOME PATH TMPDIR DISPLAY LD_LIBRARY_PATH PYTHON* \
    VIRTUAL_ENV NODE_ENV NODE_PATH JAVA_HOME RUST_LOG RUST_BACKTRACE DEBUG LOG_LEVEL";
const SECRET_WORDS: [&str; 9] = ["KEY", "TOKEN", "SECRET", "PASS", "PWD", "AUTH", "CREDENTIAL", "FLAGS", "PROXY"];
const CREDENTIAL_ENDINGS: [&str; 7] = ["KEY", "TOKEN", "SECRET", "PASS", "PASSWD", "PASSWORD", "PASSPHRASE"];

/// What a record holds in place of a text that it does not keep.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Withheld {
    pub chars: usize,
}

pub fn fit_to_keep(table: Table, mut record: CallRecord, secrets: &Secrets) -> CallRecord {
    if let Some(tool) = table.named(&record.tool) {
        let exposure = (tool.exposure)(&record);
        credentials_in(&record.arguments).for_each(|credential| secrets.credentials().add(credential));
        let shown = [(tool.shown_entries)(&record), plain_settings_in(&record.arguments)].concat();
        withhold(&mut record.arguments, &tool.arguments, (exposure, &shown), false);
        if tool.runs_steps() {
            // Each step that ran has a record of its own, in which its tool's rules were applied.
            remove_from_each(record.arguments.get_mut("steps"), "args");
            remove_from_each(record.result.get_mut("results"), "result");
        }
    }
    if let Some(arguments) = record.arguments.as_object_mut() {
        arguments.retain(|name, _| !["vm", "task_id"].contains(&name.as_str()));
    }
    for known in [secrets, secrets.credentials()] {
        Redactor::for_results(known).record(table, &mut record);
    }
    record.parts_mut().into_iter().for_each(|part| _ = cut_strings(part, MAX_STRING_CHARS));
    record
}

fn remove_from_each(list: Option<&mut Value>, field: &str) {
    let objects = list.and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut);
    objects.for_each(|object| _ = object.shift_remove(field));
}

/// The values in `env` whose names mark them as credentials. A program may print them in any later call.
fn credentials_in(arguments: &Value) -> impl Iterator<Item = &str> {
    let variables = arguments.get("env").and_then(Value::as_object).into_iter().flatten();
    let is_credential = |name: &str| CREDENTIAL_ENDINGS.iter().any(|ending| name.to_uppercase().ends_with(ending));
    variables.filter_map(move |(name, value)| value.as_str().filter(|value| is_credential(name) && !is_switch(value)))
}

fn plain_settings_in(arguments: &Value) -> Vec<String> {
    let variables = arguments.get("env").and_then(Value::as_object).into_iter().flatten();
    let plain = variables.filter(|(name, value)| value.as_str().is_some_and(|value| is_plain_setting(name, value)));
    plain.map(|(name, _)| name.clone()).collect()
}

fn is_switch(value: &str) -> bool {
    ["", "0", "1", "true", "false", "yes", "no", "on", "off"].contains(&value.to_lowercase().as_str())
}

/// Whether an environment variable is known to hold no secret: its value is a switch, or its name is that of a setting of
/// a toolkit, a language or the system.
fn is_plain_setting(name: &str, value: &str) -> bool {
    let name = name.to_uppercase();
    let is_known = PLAIN_VARIABLES.split_whitespace().any(|known| match known.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == known,
    });
    (is_known || is_switch(value)) && !SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// Replaces each `SecretText` and `Keystroke` by its length, unless it is known to have been shown. `known` says that of
/// all of them, and names the entries of a map that were shown.
fn withhold(value: &mut Value, schema: &Schema, known: (Exposure, &[String]), is_in_a_list: bool) {
    let (exposure, shown) = known;
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| withhold(item, schema.item(), known, true)),
        Value::Object(fields) => {
            for (name, field) in fields {
                if schema.property(name).is_some() || !shown.contains(name) {
                    withhold(field, schema.field(name), known, false);
                }
            }
        }
        Value::String(text) => {
            let is_withheld = match schema.marker {
                Some(Marker::Secret) => exposure != Exposure::Shown,
                // An earlier key of a list may have moved the focus to a control that does not show its text.
                Some(Marker::Keystroke) => {
                    (exposure != Exposure::Shown || is_in_a_list) && is_character(text, exposure)
                }
                _ => false,
            };
            if is_withheld {
                *value = json!(Withheld { chars: text.chars().count() });
            }
        }
        _ => {}
    }
}

/// In a password, a key with a name of its own, such as "space", counts as a character too.
fn is_character(key: &str, exposure: Exposure) -> bool {
    let is_named_one =
        exposure == Exposure::Password && Chord::parse(key).is_ok_and(|chord| chord.character().is_some());
    is_named_one || key.to_lowercase().trim_start_matches("shift+").chars().count() == 1
}

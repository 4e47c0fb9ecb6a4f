//! How long a checkpoint lasts, which its name says: `<run_id>-temp-<label>` or `<run_id>-keep-<label>`. A checkpoint
//! with any other name was made by a person.

use super::Checkpoint;
use serde::Serialize;

const RUN_ID_SHAPE: &str = "run-00000000-0000-0000";

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    Temp,
    Keep,
    Manual,
}

#[derive(Serialize)]
pub struct Name<'a> {
    #[serde(rename = "type")]
    pub lasting: Type,
    pub run_id: Option<&'a str>,
    pub label: Option<&'a str>,
}

impl<'a> Name<'a> {
    pub fn of(checkpoint: &'a Checkpoint) -> Self {
        let fits = |(own, shape): (char, char)| if shape == '0' { own.is_ascii_hexdigit() } else { own == shape };
        let parts = checkpoint
            .name
            .split_at_checked(RUN_ID_SHAPE.len())
            .filter(|(run_id, _)| run_id.chars().zip(RUN_ID_SHAPE.chars()).all(fits));
        let read = |(mark, lasting)| {
            parts.and_then(|(run_id, rest)| {
                Some(Self { lasting, run_id: Some(run_id), label: Some(rest.strip_prefix(mark)?) })
            })
        };
        [("-temp-", Type::Temp), ("-keep-", Type::Keep)].into_iter().find_map(read).unwrap_or(Self {
            lasting: Type::Manual,
            run_id: None,
            label: None,
        })
    }
}

pub fn name(run_id: &str, keep: bool, label: &str) -> String {
    format!("{run_id}-{}-{label}", if keep { "keep" } else { "temp" })
}

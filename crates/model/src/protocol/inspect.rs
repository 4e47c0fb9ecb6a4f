//! Requests about live trees and properties.

use super::act::Effect;
use crate::live::{Edit, Event, LiveTreeSpec, Property};
use crate::{Error, Handle};
use serde::{Deserialize, Serialize};

/// A program that reads one more framework.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plugin {
    pub name: String,
    /// The program and its arguments, with paths as they are inside the desktop.
    pub command: Vec<String>,
    /// The plugin is asked only about windows of these processes, or about all windows if the list is empty.
    pub processes: Vec<String>,
}

/// A window, and what may be done to see into it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Subject {
    pub handle: Handle,
    /// Whether a helper may be loaded into the app, and plugins started.
    pub may_run_code: bool,
    pub plugins: Vec<Plugin>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TreeChanges {
    pub subject: Subject,
    pub spec: LiveTreeSpec,
    pub cursor: Option<String>,
    /// How long to wait for the tree to differ from the one that `cursor` stands for.
    pub wait_ms: u64,
    pub max_chars: usize,
    /// Allows the tree that a subscription has just announced to be returned without a new read.
    pub after_notice: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProviderError {
    pub provider: String,
    pub error: Error,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Changes {
    pub cursor: String,
    pub snapshot: bool,
    pub events: Vec<Event>,
    pub has_more: bool,
    pub incomplete: Option<String>,
    pub provider_errors: Vec<ProviderError>,
}

/// Waits until a tree's version differs from `seen`, or the time is up. The reply is the version.
#[derive(Debug, Serialize, Deserialize)]
pub struct AwaitChange {
    pub subject: Subject,
    pub spec: LiveTreeSpec,
    pub seen: Option<u64>,
    pub wait_ms: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ReadProperties {
    pub subject: Subject,
    pub key: String,
    pub only: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EditProperty {
    pub subject: Subject,
    pub key: String,
    pub property: String,
    pub edit: Edit<Option<String>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Edited {
    /// The node's key, which is a new one if the node is identified by the text that was changed.
    pub key: String,
    /// The property as it was read back, or `None` after a command that made it go away.
    pub property: Option<Property>,
    pub verified: Option<bool>,
    pub effect: Effect,
}

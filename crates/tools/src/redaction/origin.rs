//! Which parts of each tool's result are deskglove's own, and which come from a desktop.
//!
//! A part is known by its whole path in one tool's result, where an app has no say. Whatever is not listed comes from
//! the desktop, so a new tool or field is safe until it is listed here.

#[derive(Clone, Copy)]
pub enum Origin {
    Desktop,
    /// Our own words and ids, and the host's labels and paths. A caller must get them back intact.
    Own,
    /// Lines of a control tree, with the app's texts between our own words and numbers.
    Outline,
    /// An object whose names the app chooses too.
    Map,
    /// An object, or a list of them.
    Fields(&'static [(&'static str, Origin)]),
}

use Origin::*;

impl Origin {
    pub fn of_field(self, name: &str) -> Self {
        match self {
            Fields(fields) => fields.iter().find(|(own, _)| *own == name).map_or(Desktop, |(_, origin)| *origin),
            whole => whole,
        }
    }
}

/// These stand at the top of any result or error.
pub const COMMON: [&str; 4] = ["next", "vm", "run_id", "task_id"];

pub const CONTROL: Origin = Fields(&[("control_type", Own), ("actions", Own), ("state", Own), ("runtime_id", Own)]);
const WINDOW: Origin = Fields(&[("kind", Own), ("integrity", Own)]);
pub const FILE: Origin = Fields(&[("type", Own), ("sha256", Own), ("modified", Own)]);
const LAST_LOOK: Origin = Fields(&[("status", Own), ("control_type", Own), ("state", Own), ("windows", WINDOW)]);
const OBSERVATION: Origin = Fields(&[
    ("observation_id", Own),
    ("window", WINDOW),
    ("focused", CONTROL),
    ("controls", Outline),
    ("controls_diff", Outline),
    ("agent", Own),
    ("next", Own),
]);
const ACTION: Origin = Fields(&[
    ("method", Own),
    ("action", Own),
    ("control", CONTROL),
    ("state", Own),
    ("expect", Fields(&[("last", LAST_LOOK)])),
    ("after", OBSERVATION),
    ("unchecked", Own),
    ("agent", Own),
]);
const JOB: Origin = Fields(&[("job_id", Own), ("state", Own), ("jobs", Fields(&[("job_id", Own), ("state", Own)]))]);
const EVENT: Origin = Fields(&[
    ("event", Own),
    ("key", Own),
    ("parent", Own),
    ("after", Own),
    ("moved", Own),
    ("state", Own),
    ("attributes", Map),
    ("changes", Fields(&[("state", Own), ("attributes", Fields(&[("old", Map), ("new", Map)]))])),
]);
const PROVIDER_ERROR: Origin = Fields(&[("provider", Own), ("error", Own), ("next", Own)]);

pub const ERROR: Origin = Fields(&[
    ("error", Own),
    ("disposition", Own),
    ("checks", Own),
    ("argument", Own),
    ("accepted", Own),
    ("supported", Own),
    ("state", Own),
    ("integrity", Own),
    ("agent_integrity", Own),
    ("host_path", Own),
    ("host_dirs", Own),
    ("covered_by", WINDOW),
    ("last", LAST_LOOK),
]);

/// The host raises these, about its own tasks, desktops and plans.
pub const OWN_ERRORS: [&str; 8] = [
    "vm_busy",
    "held_by_user",
    "task_required",
    "task_ended",
    "vm_not_running",
    "agent_outdated",
    "no_checkpoint",
    "no_job",
];

/// Arguments that repeat what a result gave, or that name something of the host.
pub const OWN_ARGUMENTS: [&str; 8] =
    ["id", "observation_id", "call_id", "job_id", "plan_id", "cursor", "host_path", "tool"];

pub fn of_result(tool: &str) -> Origin {
    match tool {
        "vm_observe" => OBSERVATION,
        "vm_click" | "vm_move" | "vm_drag" | "vm_scroll" | "vm_type" | "vm_key" | "vm_set_value" | "vm_invoke" => {
            ACTION
        }
        "vm_find_controls" => Fields(&[("observation_id", Own), ("status", Own), ("matches", CONTROL)]),
        "vm_windows" => Fields(&[("windows", WINDOW), ("focused_control", CONTROL)]),
        "vm_window" => Fields(&[("window", WINDOW)]),
        "vm_wait" => Fields(&[("last", LAST_LOOK)]),
        "vm_launch" => Fields(&[("found_by", Own)]),
        "vm_exec" | "vm_job" => JOB,
        "vm_files" | "vm_file_info" => Fields(&[("file", FILE), ("files", FILE), ("entries", FILE), ("encoding", Own)]),
        "vm_push" => Fields(&[
            ("host_path", Own),
            ("status", Own),
            ("plan_id", Own),
            ("expires_at", Own),
            ("copies", Own),
            ("directories", Own),
            ("followed_links", Own),
            ("left_out", Fields(&[("path", Own)])),
        ]),
        "vm_pull" => Fields(&[("host_path", Own)]),
        "vm_registry" => Fields(&[("values", Fields(&[("type", Own)]))]),
        "vm_tree_changes" => Fields(&[("cursor", Own), ("events", EVENT), ("provider_errors", PROVIDER_ERROR)]),
        "vm_properties" => Fields(&[("schema_id", Own), ("properties", Fields(&[("editor", Own)]))]),
        "vm_set_property" | "vm_clear_property" => Fields(&[("key", Own)]),
        _ => Desktop,
    }
}

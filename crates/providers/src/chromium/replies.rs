//! The parts of the DevTools protocol's replies that are used. The DOM snapshot has its types in `dom`.

use serde::Deserialize;
use serde_json::Value;

/// Any message from the browser. One without an id is an event.
#[derive(Deserialize)]
pub struct Incoming {
    pub id: Option<u64>,
    #[serde(default)]
    pub error: Failure,
    /// Its type depends on the method, which only the caller knows.
    #[serde(default)]
    pub result: Value,
    /// Only an event has a method and its parameters.
    #[serde(default)]
    pub method: String,
    #[serde(default)]
    pub params: Value,
    #[serde(default, rename = "sessionId")]
    pub session_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub message: Option<String>,
    /// Our extension sets this where asking again would not help.
    pub refused: bool,
}

/// The answer to a request for `/json/version`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub web_socket_debugger_url: Option<String>,
}

/// The result of `SystemInfo.getProcessInfo`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Processes {
    pub process_info: Vec<Process>,
}

#[derive(Deserialize)]
pub struct Process {
    #[serde(rename = "type")]
    pub kind: String,
    pub id: i64,
}

/// The result of `Target.getTargets`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Targets {
    pub target_infos: Vec<Target>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    pub target_id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub parent_frame_id: Option<String>,
}

/// The result of `Target.attachToTarget`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attached {
    pub session_id: String,
}

/// The result of `Browser.getWindowForTarget`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BrowserWindow {
    pub window_id: i64,
    pub bounds: Bounds,
    /// Only our extension sends this.
    pub focused: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Bounds {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

/// The result of `Page.getFrameTree`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Frames {
    pub frame_tree: FrameTree,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FrameTree {
    pub frame: FrameIds,
    pub child_frames: Vec<FrameTree>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FrameIds {
    pub id: String,
    pub loader_id: String,
}

/// The result of `DOM.getFrameOwner`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FrameOwner {
    pub backend_node_id: i64,
}

/// The result of `Page.createIsolatedWorld`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IsolatedWorld {
    pub execution_context_id: i64,
}

/// The result of `DOM.resolveNode`.
#[derive(Deserialize)]
pub struct Resolved {
    pub object: RemoteObject,
}

/// The result of `Runtime.callFunctionOn`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Evaluated {
    pub result: RemoteObject,
    pub exception_details: ExceptionDetails,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ExceptionDetails {
    pub exception: RemoteObject,
}

/// A JavaScript value, or a reference to one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RemoteObject {
    pub object_id: Option<String>,
    pub value: Value,
    pub description: Option<String>,
}

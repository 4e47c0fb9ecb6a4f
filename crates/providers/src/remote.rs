//! A source of controls in another process: a plugin, or a helper inside an app.

use crate::peer::{Failure, Message, Method, Peer, WindowInfo, broken};
use deskglove_model::Control;
use deskglove_model::Window;
use deskglove_model::control::Tree;
use deskglove_model::live::{Edit, Entry, MAX_DEPTH, MAX_NODES, NodeFields, Property, Replica, digest};
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Code, Dispatched, Error, Result};
use deskglove_platform::{Budget, ControlSource, EditOutcome, TreeOptions, View, control_is_gone};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::HashMap;

const MAX_ID_BYTES: usize = 256;
const MAX_PROPERTIES: usize = 2000;

type Connect = Box<dyn Fn(&Budget) -> Result<Peer> + Send + Sync>;

pub struct Remote {
    /// The framework of the nodes that name none themselves.
    framework: String,
    connect: Connect,
    peer: Mutex<Option<Peer>>,
}

fn refusal(failure: Failure) -> Error {
    let code = match failure.code.as_deref() {
        Some("invalid_argument") => Code::InvalidArgument,
        Some("stale_element") => Code::StaleElement,
        Some("unsupported") => Code::Unsupported,
        Some("target_not_responding") => Code::TargetNotResponding,
        _ => Code::Failed,
    };
    let error = Error::new(code, format!("it said {}", quoted(prefix(&failure.reason, 500))));
    error.or_dispatched(match code {
        Code::Failed | Code::TargetNotResponding => Dispatched::Unknown,
        _ => Dispatched::No,
    })
}

#[derive(Deserialize)]
struct SentNode {
    id: String,
    parent: Option<String>,
    host: Option<u64>,
    #[serde(flatten)]
    node: NodeFields,
}

/// Reads one node of a reply. If it is malformed, the error names the field at fault.
fn sent_node(place: usize, mut fields: Map<String, Value>) -> Result<SentNode> {
    fields.retain(|_, value| !value.is_null());
    SentNode::deserialize(&fields).map_err(|error| {
        let is_faulty = |(name, value): &(&String, &Value)| {
            let alone = Map::from_iter([("id".into(), "".into()), ((*name).clone(), (*value).clone())]);
            SentNode::deserialize(&alone).is_err()
        };
        let field = fields.iter().find(is_faulty).map(|(name, _)| format!(".{name}")).unwrap_or_default();
        broken(format_args!("nodes[{place}]{field}: {error}"))
    })
}

fn controls(nodes: Vec<Map<String, Value>>, framework: &str) -> Result<Vec<Control>> {
    if nodes.len() > MAX_NODES {
        return Err(broken(format_args!("a tree has over {MAX_NODES} nodes")));
    }
    let (mut replica, mut hosts) = (Replica::default(), HashMap::new());
    for (place, fields) in nodes.into_iter().enumerate() {
        let SentNode { id, parent, host, mut node } = sent_node(place, fields)?;
        if id.len() > MAX_ID_BYTES {
            return Err(broken(format_args!("an id has over {MAX_ID_BYTES} bytes")));
        }
        if node.framework.is_empty() {
            node.framework = framework.into();
        }
        hosts.extend(host.map(|host| (id.clone(), host)));
        replica.append(id, parent, node).map_err(|error| broken(error.reason))?;
    }
    let entries = replica.entries();
    if entries.iter().any(|entry| entry.depth > MAX_DEPTH) {
        return Err(broken(format_args!("a tree is over {MAX_DEPTH} levels deep")));
    }
    let control = |entry: Entry| {
        let host = hosts.get(&entry.key).copied().filter(|_| entry.depth == 0);
        let mut control = Control::from(entry);
        control.internal.native_window = host;
        control
    };
    Ok(entries.into_iter().map(control).collect())
}

impl Remote {
    pub fn new(framework: &str, connect: impl Fn(&Budget) -> Result<Peer> + Send + Sync + 'static) -> Self {
        Self { framework: framework.into(), connect: Box::new(connect), peer: Mutex::default() }
    }

    /// The other end's ids are unique only within one app, so each gets this prefix to be unique on the desktop.
    fn id_prefix(&self, view: &View) -> String {
        format!("{:x}/", digest((view.window.handle, &self.framework)))
    }

    /// Returns the id by which the other end knows a control.
    fn sent_id<'a>(&self, view: &View, id: &'a str) -> Result<&'a str> {
        id.strip_prefix(&self.id_prefix(view)).ok_or_else(control_is_gone)
    }

    fn ask(&self, view: &View, method: Method, budget: &Budget) -> Result<Message> {
        let Window { pid, process, class, title, rect, content, .. } = &view.window;
        let window = WindowInfo {
            natives: &view.native_windows,
            pid: *pid,
            process,
            class,
            title,
            rect: *rect,
            content: *content,
        };
        let mut kept = self.peer.lock();
        tracing::debug!(is_connected = kept.is_some(), "asking a plugin or helper");
        let connected = kept.take().map_or_else(|| (self.connect)(budget), Ok);
        let mut peer = connected.map_err(|error| error.or_dispatched(Dispatched::No))?;
        let mut reply = peer.ask(method, window, budget).map_err(|error| error.or_dispatched(Dispatched::Unknown))?;
        *kept = reply.persistent.then_some(peer);
        reply.error.take().map_or(Ok(reply), |failure| Err(refusal(failure)))
    }
}

impl ControlSource for Remote {
    fn tree(&self, view: &View, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        let reply = self.ask(view, Method::Tree { fast: !options.attributes }, budget)?;
        let nodes = reply.nodes.ok_or_else(|| broken("the reply to tree has no nodes"))?;
        let (mut controls, prefix) = (controls(nodes, &self.framework)?, self.id_prefix(view));
        for control in &mut controls {
            control.id.insert_str(0, &prefix);
            view.place(control);
        }
        Ok(Tree { controls, incomplete: None })
    }

    fn properties(&self, view: &View, id: &str, _: Option<&str>, budget: &Budget) -> Result<Vec<Property>> {
        let reply = match self.ask(view, Method::Properties { node: self.sent_id(view, id)? }, budget) {
            Err(error) if error.code == Code::Unsupported => return Ok(Vec::new()),
            reply => reply?,
        };
        let mut properties = reply.properties.ok_or_else(|| broken("the reply to properties has none"))?;
        let is_sound = |own: &Property| {
            (1..=MAX_ID_BYTES).contains(&own.id.len()) && !own.value.is_array() && !own.value.is_object()
        };
        if properties.len() > MAX_PROPERTIES || !properties.iter().all(is_sound) {
            return Err(broken(format_args!(
                "a node has at most {MAX_PROPERTIES} properties, each with an id and a plain value"
            )));
        }
        properties.iter_mut().filter(|own| own.name.is_empty()).for_each(|own| own.name = own.id.clone());
        Ok(properties)
    }

    fn edit(&self, view: &View, id: &str, property: &str, edit: &Edit, budget: &Budget) -> Result<EditOutcome> {
        let node = self.sent_id(view, id)?;
        let request = match edit {
            Edit::Set(value) => Method::Set { node, property, value },
            Edit::Clear => Method::Clear { node, property },
        };
        Ok(EditOutcome { new_id: None, verified: self.ask(view, request, budget)?.verified })
    }
}

//! One read of the trees in a window, on that window's UI thread.

use crate::diagnostics::{Diagnostics, Handle};
use crate::element::{ClientArea, window_of};
use crate::identity::{forget_dead_elements, id_of};
use crate::mirror::Element;
use crate::properties::Property;
use crate::protocol::{Node, Scalar, State, Toggle};
use crate::runtime::{Runtime, lock};
use crate::ui_thread::Window;
use crate::winrt::unbox;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

const MAX_NODES: usize = 20_000;
const MAX_DEPTH: usize = 500;
const MAX_TEXT_CHARS: usize = 1000;
/// An element's property chain is slow to get, and the app stands still meanwhile.
const TIME_FOR_ATTRIBUTES: Duration = Duration::from_secs(3);

/// In each of these lists, the first property that an element has, and that is not empty, counts.
const NAMES: [&str; 3] =
    ["Automation.AutomationProperties.Name", "Controls.TextBlock.Text", "Controls.ContentControl.Content"];
const VALUES: [&str; 2] = ["Controls.TextBox.Text", "Controls.Primitives.RangeBase.Value"];
const TOGGLES: [&str; 2] = ["Controls.Primitives.ToggleButton.IsChecked", "Controls.ToggleSwitch.IsOn"];

pub struct TreeReader {
    runtime: &'static Runtime,
    diagnostics: &'static Diagnostics,
    /// This is `None` in a fast read, which has no attributes.
    attributes_until: Option<Instant>,
    /// The index of each property in each class, or `None` if that class lacks the property.
    indexes: HashMap<(Arc<str>, &'static str), Option<u32>>,
    seen: HashSet<Handle>,
    pub nodes: Vec<Node>,
    /// The element behind each node's id.
    pub elements: HashMap<String, (Handle, Window)>,
}

/// An element that the walk has yet to visit.
struct Pending {
    handle: Handle,
    parent: Option<String>,
    depth: usize,
    is_parent_shown: bool,
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARS).collect()
}

impl TreeReader {
    pub fn new(runtime: &'static Runtime, diagnostics: &'static Diagnostics, is_fast: bool) -> Self {
        Self {
            runtime,
            diagnostics,
            attributes_until: (!is_fast).then(|| Instant::now() + TIME_FOR_ATTRIBUTES),
            indexes: HashMap::new(),
            seen: HashSet::new(),
            nodes: Vec::new(),
            elements: HashMap::new(),
        }
    }

    fn index(&mut self, handle: Handle, element: &Element, property: &'static str) -> Option<u32> {
        let look_up = || self.diagnostics.index_of(handle, &format!("{}.{property}", self.runtime.namespace));
        *self.indexes.entry((element.class.clone(), property)).or_insert_with(look_up)
    }

    fn first(&mut self, handle: Handle, element: &Element, properties: &[&'static str]) -> Option<Scalar> {
        let mut read = |property| unbox(&self.diagnostics.get(handle, self.index(handle, element, property)?)?);
        properties.iter().find_map(|property| read(property).filter(|value| *value != Scalar::Text(String::new())))
    }

    /// An element's attributes are the properties that the app has set or bound on it.
    fn attributes(&self, handle: Handle) -> BTreeMap<String, String> {
        let all = Property::all(self.runtime, self.diagnostics, handle).unwrap_or_default();
        let set = all.into_iter().filter(|own| own.is_bound() || (own.is_local() && !own.is_read_only));
        let text = |value: Option<Scalar>| value.map(|value| shortened(&value.to_markup())).unwrap_or_default();
        set.filter(|own| own.id != "Password").map(|own| (own.id, text(own.value))).collect()
    }

    /// Fills in what the element's class and properties tell.
    fn describe(&mut self, handle: Handle, element: &Element) -> Node {
        let password = self.index(handle, element, "Controls.PasswordBox.Password").is_some();
        let mut first = |properties: &[_]| self.first(handle, element, properties);
        let text = |value: Scalar| shortened(&value.to_markup());
        let is_true = |value| value == Scalar::Boolean(true);
        Node {
            control_type: element.class.rsplit('.').next().unwrap_or_default().into(),
            class_name: element.class.to_string(),
            automation_id: first(&["Automation.AutomationProperties.AutomationId"])
                .map_or_else(|| shortened(&element.name), text),
            name: first(&NAMES).map(text),
            value: first(&VALUES).map(text),
            disabled: first(&["Controls.Control.IsEnabled"]) == Some(Scalar::Boolean(false)),
            password,
            state: State {
                toggle: first(&TOGGLES).map(|value| if is_true(value) { Toggle::On } else { Toggle::Off }),
                selected: first(&["Controls.Primitives.SelectorItem.IsSelected"]).map(is_true),
                offscreen: false,
            },
            ..Node::default()
        }
    }

    /// The walk does not recurse, since the stack is the app's.
    fn walk(&mut self, root: Handle, window: Window) {
        let area = ClientArea::of(window);
        let mut pending = vec![Pending { handle: root, parent: None, depth: 0, is_parent_shown: true }];
        while let Some(Pending { handle, parent, depth, is_parent_shown }) = pending.pop() {
            // Reading a property can make the runtime call back, so the mirror is not kept locked.
            let element = lock(&self.runtime.mirror).get(handle).filter(|_| self.seen.insert(handle));
            let (Some(element), Some(object)) = (element, self.diagnostics.object(handle)) else { continue };
            let id = id_of(handle, &object);
            let bounds = is_parent_shown.then(|| (self.runtime.bounds_of)(&object)).flatten();
            let is_shown = bounds.is_some() || parent.is_none();
            let (rect, is_outside) = is_shown.then(|| area.locate(bounds)).unzip();

            let host = parent.is_none().then_some(window.0);
            let mut node = Node { id: id.clone(), parent, host, rect, ..self.describe(handle, &element) };
            node.state.offscreen = is_outside.unwrap_or(true);
            match self.attributes_until {
                Some(until) if Instant::now() < until => node.attributes = self.attributes(handle),
                Some(_) => node.omitted = Some("its attributes, for want of time".into()),
                None => {}
            }

            let has_room = depth < MAX_DEPTH && self.nodes.len() + pending.len() + element.children.len() < MAX_NODES;
            if has_room {
                let visit = |child: &Handle| Pending {
                    handle: *child,
                    parent: Some(id.clone()),
                    depth: depth + 1,
                    is_parent_shown: is_shown,
                };
                pending.extend(element.children.iter().rev().map(visit));
            } else if !element.children.is_empty() {
                node.omitted = Some(format!("what lies beyond {MAX_NODES} nodes or {MAX_DEPTH} levels"));
            }
            self.nodes.push(node);
            self.elements.insert(id, (handle, window));
        }
    }

    /// Adds those of this thread's trees that lie in one of `windows`.
    pub fn add(mut self, thread: u32, windows: &[Window]) -> Self {
        let roots = lock(&self.runtime.mirror).roots_of(thread);
        for root in roots {
            let window = self.diagnostics.object(root).and_then(|object| window_of(&object));
            if let Some(window) = window.filter(|window| windows.contains(window)) {
                self.walk(root, window);
            }
        }
        forget_dead_elements(|handle| self.seen.contains(&handle));
        self
    }
}

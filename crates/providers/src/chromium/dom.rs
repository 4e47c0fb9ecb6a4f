//! Turns the DevTools protocol's DOM snapshot into a tree. Nothing here talks to a browser.

use deskglove_model::control::{Internal, Toggle};
use deskglove_model::live::{MAX_DEPTH, MAX_NODES};
use deskglove_model::{Control, Point, Rect};
use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};

pub const STYLES: [&str; 4] = ["visibility", "border-left-width", "border-top-width", "-webkit-text-security"];
pub const TEXT: &str = "#text";
const MAX_TEXT_NODES: usize = 200_000;
const ELEMENT_NODE: i64 = 1;
const TEXT_NODE: i64 = 3;
const DOCUMENT_NODE: i64 = 9;
/// The children of these elements are left out, since they are code or the element's value.
const LEAVES: [&str; 6] = ["input", "noscript", "script", "style", "template", "textarea"];

/// A column that only some nodes have an entry in.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Rare {
    index: Vec<usize>,
    value: Vec<i64>,
}

impl Rare {
    fn has(&self, node: usize) -> bool {
        self.index.binary_search(&node).is_ok()
    }

    fn get(&self, node: usize) -> Option<i64> {
        self.value.get(self.index.binary_search(&node).ok()?).copied()
    }
}

/// A document's nodes, as columns in document order. A text is an index into `Snapshot::strings`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Nodes {
    parent_index: Vec<i64>,
    node_type: Vec<i64>,
    node_name: Vec<i64>,
    node_value: Vec<i64>,
    backend_node_id: Vec<i64>,
    attributes: Vec<Vec<i64>>,
    text_value: Rare,
    input_value: Rare,
    input_checked: Rare,
    option_selected: Rare,
    content_document_index: Rare,
    pseudo_type: Rare,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Layout {
    node_index: Vec<usize>,
    styles: Vec<Vec<i64>>,
    /// Each box in screen pixels, counted from the document's corner.
    bounds: Vec<[f64; 4]>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    #[serde(rename = "documentURL")]
    url: i64,
    title: i64,
    frame_id: i64,
    nodes: Nodes,
    layout: Layout,
    scroll_offset_x: f64,
    scroll_offset_y: f64,
}

#[derive(Deserialize)]
pub struct Snapshot {
    documents: Vec<Document>,
    strings: Vec<String>,
}

/// The documents of one process, and those of other processes in its frames.
pub struct Capture {
    pub snapshot: Snapshot,
    /// The loader id of each frame.
    pub loaders: HashMap<String, String>,
    /// The captures of other processes, by the node that holds their frame.
    pub inner: HashMap<i64, Capture>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Fast,
    Full,
    /// Keeps the spaces between elements, and allows far larger pages.
    Text,
}

/// Where a document lies.
#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    corner: Point,
    viewport: Rect,
}

struct Reader {
    detail: Detail,
    scale: f64,
    controls: Vec<Control>,
}

/// Returns a node's tag in lower case, or a name such as `#text`.
pub fn tag_of(node: &Control) -> &str {
    node.internal.own_type.as_deref().unwrap_or_default()
}

fn new_node(tag: String, name: String, attributes: BTreeMap<String, String>) -> Control {
    let internal = Internal {
        framework: "chromium".into(),
        own_type: Some(tag),
        attributes,
        in_page: true,
        ..Internal::default()
    };
    Control { name, enabled: true, internal, ..Control::default() }
}

impl Snapshot {
    fn text(&self, place: i64) -> &str {
        usize::try_from(place).ok().and_then(|place| self.strings.get(place)).map_or("", String::as_str)
    }

    fn element(&self, nodes: &Nodes, index: usize, tag: String) -> Control {
        let pairs = nodes.attributes.get(index).map_or(&[][..], |pairs| pairs.as_chunks::<2>().0);
        let attributes: BTreeMap<String, String> =
            pairs.iter().map(|[name, value]| (self.text(*name).into(), self.text(*value).into())).collect();
        let attribute = |name: &str| attributes.get(name).cloned();
        let kind = attribute("type").filter(|_| tag == "input").unwrap_or_default().to_lowercase();
        let name = ["aria-label", "alt", "title"].into_iter().find_map(attribute).unwrap_or_default();
        let mut node = Control {
            class_name: attribute("class").unwrap_or_default(),
            automation_id: attribute("id").unwrap_or_default(),
            enabled: !attributes.contains_key("disabled"),
            password: kind == "password",
            ..new_node(tag, name, attributes)
        };
        match kind.as_str() {
            "checkbox" => {
                node.state.toggle = Some(if nodes.input_checked.has(index) { Toggle::On } else { Toggle::Off })
            }
            "radio" => node.state.selected = Some(nodes.input_checked.has(index)),
            _ if tag_of(&node) == "option" => node.state.selected = Some(nodes.option_selected.has(index)),
            _ => {
                node.value =
                    nodes.input_value.get(index).or(nodes.text_value.get(index)).map(|value| self.text(value).into())
            }
        }
        node
    }

    /// Returns `None` for what is not worth showing, such as a comment or blank text.
    fn node(&self, document: &Document, index: usize, detail: Detail) -> Option<Control> {
        let nodes = &document.nodes;
        let tag = self.text(*nodes.node_name.get(index)?).to_lowercase();
        match *nodes.node_type.get(index)? {
            ELEMENT_NODE if !nodes.pseudo_type.has(index) => Some(self.element(nodes, index, tag)),
            TEXT_NODE => {
                let text = self.text(*nodes.node_value.get(index)?);
                let name = if detail == Detail::Text { text } else { text.trim() };
                (!name.is_empty()).then(|| new_node(tag, name.into(), BTreeMap::new()))
            }
            DOCUMENT_NODE => {
                let attributes = [("url".into(), self.text(document.url).into())].into();
                Some(new_node(tag, self.text(document.title).into(), attributes))
            }
            _ => None,
        }
    }
}

impl Reader {
    /// Gives a list the text of its chosen option as its value. A closed list shows that text, though the text has no
    /// box.
    fn note_choice(&mut self, option: usize, text: &str) {
        let is_chosen =
            tag_of(&self.controls[option]) == "option" && self.controls[option].state.selected == Some(true);
        let mut earlier = self.controls[..option].iter_mut().rev();
        if let Some(list) = is_chosen.then(|| earlier.find(|node| tag_of(node) == "select")).flatten() {
            list.value.get_or_insert(text.trim().into());
        }
    }

    fn document(&mut self, capture: &Capture, which: usize, place: Place) -> Option<()> {
        let Capture { snapshot, loaders, inner } = capture;
        let document = snapshot.documents.get(which)?;
        let (nodes, layout, loader) =
            (&document.nodes, &document.layout, loaders.get(snapshot.text(document.frame_id))?);
        let boxes: HashMap<usize, usize> =
            layout.node_index.iter().copied().zip(0..layout.bounds.len()).rev().collect();
        let style =
            |index: usize, which: usize| Some(snapshot.text(*layout.styles.get(*boxes.get(&index)?)?.get(which)?));
        let most = if self.detail == Detail::Text { MAX_TEXT_NODES } else { MAX_NODES };
        // For each node that may have children, this maps its index in the snapshot to its index in the tree.
        let mut placed = HashMap::<i64, usize>::new();
        for (index, (parent, id)) in nodes.parent_index.iter().zip(&nodes.backend_node_id).enumerate() {
            let parent = placed.get(parent).copied();
            let Some(mut node) = snapshot.node(document, index, self.detail).filter(|_| parent.is_some() || index == 0)
            else {
                continue;
            };
            let depth = parent.map_or(place.depth, |parent| self.controls[parent].depth + 1);
            if self.controls.len() >= most || depth > MAX_DEPTH {
                self.controls[parent?].omitted = Some(format!("what lies beyond {most} nodes or {MAX_DEPTH} levels"));
                continue;
            }
            let on_screen = |[x, y, width, height]: [f64; 4]| {
                let left = f64::from(place.corner.x) + x - document.scroll_offset_x;
                let top = f64::from(place.corner.y) + y - document.scroll_offset_y;
                Rect::at(left.round() as i32, top.round() as i32, width.round() as i32, height.round() as i32)
            };
            let is_visible = |_: &&usize| style(index, 0).is_none_or(|visibility| visibility == "visible");
            node.rect = boxes.get(&index).filter(is_visible).map(|place| on_screen(layout.bounds[*place]));
            if index == 0 {
                node.rect = Some(place.viewport);
            }
            node.state.offscreen = node.rect.and_then(|rect| rect.intersect(&place.viewport)).is_none().then_some(true);
            node.internal.viewport = place.viewport;
            if index > 0 && style(index, 3).is_some_and(|mask| ["circle", "disc", "square"].contains(&mask)) {
                node.password = true;
                if tag_of(&node) == TEXT {
                    node.name.clear();
                }
            }
            if self.detail == Detail::Fast {
                node.internal.attributes.clear();
            }
            if let Some(parent) = parent.filter(|_| tag_of(&node) == TEXT) {
                self.note_choice(parent, &node.name);
            }
            placed.extend((!LEAVES.contains(&tag_of(&node))).then_some((index as i64, self.controls.len())));
            let rect = node.rect.unwrap_or_default();
            self.controls.push(Control { id: format!("{loader}/{id}"), depth, ..node });

            let own_content = nodes.content_document_index.get(index).map(|content| (capture, content as usize));
            if let Some((capture, content)) = own_content.or(inner.get(id).map(|capture| (capture, 0))) {
                let [left, top] = [1, 2].map(|which| {
                    let width = style(index, which).and_then(|width| width.strip_suffix("px")?.parse::<f64>().ok());
                    (width.unwrap_or_default() * self.scale).round() as i32
                });
                let corner = Point { x: rect.left.saturating_add(left), y: rect.top.saturating_add(top) };
                let viewport = rect.intersect(&place.viewport).unwrap_or_default();
                self.document(capture, content, Place { depth: depth + 1, corner, viewport });
            }
        }
        Some(())
    }
}

/// Builds the tree of a page that lies at `area` on the screen. An id consists of the document's loader id, a slash,
/// and the browser's id of the node.
pub fn controls(capture: &Capture, area: Rect, scale: f64, detail: Detail) -> Vec<Control> {
    let mut reader = Reader { detail, scale, controls: Vec::new() };
    reader.document(capture, 0, Place { depth: 0, corner: Point { x: area.left, y: area.top }, viewport: area });
    reader.controls
}

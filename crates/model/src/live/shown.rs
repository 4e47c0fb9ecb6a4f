//! Nodes and events as text and as XML, for people and scripts.

use super::patch::fields;
use super::{Event, NodeFields};
use crate::text::{markup_escaped, quoted};
use serde_json::Value;

/// Returns an app's word as it is, or in quotes if it could pass for several words.
fn word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-.:#".contains(c));
    if is_plain { text.into() } else { quoted(text) }
}

fn bare(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Returns a node's fields without its attributes, and with its rectangle and state spread out into their own fields.
fn flat_fields(node: &NodeFields) -> Vec<(String, Value)> {
    let flatten = |(name, value): (String, Value)| match value {
        _ if name == "attributes" => Vec::new(),
        Value::Object(inner) => inner.into_iter().collect(),
        Value::Null => Vec::new(),
        value => vec![(name, value)],
    };
    fields(node).into_iter().flat_map(flatten).collect()
}

/// `Button "Save" [gtk3] (10,20 80x30) automation_id=save disabled key=a1f…`
pub fn line(key: &str, node: &NodeFields) -> String {
    let mut parts = vec![word(&node.control_type)];
    parts.extend((!node.name.is_empty()).then(|| quoted(&node.name)));
    parts.push(format!("[{}]", word(&node.framework)));
    parts.extend(node.rect.map(|rect| format!("({},{} {}x{})", rect.left, rect.top, rect.width(), rect.height())));
    let shown_above = ["control_type", "name", "framework", "left", "top", "right", "bottom"];
    for (name, value) in flat_fields(node).into_iter().filter(|(name, _)| !shown_above.contains(&name.as_str())) {
        parts.push(if value == true { name } else { format!("{name}={}", word(&bare(&value))) });
    }
    parts.extend(node.attributes.iter().map(|(name, value)| format!("@{}={}", word(name), word(value))));
    parts.push(format!("key={}", word(key)));
    parts.join(" ")
}

/// Describes a node with just enough to recognise it.
pub fn label(key: &str, node: &NodeFields) -> String {
    format!("{} {} key={}", word(&node.control_type), quoted(&node.name), word(key))
}

/// `subject` is the label of the node that a change or removal is about.
pub fn event_line(event: &Event, subject: &str) -> String {
    let named = |key: &Option<String>| key.as_deref().map_or("none".into(), word);
    match event {
        Event::Added { key, parent, node, .. } => format!("+ {} parent={}", line(key, node), named(parent)),
        Event::Removed { .. } => format!("- {subject}"),
        Event::Changed { changes, moved, .. } => {
            let changes = changes.iter().map(|(name, change)| format!("{name} {} -> {}", change.old, change.new));
            let moved = moved
                .iter()
                .map(|moved| format!("moved to {} after {}", named(&moved.to.parent), named(&moved.to.after)));
            format!("~ {subject}: {}", changes.chain(moved).collect::<Vec<_>>().join("; "))
        }
    }
}

/// Writes an XML attribute. Line ends are escaped, since a parser would turn them into spaces.
fn attribute(name: &str, value: &str) -> String {
    let value = markup_escaped(value).replace('\n', "&#10;").replace('\r', "&#13;").replace('\t', "&#9;");
    format!(r#" {name}="{value}""#)
}

/// A start tag with the node's fields, and its `attribute` elements.
pub fn xml_start(tag: &str, keys: &[(&str, Option<&str>)], node: &NodeFields) -> String {
    let fields: String = flat_fields(node).iter().map(|(name, value)| attribute(name, &bare(value))).collect();
    let element = |(name, value): (&String, &String)| {
        format!("<attribute{}{}/>", attribute("name", name), attribute("value", value))
    };
    format!("<{tag}{}{fields}>{}", xml_keys(keys), node.attributes.iter().map(element).collect::<String>())
}

fn xml_keys(keys: &[(&str, Option<&str>)]) -> String {
    keys.iter().filter_map(|(name, key)| Some(attribute(name, (*key)?))).collect()
}

pub fn event_xml(event: &Event) -> String {
    match event {
        Event::Added { key, parent, after, node } => {
            let keys = [("key", Some(&**key)), ("parent", parent.as_deref()), ("after", after.as_deref())];
            xml_start("added", &keys, node) + "</added>"
        }
        Event::Removed { key, parent } => {
            format!("<removed{}/>", xml_keys(&[("key", Some(&**key)), ("parent", parent.as_deref())]))
        }
        Event::Changed { key, parent, changes, moved } => {
            let fields = changes.iter().map(|(name, change)| {
                let [old, new] = [&change.old, &change.new].map(|value| (!value.is_null()).then(|| bare(value)));
                format!(
                    "<field{}/>",
                    xml_keys(&[("name", Some(&**name)), ("old", old.as_deref()), ("new", new.as_deref())])
                )
            });
            let places =
                moved.iter().flat_map(|moved| [("from", &moved.from), ("to", &moved.to)]).map(|(tag, place)| {
                    format!(
                        "<{tag}{}/>",
                        xml_keys(&[("parent", place.parent.as_deref()), ("after", place.after.as_deref())])
                    )
                });
            let keys = xml_keys(&[("key", Some(&**key)), ("parent", parent.as_deref())]);
            format!("<changed{keys}>{}</changed>", fields.chain(places).collect::<String>())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_apps_text_cannot_forge_a_line_or_an_element() {
        let mut node = NodeFields { control_type: "a b".into(), name: "\"/>\n\u{1}".into(), ..NodeFields::default() };
        node.attributes.insert("x\n".into(), "<".into());
        assert_eq!(line("k", &node), r#""a b" "\"/>\n\u0001" [""] @"x\n"="<" key=k"#);
        let expected = "<node control_type=\"a b\" name=\"&quot;/&gt;&#10;\u{fffd}\" framework=\"\"><attribute name=\"x&#10;\" value=\"&lt;\"/>";
        assert_eq!(xml_start("node", &[], &node), expected);
    }
}

//! Prints trees, events and lists of frameworks in each format.

use clap::ValueEnum;
use deskglove_model::live::{Entry, Event, shown};
use deskglove_model::text::{markup_escaped, quoted};
use serde::Serialize;
use serde_json::json;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Xml,
}

/// A node in the JSON format, without its children.
#[derive(Serialize)]
struct JsonNode<'a, N> {
    #[serde(flatten)]
    node: &'a N,
    key: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    mark: Option<u64>,
}

/// `marks` holds the number that a node has in a picture, if any.
pub fn tree(out: &mut dyn Write, format: Format, tree: &[Entry], marks: &[Option<u64>]) -> io::Result<()> {
    let end_tag = if format == Format::Json { "]}" } else { "</node>" };
    for (position, Entry { key, depth, node }) in tree.iter().enumerate() {
        let (indent, mark) = ("  ".repeat(*depth as usize), marks.get(position).copied().flatten());
        match format {
            Format::Text => {
                let mark = mark.map(|mark| format!("[{mark}] ")).unwrap_or_default();
                writeln!(out, "{indent}{mark}{}", shown::line(key, node))?;
                continue;
            }
            Format::Json => {
                // The children are written by hand, since a tree can be too deep for nested values.
                let text = json!(JsonNode { node, key: key.as_str(), mark }).to_string();
                write!(out, r#"{indent}{},"children":["#, &text[..text.len() - 1])?;
            }
            Format::Xml => {
                let mark = mark.map(|mark| mark.to_string());
                write!(
                    out,
                    "{indent}{}",
                    shown::xml_start("node", &[("key", Some(key.as_str())), ("mark", mark.as_deref())], node)
                )?;
            }
        }
        let next_depth = tree.get(position + 1).map(|next| next.depth);
        let closed = (depth + 1 - next_depth.unwrap_or_default()) as usize;
        let comma = if format == Format::Json && closed > 0 && next_depth.is_some() { "," } else { "" };
        writeln!(out, "{}{comma}", end_tag.repeat(closed))?;
    }
    Ok(())
}

/// Prints one line for each event. `trees` holds the tree before the events and the tree after them.
pub fn events(out: &mut dyn Write, format: Format, events: &[Event], trees: [&[Entry]; 2]) -> io::Result<()> {
    let nodes: HashMap<_, _> = trees.into_iter().flatten().map(|entry| (&entry.key, &entry.node)).collect();
    for event in events {
        let (Event::Added { key, .. } | Event::Changed { key, .. } | Event::Removed { key, .. }) = event;
        let line = match format {
            Format::Text => {
                shown::event_line(event, &nodes.get(key).map(|node| shown::label(key, node)).unwrap_or_default())
            }
            Format::Json => json!(event).to_string(),
            Format::Xml => shown::event_xml(event),
        };
        writeln!(out, "{line}")?;
    }
    out.flush()
}

pub fn frameworks(out: &mut dyn Write, format: Format, tree: &[Entry]) -> io::Result<()> {
    let mut counts = BTreeMap::<&str, usize>::new();
    tree.iter().for_each(|entry| *counts.entry(&entry.node.framework).or_default() += 1);
    let each =
        |line: fn(&str, usize) -> String| counts.iter().map(|(name, nodes)| line(name, *nodes)).collect::<Vec<_>>();
    let text = match format {
        Format::Text => each(|name, nodes| format!("{} ({nodes} nodes)", quoted(name).trim_matches('"'))).join("\n"),
        Format::Json => {
            format!("[{}]", each(|name, nodes| json!({ "name": name, "nodes": nodes }).to_string()).join(","))
        }
        Format::Xml => {
            let elements =
                each(|name, nodes| format!(r#"<framework name="{}" nodes="{nodes}"/>"#, markup_escaped(name)));
            format!("<frameworks>{}</frameworks>", elements.concat())
        }
    };
    writeln!(out, "{text}")
}

//! Writes what a page shows as plain HTML again: without hidden parts, and with what each field holds now.

use super::dom::{TEXT, tag_of};
use deskglove_model::Control;
use deskglove_model::control::Toggle;
use deskglove_model::text::markup_escaped;

const KEPT_ATTRIBUTES: [&str; 6] = ["alt", "colspan", "href", "rowspan", "src", "start"];
const WITHOUT_END_TAG: [&str; 4] = ["br", "col", "hr", "img"];
/// Written as they are, these would end the document or hide their content from a parser.
const CONTAINERS: [&str; 7] = ["#document", "body", "frame", "frameset", "html", "iframe", "object"];

fn field(node: &Control) -> Option<String> {
    Some(match (tag_of(node), node.state.toggle, node.state.selected) {
        _ if node.password => "password".into(),
        ("input", Some(Toggle::On), _) | ("input", _, Some(true)) => "x".into(),
        ("input", Some(_), _) | ("input", _, Some(false)) => " ".into(),
        ("input" | "select" | "textarea", ..) => markup_escaped(node.value.as_deref().unwrap_or_default()),
        _ => return None,
    })
}

pub fn of(tree: &[Control]) -> String {
    // An element without a box of its own may still hold ones that have.
    let (mut shows, mut depth_of_next_shown) = (vec![false; tree.len()], 0);
    for (node, shows) in tree.iter().zip(&mut shows).rev() {
        *shows = node.rect.is_some() || depth_of_next_shown > node.depth;
        depth_of_next_shown = if *shows { node.depth } else { depth_of_next_shown.min(node.depth) };
    }
    let (mut html, mut open, mut skipped_below) = (String::new(), Vec::<(u32, &str)>::new(), u32::MAX);
    for (node @ Control { depth, .. }, shows) in tree.iter().zip(shows) {
        if *depth > skipped_below {
            continue;
        }
        while let Some((_, tag)) = open.pop_if(|(open_depth, _)| *open_depth >= *depth) {
            html += &format!("</{tag}>");
        }
        skipped_below = *depth;
        match (tag_of(node), field(node)) {
            _ if !shows => {}
            (TEXT, _) => html += &markup_escaped(&node.name),
            (_, Some(content)) => html += &format!(" ⟦{content}⟧ "),
            (tag, None) => {
                let is_plain = !CONTAINERS.contains(&tag) && tag.bytes().all(|byte| byte.is_ascii_alphanumeric());
                let tag = if is_plain {
                    tag
                } else if tag.contains('-') {
                    "span"
                } else {
                    "div"
                };
                let kept =
                    node.internal.attributes.iter().filter(|(name, value)| {
                        KEPT_ATTRIBUTES.contains(&name.as_str()) && !value.starts_with("data:")
                    });
                let kept: String =
                    kept.map(|(name, value)| format!(r#" {name}="{}""#, markup_escaped(value))).collect();
                html += &format!("<{tag}{kept}>");
                open.extend((!WITHOUT_END_TAG.contains(&tag)).then_some((*depth, tag)));
                skipped_below = u32::MAX;
            }
        }
    }
    html
}

//! Renders a tree as text to read: Markdown for a page, and plain lines for a window.

use crate::control::{Markup, Toggle, descendants};
use crate::{Control, ControlType};

/// Deeper nesting is flattened, which bounds the recursion.
const MAX_NESTING: u32 = 100;

pub fn render(controls: &[Control]) -> String {
    let mut out = String::new();
    render_all(controls, 0, &mut out);
    out.trim().to_owned()
}

/// Yields each outermost control of `controls` with its descendants.
fn siblings(mut controls: &[Control]) -> impl Iterator<Item = (&Control, &[Control])> {
    std::iter::from_fn(move || {
        let first = controls.first()?;
        let below = descendants(controls, 0);
        controls = &controls[1 + below.len()..];
        Some((first, below))
    })
}

fn render_all(controls: &[Control], nesting: u32, out: &mut String) {
    if nesting > MAX_NESTING {
        controls.iter().for_each(|control| out.push_str(own_text(control)));
        return;
    }
    for (control, below) in siblings(controls).filter(|(control, _)| !control.internal.hidden) {
        render_one(control, below, nesting + 1, out);
    }
}

fn own_text(control: &Control) -> &str {
    control.value.as_deref().unwrap_or(&control.name)
}

fn content(control: &Control, below: &[Control], nesting: u32) -> String {
    let mut inner = String::new();
    render_all(below, nesting, &mut inner);
    if inner.trim().is_empty() { own_text(control) } else { &inner }.trim().to_owned()
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Ends the text so far with `count` line breaks.
fn break_lines(out: &mut String, count: usize) {
    let present = out.chars().rev().take_while(|c| *c == '\n').count();
    out.extend(std::iter::repeat_n('\n', count.saturating_sub(present)));
}

fn put(out: &mut String, text: &str, breaks: usize) {
    if !text.is_empty() {
        break_lines(out, breaks);
        out.push_str(text);
        break_lines(out, breaks);
    }
}

fn render_one(control: &Control, below: &[Control], nesting: u32, out: &mut String) {
    use ControlType::*;
    let inner = || content(control, below, nesting);
    match (&control.internal.markup, control.control_type) {
        (Some(Markup::Heading(level)), _) => {
            put(out, &format!("{} {}", "#".repeat(usize::from(*level).clamp(1, 6)), one_line(&inner())), 2);
        }
        (Some(Markup::Link(url)), _) => {
            out.push_str(&format!("[{}]({})", one_line(&inner()).replace(']', "\\]"), url.replace(')', "%29")));
        }
        (Some(Markup::Inline), _) => out.push_str(own_text(control)),
        (Some(Markup::Block), _) => put(out, &inner(), 2),
        (_, ListItem) => put(out, &list_item(&inner()), 1),
        (_, List) => put(out, &inner(), 2),
        (_, Table) if below.iter().any(|row| row.internal.markup == Some(Markup::Row)) => {
            put(out, &table(below, nesting), 2)
        }
        (_, Edit | ComboBox | Spinner | Slider | ProgressBar) => {
            let value = if control.password { "(hidden)" } else { control.value.as_deref().unwrap_or_default() };
            let labelled = !control.name.is_empty() && control.name != value;
            put(out, &if labelled { format!("{}: {value}", control.name) } else { value.to_owned() }, 1);
        }
        (_, CheckBox | RadioButton) => {
            let on = control.state.toggle == Some(Toggle::On) || control.state.selected == Some(true);
            put(out, &format!("[{}] {}", if on { 'x' } else { ' ' }, control.name), 1);
        }
        (_, Image) if !control.name.is_empty() => out.push_str(&format!("![{}]", one_line(&control.name))),
        (_, Text | Button | DataItem | HeaderItem | Hyperlink) => put(out, &inner(), 1),
        (_, TabItem | MenuItem | TreeItem | StatusBar | ToolTip) => {
            put(out, &control.name, 1);
            let inner = inner();
            if inner != control.name {
                put(out, &inner, 1);
            }
        }
        _ => render_all(below, nesting, out),
    }
}

fn list_item(text: &str) -> String {
    let numbered = text.split_once(". ").is_some_and(|(number, _)| number.parse::<u32>().is_ok());
    let body = text.trim_start_matches(['•', '◦', '▪', '■', ' ']).replace("\n\n", "\n").replace('\n', "\n  ");
    if numbered { body } else { format!("- {body}") }
}

fn table(below: &[Control], nesting: u32) -> String {
    let mut lines = Vec::new();
    let mut position = 0;
    while let Some(skipped) = below[position..].iter().position(|row| row.internal.markup == Some(Markup::Row)) {
        let row = descendants(below, position + skipped);
        position += skipped + 1 + row.len();
        let cells: Vec<_> =
            siblings(row).map(|(cell, inner)| one_line(&content(cell, inner, nesting)).replace('|', "\\|")).collect();
        lines.push(format!("| {} |", cells.join(" | ")));
        if lines.len() == 1 {
            lines.push(format!("|{}", " --- |".repeat(cells.len())));
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ControlType::*;
    use crate::control::{Internal, sample};

    #[test]
    fn a_page_becomes_markdown() {
        let marked = |depth, kind, name, markup| Control {
            internal: Internal { markup: Some(markup), ..Internal::default() },
            ..sample(depth, kind, name)
        };
        let page = [
            marked(0, Document, "Title", Markup::Page),
            marked(1, Text, "Fruit", Markup::Heading(2)),
            marked(1, Group, "", Markup::Block),
            marked(2, Text, "See ", Markup::Inline),
            marked(2, Hyperlink, "this", Markup::Link("a.html".into())),
            sample(1, List, ""),
            sample(2, ListItem, ""),
            marked(3, Text, "• ", Markup::Inline),
            marked(3, Text, "pear", Markup::Inline),
            sample(1, Table, ""),
            marked(2, Group, "", Markup::Row),
            sample(3, HeaderItem, "a|b"),
            marked(2, Group, "", Markup::Row),
            sample(3, DataItem, "1"),
        ];
        assert_eq!(render(&page), "## Fruit\n\nSee [this](a.html)\n\n- pear\n\n| a\\|b |\n| --- |\n| 1 |");
    }
}

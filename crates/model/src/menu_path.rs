//! A way through menus, such as `Edit > Preferences`.

use crate::text::{as_it_looks, looks_the_same};
use crate::{Control, Error, Result};

const MAX_LEVELS: usize = 8;
const SHORTCUT_STARTS: [&str; 4] = [" ctrl+", " alt+", " shift+", "\t"];

/// Splits a path into the names of its items. Where some separator has spaces around it, one without is part of a name.
pub fn parse(path: &str) -> Result<Vec<String>> {
    let path =
        [" -> ", " → ", " › ", " ▸ "].into_iter().fold(path.to_owned(), |path, arrow| path.replace(arrow, " > "));
    let names: Vec<_> =
        path.split(if path.contains(" > ") { " > " } else { ">" }).map(|name| name.trim().to_owned()).collect();
    if names.len() > MAX_LEVELS || names.iter().any(String::is_empty) {
        let problem = format_args!("must be at most {MAX_LEVELS} names, such as \"Edit > Preferences\"");
        return Err(Error::invalid("menu", problem));
    }
    Ok(names)
}

/// An item's name in lower case, without the shortcut that some apps append.
fn without_shortcut(name: &str) -> String {
    let name = name.to_lowercase();
    let end = SHORTCUT_STARTS.iter().filter_map(|start| name.find(start)).min().unwrap_or(name.len());
    as_it_looks(&name[..end]).trim().into()
}

/// Whether the item ends in an ellipsis, by which menus say that a dialog follows.
pub fn promises_a_dialog(item: &Control) -> bool {
    without_shortcut(&item.name).ends_with("...")
}

/// Returns the items that `name` names. An exact name wins over one in another case, and that over one whose ellipsis
/// was left out.
pub fn named<'a>(items: &'a [Control], name: &str) -> Vec<&'a Control> {
    let bare = |name: &str| without_shortcut(name).trim_end_matches(['.', ' ']).to_owned();
    let rules: [&dyn Fn(&Control) -> bool; 3] = [
        &|item| looks_the_same(&item.name, name),
        &|item| without_shortcut(&item.name) == without_shortcut(name),
        &|item| bare(&item.name) == bare(name),
    ];
    let mut matches = rules.into_iter().map(|rule| Vec::from_iter(items.iter().filter(|item| rule(item))));
    matches.find(|matches| !matches.is_empty()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ControlType::MenuItem;
    use crate::control::sample;

    #[test]
    fn a_path_is_split_as_people_write_it() {
        for path in ["Edit > Find", "Edit>Find", " Edit  →  Find ", "Edit -> Find"] {
            assert_eq!(parse(path).unwrap(), ["Edit", "Find"]);
        }
        assert_eq!(parse("Convert > a->b").unwrap(), ["Convert", "a->b"]);
        assert!(["", "Edit >", "> Find"].iter().all(|path| parse(path).is_err()));
    }

    #[test]
    fn an_ellipsis_and_a_shortcut_may_be_left_out_unless_that_names_another_item() {
        let items = ["Save", "Save…", "Open...\tCtrl+O", "New tab Ctrl+T"].map(|name| sample(0, MenuItem, name));
        let found = |name| Vec::from_iter(named(&items, name).into_iter().map(|item| item.name.as_str()));
        assert_eq!([found("save"), found("Save..."), found("Open")], [["Save"], ["Save…"], ["Open...\tCtrl+O"]]);
        assert_eq!([found("New Tab"), found("New")], [vec!["New tab Ctrl+T"], vec![]]);
    }
}

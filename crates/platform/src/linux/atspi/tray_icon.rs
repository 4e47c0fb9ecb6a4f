//! The tree of a tray icon. Few toolkits describe an icon, so its control is made from its window, and only its menus
//! come from the app.

use crate::View;
use deskglove_model::control::Tree;
use deskglove_model::{Code, Control, ControlAction, ControlType, Result};

fn id_of_button(view: &View) -> String {
    format!("tray-icon-{}", view.window.handle)
}

pub fn is_button(view: &View, id: &str) -> bool {
    view.window.is_tray_icon() && id == id_of_button(view)
}

pub fn button(view: &View) -> Control {
    let mut button = Control {
        id: id_of_button(view),
        control_type: ControlType::Button,
        name: view.window.title.clone(),
        rect: Some(view.window.content),
        enabled: true,
        actions: vec![ControlAction::Invoke],
        ..Control::default()
    };
    view.place(&mut button);
    button
}

/// Hangs what `read_popups` gives under the icon's button. An open menu that the app does not describe is an error, so
/// that the menu is read from its pixels and is not taken to be empty.
pub fn tree(view: &View, read_popups: impl FnOnce() -> Result<Tree>) -> Result<Tree> {
    // The app is asked even while it has no menu open. That starts the listening to its events, and some toolkits' menus
    // are known only by the event with which they open.
    let mut tree = match read_popups() {
        Err(error) if error.code == Code::Unsupported && view.popups.is_empty() => Tree::default(),
        read => read?,
    };
    tree.controls.iter_mut().for_each(|control| control.depth += 1);
    tree.controls.insert(0, button(view));
    Ok(tree)
}

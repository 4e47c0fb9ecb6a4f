//! Works out why a window has no tree, from its class.

use deskglove_model::{Advice, Code, Error, Window};

/// The start of a window's class, why such a window may show no controls, and what helps.
const TOOLKITS: [(&str, &str, Advice); 6] = [
    (
        "Chrome_WidgetWin",
        "this Chromium or Electron app has its accessibility off",
        Advice::RelaunchWithRendererAccessibility,
    ),
    ("SunAwt", "Java describes them only through its Access Bridge, which deskglove does not read", Advice::UsePixels),
    ("gdk", "this GTK app does not support UI Automation", Advice::UsePixels),
    ("TkTopLevel", "Tk has no accessibility support", Advice::UsePixels),
    ("SDL_app", "SDL has no accessibility support", Advice::UsePixels),
    ("GLFW", "GLFW has no accessibility support", Advice::UsePixels),
];

/// The error for a window with nothing in its tree. `incomplete` says why the tree was not read to its end, if so.
pub fn missing_tree(window: &Window, incomplete: Option<String>) -> Error {
    let known = TOOLKITS.into_iter().find(|(class, ..)| window.class.starts_with(*class));
    let (cause, advice) = match (incomplete, known) {
        (Some(cause), _) => (cause, Advice::UsePixels),
        (None, Some((_, cause, advice))) => (cause.to_owned(), advice),
        (None, None) => ("it draws them itself, or has none".to_owned(), Advice::UsePixels),
    };
    Error::new(Code::Unsupported, format!("{} shows no controls: {cause}", window.describe())).next(advice)
}

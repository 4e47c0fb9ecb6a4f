//! The flags that `tree`, `watch` and `screenshot` share.

use super::print::Format;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use deskglove_model::Handle;
use deskglove_model::live::TreeView;
use deskglove_server::ConfigFlag;
use std::path::PathBuf;

#[derive(Args)]
pub struct InspectArgs {
    #[command(flatten)]
    pub(super) config: ConfigFlag,
    /// The desktop
    #[arg(long, value_name = "NAME", default_value = "local")]
    pub(super) vm: String,
    /// The window, by its handle [default: the foreground window]
    #[arg(long)]
    pub(super) handle: Option<Handle>,
    /// The window, by its process's id
    #[arg(long)]
    pub(super) pid: Option<u32>,
    /// The window, by its process's name
    #[arg(long)]
    pub(super) name: Option<String>,
    /// The window, by a part of its title
    #[arg(long)]
    pub(super) title: Option<String>,
    /// The tree that actions use, or the framework's own
    #[arg(long, default_value = "accessibility", value_parser = PossibleValuesParser::new(TreeView::ALL.map(TreeView::name)).map(|name| TreeView::named(&name).unwrap_or_default()))]
    pub(super) view: TreeView,
    /// How many levels to show below the top node
    #[arg(long, value_name = "LEVELS")]
    pub(super) depth: Option<u32>,
    /// Only the node with this key, and what lies below it
    #[arg(long, value_name = "KEY")]
    pub(super) element: Option<String>,
    /// In the visual view, leave out attributes
    #[arg(long)]
    pub(super) fast: bool,
    /// In the accessibility view, keep layout boxes and captions
    #[arg(long)]
    pub(super) raw: bool,
    /// Also the controls that are hidden or scrolled away
    #[arg(long)]
    pub(super) offscreen: bool,
    /// Also read the text in the window's pixels; with =false, never [default: only where it has no tree]
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    pub(super) ocr: Option<bool>,
    /// Only list the frameworks of the visual view
    #[arg(long)]
    pub(super) frameworks: bool,
    #[arg(long, value_enum, default_value = "text")]
    pub(super) format: Format,
    /// Write here, not to standard output; for screenshot, the picture [default: deskglove-screenshot.png]
    #[arg(long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
}

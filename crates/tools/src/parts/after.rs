//! What a call that changes a desktop shows of it afterwards.

use super::observation::{DEFAULT_MAX_NODES, DiffBase, Style};
use crate::prelude::*;
use deskglove_model::protocol::observe::{Filter, Ocr, ScreenshotSpec, TreeSpec};

const MAX_INTERACTIVE_NODES: usize = 150;
/// A dialog's controls come unasked, so they are kept short.
const MAX_DIALOG_NODES: usize = 80;
const MAX_DIALOG_CHARS: usize = 4000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ObserveAfter {
    None,
    Screenshot,
    Controls,
    Interactive,
    Both,
    Diff,
}

impl ObserveAfter {
    pub(crate) fn screenshot(self, max_size: Option<u32>) -> Option<ScreenshotSpec> {
        matches!(self, Self::Screenshot | Self::Both).then(|| ScreenshotSpec { max_size, ..ScreenshotSpec::default() })
    }

    pub(crate) fn tree(self, ocr: Ocr) -> Option<TreeSpec> {
        let (filter, max_nodes) = match self {
            Self::None | Self::Screenshot => return None,
            Self::Interactive => (Filter::Content, MAX_INTERACTIVE_NODES),
            Self::Controls | Self::Both | Self::Diff => (Filter::All, DEFAULT_MAX_NODES),
        };
        Some(TreeSpec { filter, max_nodes, ocr, ..TreeSpec::default() })
    }

    pub(crate) fn style(self) -> Style {
        let diff = if self == Self::Diff { DiffBase::Latest } else { DiffBase::None };
        Style { diff, is_short: self == Self::Interactive, max_chars: DEFAULT_MAX_CHARS, ..Style::default() }
    }
}

/// Reading pixels takes a second, so a dialog without a tree comes without controls.
pub fn dialog_tree() -> TreeSpec {
    TreeSpec { filter: Filter::Interactive, max_nodes: MAX_DIALOG_NODES, ocr: Some(false), ..TreeSpec::default() }
}

pub fn dialog_style() -> Style {
    Style { is_short: true, max_chars: MAX_DIALOG_CHARS, ..Style::default() }
}

//! What a browser's DevTools tell of where the nodes of its page lie, which accessibility tells only one node at a time.

use deskglove_model::Rect;
use std::sync::{Arc, OnceLock};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PageNodeKind {
    Text,
    Link,
    Button,
    Field,
    Cell,
    ListItem,
    Heading,
}

pub struct PageNode {
    pub kind: PageNodeKind,
    /// An element's tag, or a text's own words.
    pub text: String,
    /// In screen pixels, counted from the corner of the page's viewport.
    pub rect: Rect,
    /// The element has no id and no ARIA attribute.
    pub is_plain: bool,
}

/// The nodes of a page in document order, which another thread is reading. It sets `None` if that fails, and it always
/// ends within a bounded time.
pub type PageLayout = Arc<OnceLock<Option<Vec<PageNode>>>>;

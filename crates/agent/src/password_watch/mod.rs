//! Watches the input that the agent sends, to learn which of it reaches a password control. What it learns is kept
//! in `secrets`.

mod key_watch;
mod pointer_paste;

pub use key_watch::{KeyWatch, is_all_masks};

//! The arguments, outputs and logic that several tools share.

pub mod action;
pub mod after;
pub mod checkpoint;
pub mod command;
pub mod condition;
pub mod desktop;
pub mod files;
pub mod inspect;
pub mod observation;
pub mod paging;
pub mod target;

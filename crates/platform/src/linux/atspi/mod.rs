//! Controls through AT-SPI, the accessibility interface of Linux. `source` takes the agent's requests, `reader` walks
//! an app's nodes, and `translate` turns them into controls. Only `app` knows D-Bus, and only `roles` and
//! `abilities` know what roles and states mean to us.

mod abilities;
mod app;
mod app_windows;
mod bulk_page;
mod bus;
mod caret;
mod collection;
mod crossing;
mod details;
mod floating_menus;
mod hit;
mod invalidation;
mod menus;
mod name_filter;
mod overlap;
mod pairing;
mod perform;
mod place;
mod position;
mod prefetch;
mod reader;
mod relations;
mod reply_cache;
mod roles;
mod roots;
mod scroll;
mod source;
mod table;
mod text_runs;
mod translate;
mod tray_icon;
mod tree;
mod visibility;
mod watch;
mod window_cache;
mod window_lister;

pub use app_windows::{AppWindows, TopLevel};
pub use source::Atspi;
pub use window_cache::Drawn;
pub use window_lister::WindowLister;

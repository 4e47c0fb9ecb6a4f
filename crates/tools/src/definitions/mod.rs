//! The tools, one in each file.

use crate::tool::{Table, Tool};
use serde::Deserialize;
use std::sync::LazyLock;

/// Declares each tool's module, makes its types public, and puts it into the table.
/// `cargo fmt` does not follow these modules, so format a tool's file with `rustfmt --edition 2024 FILE`.
macro_rules! tools {
    ($($place:ident $module:ident::$tool:ident,)*) => {
        $(
            mod $module;
            pub use $module::*;

            /// Each argument has the default that its schema states, and a required one is empty.
            impl Default for $tool {
                fn default() -> Self {
                    let arguments = crate::schema::Schema::of_arguments::<Self>().emptiest();
                    Self::deserialize(arguments).expect("a type reads what its own schema describes")
                }
            }
        )*

        pub(crate) fn table() -> Table {
            static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| vec![$(Tool::$place::<$tool>()),*]);
            Table(&TOOLS)
        }

        #[test]
        fn each_tools_default_arguments_can_be_built() {
            $(assert!(serde_json::json!($tool::default()).is_object());)*
        }
    };
}

// Clients are shown the tools in this order.
tools! {
    on_server list::ListDesktops,
    on_desktop start::Start,
    on_desktop status::Status,
    on_desktop doctor::Doctor,
    on_desktop apps::Apps,
    on_desktop launch::Launch,
    on_desktop windows::ListWindows,
    on_desktop window::ArrangeWindow,
    on_desktop observe::Observe,
    on_desktop find_controls::FindControls,
    on_desktop read::Read,
    on_desktop click::Click,
    on_desktop hover::Hover,
    on_desktop drag::Drag,
    on_desktop scroll::Scroll,
    on_desktop type_text::TypeText,
    on_desktop key::Key,
    on_desktop set_value::SetValue,
    on_desktop fill::Fill,
    on_desktop invoke::Invoke,
    on_desktop wait::Wait,
    on_desktop batch::Batch,
    on_desktop exec::Exec,
    on_desktop job::Job,
    on_desktop push::Push,
    on_desktop pull::Pull,
    on_desktop file_info::DescribeFiles,
    on_desktop clipboard_get::GetClipboard,
    on_desktop clipboard_set::SetClipboard,
    on_desktop evidence::Evidence,
    on_server end_turn::EndTurn,
    on_server create::Create,
    on_desktop delete::Delete,
    on_desktop shutdown::ShutDown,
    on_desktop turn_off::TurnOff,
    on_desktop save::Save,
    on_desktop pause::Pause,
    on_desktop unlock::Unlock,
    on_desktop checkpoint::TakeCheckpoint,
    on_desktop checkpoints::ListCheckpoints,
    on_desktop restore::Restore,
    on_desktop checkpoint_keep::KeepCheckpoint,
    on_desktop checkpoint_delete::DeleteCheckpoint,
    on_desktop set_checkpoint_type::SetCheckpointType,
    on_desktop install_agent::InstallAgent,
    on_desktop update_agent::UpdateAgent,
    on_desktop files::Files,
    on_desktop processes::Processes,
    on_desktop registry::Registry,
    on_desktop notify::Notify,
    on_desktop fetch::Fetch,
    on_desktop tree_changes::TreeChanges,
    on_desktop properties::Properties,
    on_desktop set_property::SetProperty,
    on_desktop clear_property::ClearProperty,
    on_desktop looks_like::LooksLike,
    on_server dev_server::DevServer,
}

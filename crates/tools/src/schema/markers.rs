//! Strings whose type says how secrets are handled in them.
//!
//! A plain `String` in an output is the desktop's text, and known secrets are taken out of it. The same holds for the
//! names in a map. So a new field is safe until its type says otherwise. An enum and an `OwnText` are left intact.

use deskglove_model::marked_string;
use serde::{Deserialize, Serialize};

/// What a marked type puts into its schema.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Marker {
    Own,
    HostPath,
    Outline,
    Secret,
    Keystroke,
    Sought,
}

marked_string! {
    /// An argument that names a path on the host. It is never redacted, and each error of the call repeats it resolved.
    #[derive(Debug)]
    HostPath = Marker::HostPath
}

marked_string! {
    /// Lines of a control tree. Secrets are taken out of the app's texts in them, and not out of our words and numbers.
    #[derive(Debug)]
    OutlineText = Marker::Outline
}

marked_string! {
    /// An argument that can hold a secret. The journal keeps only its length, unless the tool's `exposure` says that
    /// the text was shown on the desktop. The type has no `Debug`, so that it cannot slip into a log that way.
    SecretText = Marker::Secret
}

marked_string! {
    /// The name of a key combination. Keys that write a character can spell a password, so the journal treats them as
    /// it does a `SecretText`.
    Keystroke = Marker::Keystroke
}

marked_string! {
    /// An argument that only says what to look for. It writes nothing, so it may hold a redaction marker.
    #[derive(Debug)]
    SoughtText = Marker::Sought
}

//! Marks the strings that are deskglove's own, as opposed to a desktop's.

/// The keyword under which a marked string says in its JSON Schema what it is.
pub const MARKER_KEYWORD: &str = "x-marker";

/// Declares a string type that is plain text in JSON, and whose schema carries a marker.
#[macro_export]
macro_rules! marked_string {
    ($(#[$attribute:meta])* $name:ident = $marker:expr) => {
        $(#[$attribute])*
        #[derive(Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub String);

        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string", ($crate::text::MARKER_KEYWORD): $marker })
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }
    };
}

marked_string! {
    /// Text in which no desktop has a say: an id, a piece of advice, a label or a path of the host. Secrets are never
    /// taken out of it, since a caller must get it back intact. Every plain `String` in a result is a desktop's text.
    #[derive(Debug)]
    OwnText = "own"
}

impl std::fmt::Display for OwnText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self)
    }
}

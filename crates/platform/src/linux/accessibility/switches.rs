//! The environment variables that switch accessibility on in each toolkit.

use super::java;
use deskglove_model::protocol::system::Surroundings;

/// Looks a variable up in some process's environment.
pub(super) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Switch {
    Chromium,
    Firefox,
    Gtk2,
    /// The bridge from ATK to the bus, which GTK 2, GTK 3, Firefox, Chromium and Java share.
    AtkBridge,
    Gtk4,
    Java,
    Qt,
}

const GTK2_MODULES: [&str; 2] = ["gail", "atk-bridge"];

impl Switch {
    const ALL: [Self; 7] =
        [Self::Chromium, Self::Firefox, Self::Gtk2, Self::AtkBridge, Self::Gtk4, Self::Java, Self::Qt];

    pub(super) fn variable(self) -> &'static str {
        match self {
            Self::Chromium => "ACCESSIBILITY_ENABLED",
            Self::Firefox => "GNOME_ACCESSIBILITY",
            // GTK 2 adds this list to that of GTK_MODULES. GTK 3 reads only the latter, and complains of these modules.
            Self::Gtk2 => "GTK2_MODULES",
            Self::AtkBridge => "NO_AT_BRIDGE",
            Self::Gtk4 => "GTK_A11Y",
            Self::Java => "JAVA_TOOL_OPTIONS",
            Self::Qt => "QT_LINUX_ACCESSIBILITY_ALWAYS_ON",
        }
    }

    pub(super) fn is_on(self, environment: Environment) -> bool {
        let value = environment(self.variable()).unwrap_or_default();
        match self {
            Self::Chromium | Self::Firefox | Self::Qt => value == "1",
            Self::Gtk2 => {
                let shared = environment("GTK_MODULES").unwrap_or_default();
                GTK2_MODULES.iter().all(|module| value.split(':').chain(shared.split(':')).any(|it| it == *module))
            }
            Self::AtkBridge => value != "1",
            Self::Gtk4 => value != "none",
            Self::Java => java::names_a_technology(&value),
        }
    }

    /// Returns the value that switches this on and keeps what `present` holds, or `None` if there is no such value.
    fn value(self, present: &str) -> Option<String> {
        let before_present = |ours: &str, separator| match present {
            "" => ours.to_owned(),
            _ => format!("{ours}{separator}{present}"),
        };
        match self {
            Self::Chromium | Self::Firefox | Self::Qt => Some("1".into()),
            Self::Gtk2 => Some(before_present(&GTK2_MODULES.join(":"), ':')),
            Self::AtkBridge => Some("0".into()),
            Self::Gtk4 => Some("atspi".into()),
            Self::Java => java::options().map(|options| before_present(&options, ' ')),
        }
    }
}

/// Adds the variables that an app needs beyond those that it inherits. A variable that the caller has set is left alone.
pub fn switched_on(surroundings: &Surroundings) -> Surroundings {
    let inherited = |name: &str| std::env::var(name).ok();
    let mut surroundings = surroundings.clone();
    for switch in Switch::ALL.into_iter().filter(|switch| !switch.is_on(&inherited)) {
        let name = switch.variable();
        if !surroundings.env.contains_key(name) {
            let value = switch.value(&inherited(name).unwrap_or_default());
            surroundings.env.extend(value.map(|value| (name.to_owned(), value)));
        }
    }
    surroundings
}

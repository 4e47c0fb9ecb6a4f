//! What each toolkit gets wrong, and how a toolkit is recognised.
//!
//! A *quirk* is one way in which a toolkit departs from what its accessibility interface promises. Each toolkit has a
//! file with a constant of [`Quirks`], and a line in the list below. No code outside this folder asks which toolkit an
//! app uses: it asks whether the app has a quirk.

mod chromium;
mod firefox;
mod gtk2;
mod gtk3;
mod gtk4;
mod libreoffice;
mod qt;
mod quirks;
mod rich_edit;
mod swing;
mod win32;
mod wpf;

pub use quirks::{AutomationIds, ComboValue, Quirks, ScrollMethod, Stacking, TrustedSetText};

use Sign::*;

/// The known toolkits, each with a sign by which it is recognised. The first sign that fits wins.
const TOOLKITS: &[(Sign, &Quirks)] = &[
    // LibreOffice calls itself GTK, so it has to come before GTK.
    (ProcessPrefix("soffice"), &libreoffice::QUIRKS),
    (Atspi { name: "gtk", version_prefix: "4" }, &gtk4::QUIRKS),
    (Atspi { name: "gtk", version_prefix: "" }, &gtk3::QUIRKS),
    (Atspi { name: "gail", version_prefix: "" }, &gtk2::QUIRKS),
    (Atspi { name: "qt", version_prefix: "" }, &qt::QUIRKS),
    (Atspi { name: "chromium", version_prefix: "" }, &chromium::QUIRKS),
    (Atspi { name: "gecko", version_prefix: "" }, &firefox::QUIRKS),
    (Atspi { name: "J2SE-access-bridge", version_prefix: "" }, &swing::QUIRKS),
    (UiaFramework("Qt"), &qt::QUIRKS),
    (UiaFramework("Chrome"), &chromium::QUIRKS),
    (WindowClassPrefix("Chrome_WidgetWin"), &chromium::QUIRKS),
    (UiaFramework("Gecko"), &firefox::QUIRKS),
    (WindowClassPrefix("RichEditD2DPT"), &rich_edit::QUIRKS),
    (UiaFramework("Win32"), &win32::QUIRKS),
    (UiaFramework("WinForm"), &win32::QUIRKS),
    (UiaFramework("WPF"), &wpf::QUIRKS),
];

/// What a platform knows about an app, a window or an element. What it does not know stays empty.
#[derive(Debug, Clone, Copy, Default)]
pub struct Clues<'a> {
    /// The name of the app's process.
    pub process: &'a str,
    /// The `ToolkitName` and `Version` of an AT-SPI application.
    pub atspi_name: &'a str,
    pub atspi_version: &'a str,
    /// The `FrameworkId` of a UI Automation element.
    pub uia_framework: &'a str,
    /// The class of a Win32 window.
    pub window_class: &'a str,
}

/// A test of [`Clues`] that identifies a toolkit. A sign only fits where its clue is known.
enum Sign {
    /// For Linux.
    ProcessPrefix(&'static str),
    /// For Linux. The name is compared without regard to case.
    Atspi { name: &'static str, version_prefix: &'static str },
    /// For Windows, in every quirk of a control.
    UiaFramework(&'static str),
    /// For Windows, in the two quirks that are needed before any control has been read: `builds_tree_on_demand` and
    /// `pause_after_unicode_key`.
    WindowClassPrefix(&'static str),
}

impl Sign {
    fn fits(&self, clues: &Clues) -> bool {
        match *self {
            ProcessPrefix(prefix) => clues.process.starts_with(prefix),
            Atspi { name, version_prefix } => {
                clues.atspi_name.eq_ignore_ascii_case(name) && clues.atspi_version.starts_with(version_prefix)
            }
            UiaFramework(id) => clues.uia_framework == id,
            WindowClassPrefix(prefix) => clues.window_class.starts_with(prefix),
        }
    }
}

/// Returns the quirks of the toolkit that `clues` point to, or [`Quirks::DEFAULT`] for an unknown one.
pub fn recognize(clues: Clues) -> &'static Quirks {
    TOOLKITS.iter().find(|(sign, _)| sign.fits(&clues)).map_or(&Quirks::DEFAULT, |(_, quirks)| quirks)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_atspi(process: &str, atspi_name: &str, atspi_version: &str) -> &'static Quirks {
        recognize(Clues { process, atspi_name, atspi_version, ..Clues::default() })
    }

    #[test]
    fn the_more_exact_sign_wins() {
        assert_eq!(on_atspi("gedit", "gtk", "3.24.38"), &gtk3::QUIRKS);
        assert_eq!(on_atspi("nautilus", "GTK", "4.8.3"), &gtk4::QUIRKS);
        assert_eq!(on_atspi("soffice.bin", "gtk", "4.8.3"), &libreoffice::QUIRKS);
    }

    #[test]
    fn an_unknown_toolkit_gets_the_default() {
        assert_eq!(on_atspi("terminology", "elementary", "1.26"), &Quirks::DEFAULT);
        assert_eq!(recognize(Clues::default()), &Quirks::DEFAULT);
    }

    #[test]
    fn no_line_of_the_list_is_hidden_by_an_earlier_one() {
        for (sign, quirks) in TOOLKITS {
            let none = Clues::default();
            let clues = match *sign {
                ProcessPrefix(process) => Clues { process, ..none },
                Atspi { name, version_prefix } => Clues { atspi_name: name, atspi_version: version_prefix, ..none },
                UiaFramework(uia_framework) => Clues { uia_framework, ..none },
                WindowClassPrefix(window_class) => Clues { window_class, ..none },
            };
            assert_eq!(recognize(clues), *quirks, "{clues:?}");
        }
    }
}

//! The options that make a Java app load the ATK wrapper, its bridge to the accessibility bus.
//!
//! Java ends an app with an `AWTError` if an assistive technology that was named cannot be loaded. The options reach
//! every JVM below the launched program, also one that does not suit the wrapper or sees other files. So they name
//! `java.lang.Object`, which always loads. Where our provider is found, it answers to that name and tries the wrapper.

use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use tracing::warn;

const PROPERTY: &str = "-Djavax.accessibility.assistive_technologies=";
const WRAPPER_JARS: [&str; 4] = [
    "/usr/share/java/java-atk-wrapper.jar",
    "/usr/local/share/java/java-atk-wrapper.jar",
    "/usr/lib64/java-atk-wrapper/java-atk-wrapper.jar",
    "/usr/lib/java-atk-wrapper/java-atk-wrapper.jar",
];
const PROVIDER_FILES: [(&str, &[u8]); 2] = [
    ("DeskgloveAtkProvider.class", include_bytes!("DeskgloveAtkProvider.class")),
    ("META-INF/services/javax.accessibility.AccessibilityProvider", b"DeskgloveAtkProvider\n"),
];

pub fn wrapper_jar() -> Option<&'static str> {
    WRAPPER_JARS.into_iter().find(|jar| Path::new(jar).is_file())
}

pub fn names_a_technology(options: &str) -> bool {
    options.contains(PROPERTY)
}

/// Returns `None` if the wrapper is not installed, or the provider cannot be stored.
pub fn options() -> Option<String> {
    let (jar, folder) = (wrapper_jar()?, provider_folder()?);
    // These characters would split the option or its list of paths, and a JVM does not start with a broken option.
    let is_plain = |path: &&str| !path.contains(|c: char| c.is_whitespace() || ":'\"".contains(c));
    let path = folder.to_str().filter(is_plain)?;
    store_provider(&folder).inspect_err(|error| warn!(%error, "cannot store the provider for Java apps")).ok()?;
    // The wrapper's native threads find classes only on the boot and the app's class path, and the app sets the latter.
    Some(format!("-Xbootclasspath/a:{path}:{jar} {PROPERTY}java.lang.Object"))
}

/// Apps run the code in this folder, so it lies where only the user can write.
fn provider_folder() -> Option<PathBuf> {
    let named =
        |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute() && path.is_dir());
    let base = named("XDG_RUNTIME_DIR").or_else(|| Some(named("HOME")?.join(".cache")))?;
    Some(base.join("deskglove-java"))
}

fn store_provider(folder: &Path) -> io::Result<()> {
    for (name, content) in PROVIDER_FILES {
        let path = folder.join(name);
        if std::fs::read(&path).is_ok_and(|stored| stored == content) {
            continue;
        }
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(folder))?;
        // A JVM that starts meanwhile must not see half a file.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.persist(path)?;
    }
    Ok(())
}

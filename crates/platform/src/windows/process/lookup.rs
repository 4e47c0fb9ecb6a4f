//! Finds the folder and the program that a launch or a command starts with.

use deskglove_model::protocol::system::Surroundings;
use deskglove_model::{Error, Result};
use deskglove_windows_base::folders::expand;
use std::path::{Component, Path, PathBuf, Prefix};

pub fn working_folder(surroundings: &Surroundings) -> Result<PathBuf> {
    let folder = expand(surroundings.cwd.as_deref().unwrap_or("."));
    let absolute = std::path::absolute(&folder).ok().filter(|folder| folder.is_dir());
    absolute.ok_or_else(|| Error::invalid("cwd", format_args!("{folder:?} is not a folder on that desktop")))
}

/// Picks a folder in which cmd can start. In a network folder, where WSL puts an agent, it would go on in the Windows
/// folder instead.
pub fn folder_for_cmd(folder: PathBuf, surroundings: &Surroundings) -> Result<PathBuf> {
    let is_remote = matches!(
        folder.components().next(),
        Some(Component::Prefix(prefix)) if matches!(prefix.kind(), Prefix::UNC(..) | Prefix::VerbatimUNC(..))
    );
    match (is_remote, &surroundings.cwd) {
        (false, _) => Ok(folder),
        (true, None) => Ok(expand("~")),
        (true, Some(_)) => {
            Err(Error::invalid("cwd", format_args!("{folder:?} is a network folder, where cmd cannot start"))
                .next("repeat the call with a cwd on a drive, or use PowerShell"))
        }
    }
}

/// Finds a program on the PATH that the caller gave, or else on this process's.
pub fn find_program(name: &Path, surroundings: &Surroundings, folder: &Path) -> Option<PathBuf> {
    let given =
        surroundings.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).map(|(_, path)| path.into());
    which::which_in(name, given.or_else(|| std::env::var_os("PATH")), folder).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use deskglove_model::Code;

    #[test]
    fn cmd_never_starts_in_a_network_folder() {
        let remote = r"\\wsl.localhost\Debian\home";
        let named = Surroundings { cwd: Some(remote.into()), ..Surroundings::default() };
        assert_eq!(folder_for_cmd(remote.into(), &named).unwrap_err().code, Code::InvalidArgument);
        assert_eq!(folder_for_cmd(remote.into(), &Surroundings::default()).ok(), std::env::home_dir());
        assert_eq!(folder_for_cmd(r"C:\work".into(), &named).ok(), Some(r"C:\work".into()));
    }
}

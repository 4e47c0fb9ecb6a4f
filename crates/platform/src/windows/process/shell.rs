//! How a command reaches each shell unchanged, and how that shell is told to write UTF-8.

use super::lookup::find_program;
use super::spawn::quoted;
use deskglove_model::error::IoContext;
use deskglove_model::protocol::command::{Command, Shell};
use deskglove_model::text::with_unix_line_ends;
use deskglove_model::{Advice, Code, Error, Result};
use deskglove_windows_base::folders::system_folder;
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// This environment variable holds the command, or the path of the file that does.
pub const VARIABLE: &str = "DESKGLOVE_COMMAND";
/// This stays below cmd's own limit of 8,191, which is for the whole line that it runs.
const MAX_CMD_UNITS: usize = 8000;

/// The script is read as text, so no execution policy applies. Deleting its file shows that it was reached.
const POWERSHELL_START: &str = "$ProgressPreference = 'SilentlyContinue'; \
    try { $OutputEncoding = [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false } catch {}; \
    if ($PSStyle) { $PSStyle.OutputRendering = 'PlainText' }; \
    try { $deskglove = [IO.File]::ReadAllText($env:DESKGLOVE_COMMAND); [IO.File]::Delete($env:DESKGLOVE_COMMAND) } \
    catch { Write-Error $_; exit 0 }; $env:DESKGLOVE_COMMAND = $null; \
    . ([ScriptBlock]::Create($deskglove))";
/// This passes on the exit code of the script's last program, which PowerShell itself would turn into 1.
const POWERSHELL_END: &str = "\n\nif (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE } else { exit 1 } }\n";

pub struct Invocation {
    pub program: PathBuf,
    pub arguments: String,
    /// The value of `VARIABLE`.
    pub value: Option<String>,
    /// The script's file is deleted when this value is dropped.
    pub script: Option<TempPath>,
    /// Whether the shell deletes the script once it has read it.
    pub takes_script: bool,
}

fn script(suffix: &str, content: &str) -> Result<TempPath> {
    let mut file = tempfile::Builder::new()
        .prefix("deskglove-")
        .suffix(suffix)
        .tempfile()
        .doing("cannot make the script's file")?;
    file.write_all(content.as_bytes()).doing("cannot write the script's file").map(|()| file.into_temp_path())
}

fn powershell(command: &Command, folder: &Path) -> Result<Invocation> {
    let built_in = || system_folder().join(r"WindowsPowerShell\v1.0\powershell.exe");
    let script = script(".txt", &format!("{}{POWERSHELL_END}", command.line))?;
    Ok(Invocation {
        program: find_program("pwsh.exe".as_ref(), &command.surroundings, folder).unwrap_or_else(built_in),
        arguments: format!("-NoLogo -NoProfile -NonInteractive -Command {}", quoted(POWERSHELL_START)),
        value: Some(script.to_string_lossy().into()),
        script: Some(script),
        takes_script: true,
    })
}

/// cmd keeps the code page that it started with, so a first cmd sets UTF-8 and starts a second. The first expands the
/// variable only after it has parsed its own line, and so takes nothing in the command for an operator.
fn cmd(command: &Command) -> Result<Invocation> {
    let (line, folder) = (with_unix_line_ends(command.line.trim()), system_folder());
    if line.lines().any(|line| line.encode_utf16().count() > MAX_CMD_UNITS) {
        return Err(Error::new(Code::LimitExceeded, format!("cmd takes at most {MAX_CMD_UNITS} characters a line"))
            .next(Advice::UsePowerShell));
    }
    // Several lines need a script, since cmd would drop all but the first from a command line.
    let script = line
        .contains('\n')
        .then(|| script(".cmd", &format!("@echo off\n{line}\n").replace('\n', "\r\n")))
        .transpose()?;
    let (chcp, cmd) = (folder.join("chcp.com"), folder.join("cmd.exe"));
    Ok(Invocation {
        arguments: format!(
            r#"/d /v:on /s /c "{} 65001>nul&{} /d /v:off /s /c "!{VARIABLE}!"""#,
            chcp.display(),
            cmd.display()
        ),
        program: cmd,
        value: Some(script.as_ref().map_or(line, |script| format!("\"{}\"", script.display()))),
        script,
        takes_script: false,
    })
}

pub fn invocation(command: &Command, folder: &Path) -> Result<Invocation> {
    let name = match command.shell.unwrap_or(Shell::Powershell) {
        Shell::Powershell => return powershell(command, folder),
        Shell::Cmd => return cmd(command),
        Shell::Sh => "sh.exe",
        Shell::Bash => "bash.exe",
    };
    let program = find_program(name.as_ref(), &command.surroundings, folder).ok_or_else(|| {
        Error::new(Code::Unsupported, format!("{name} is not on that desktop's PATH")).next(Advice::UsePowerShellOrCmd)
    })?;
    Ok(Invocation {
        program,
        arguments: format!("-c -- {}", quoted(&command.line)),
        value: None,
        script: None,
        takes_script: false,
    })
}

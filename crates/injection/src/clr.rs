//! Runs a managed helper inside a running .NET app, and takes its call on a pipe that only that app can use.

use crate::app::{App, STEP_TIMEOUT, private_pipe, unpacked, unsupported};
use deskglove_model::{Budget, Error, Result};
use deskglove_windows_base::os::{OsContext, raw};
use deskglove_windows_base::pipe::{Connection, await_caller};
use deskglove_windows_base::version::product_version;
use windows::Win32::System::Pipes::GetNamedPipeClientProcessId;

/// The build script makes this from `libraries/clr-loader`.
const LOADER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/deskglove_clr_loader.dll"));

/// `libraries` gives the product version of the app's library with that name, or an empty one if it states none.
fn check_runtime(libraries: impl Fn(&str) -> Option<String>) -> Result<()> {
    let runtimes = [
        ("coreclr.dll", ".NET", [6, 0]),
        ("clr.dll", ".NET Framework", [4, 8]),
        ("mscorwks.dll", ".NET Framework", [4, 8]),
    ];
    let found = runtimes.into_iter().find_map(|(library, runtime, least)| Some((runtime, least, libraries(library)?)));
    let Some((runtime, least, version)) = found else {
        return Err(unsupported(
            "the app has no .NET runtime in a library of its own; a single-file app has none".into(),
        ));
    };
    let numbers: Vec<u32> = version.split(['.', ',']).take(2).map_while(|number| number.trim().parse().ok()).collect();
    match numbers[..] {
        [major, minor] if [major, minor] >= least => Ok(()),
        _ => {
            let version = numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(".");
            let needed = ".NET 6 or later, or .NET Framework 4.8";
            Err(unsupported(format!("the app runs on {runtime} {version}, and the helper needs {needed}")))
        }
    }
}

/// Calls `Deskglove.Helper.Start` of `assembly` with this process's id and a pipe's name. Both libraries are loaded
/// once, and stay until the app ends.
pub fn attach(pid: u32, assembly: &[u8], budget: &Budget) -> Result<Connection> {
    let app = App::open(pid)?;
    check_runtime(|name| app.library(name).map(|(path, _)| product_version(path).unwrap_or_default()))?;
    let (loader, assembly) =
        (app.load("loader", LOADER, |_| Ok(()), budget)?, unpacked("Deskglove.Helper.dll", assembly)?);
    let (file, name) = private_pipe()?;
    match app.start(&loader, &format!("{}\0{} {name}", assembly.display(), std::process::id()), budget)? {
        0 => await_caller(&file, Some(STEP_TIMEOUT)).or_fail("the helper started, but did not connect")?,
        code => return Err(Error::failed(format!("the app's runtime refused the helper with error {code:#010x}"))),
    }
    let mut caller = 0;
    // SAFETY: `caller` outlives the call.
    unsafe { GetNamedPipeClientProcessId(raw(&file), &mut caller) }.or_fail("cannot tell who opened the pipe")?;
    if caller != pid {
        return Err(Error::failed(format!("process {caller} opened the helper's pipe in the app's place")));
    }
    Ok(Connection { file, timeout: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_runtimes_that_can_run_the_helper_get_it() {
        let verdict = |library: &str, version: &str| {
            check_runtime(|name| (name == library).then(|| version.into())).map_err(|error| error.reason)
        };
        for (library, version) in
            [("coreclr.dll", "6,0,3624,51421"), ("coreclr.dll", "10.0.0"), ("clr.dll", "4.8.9290.0")]
        {
            assert_eq!(verdict(library, version), Ok(()));
        }
        let refused = [
            ("coreclr.dll", "3.1.32", ".NET 3.1,"),
            ("coreclr.dll", "5,0,1722,21314", ".NET 5.0,"),
            ("clr.dll", "4.7.3190.0", "Framework 4.7,"),
            ("mscorwks.dll", "2.0.50727.9179", "Framework 2.0,"),
            ("user32.dll", "10.0", "no .NET runtime"),
        ];
        for (library, version, cause) in refused {
            assert!(verdict(library, version).unwrap_err().contains(cause), "{library} {version}");
        }
    }
}

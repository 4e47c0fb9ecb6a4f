//! The apps that the tests on Windows operate.

use crate::{command, package_check, root, run, setup, target_folder};
use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};
use std::process::Command;

const ARCHITECTURES: [&str; 2] = ["x86_64", "i686"];

/// Returns their folder. They are compiled again only after their source, or this file, has changed.
pub fn build() -> Result<PathBuf> {
    let (sources, into) =
        (root().join("tests").join("windows").join("fixtures"), target_folder().join("windows-fixtures"));
    let mut recipe = Sha256::new_with_prefix(include_str!("windows_fixtures.rs"));
    recipe.update(crate::wine::DOTNET.concat());
    for file in package_check::files_in(&sources)? {
        recipe.update(file.as_os_str().as_encoded_bytes());
        recipe.update(Sha256::digest(std::fs::read(sources.join(file))?));
    }
    setup::once(&into, &hex::encode(recipe.finalize()), || compile(&sources, &into))?;
    Ok(into)
}

fn compile(sources: &Path, into: &Path) -> Result<()> {
    std::fs::create_dir_all(into)?;
    for architecture in ARCHITECTURES {
        let program = into.join(format!("win32_app-{architecture}.exe"));
        run(c_compiler(architecture, &sources.join("win32_app.c"), &program)?.current_dir(into))?;
        std::fs::copy(sources.join("win32_app.manifest"), program.with_extension("exe.manifest"))?;
    }
    build_xaml_double(&sources.join("xaml"), &into.join("xaml"))?;
    run(dotnet_build()?
        .arg(sources.join("dotnet"))
        .args(["--disable-build-servers", "--verbosity", "quiet", "--configuration", "Release", "--artifacts-path"])
        .arg(into.join("dotnet-build"))
        .arg("--output")
        .arg(into.join("dotnet"))
        .env("DOTNET_CLI_TELEMETRY_OPTOUT", "1")
        .env("DOTNET_NOLOGO", "1"))
}

fn build_xaml_double(sources: &Path, into: &Path) -> Result<()> {
    const LIBRARIES: [&str; 3] = ["Windows.UI.Xaml.dll", "Microsoft.Internal.FrameworkUdk.dll", "wintypes.dll"];
    let (for_program, for_library): (&[_], &[_]) = match cfg!(windows) {
        true => (&["oleaut32.lib", "runtimeobject.lib"], &["/DLL"]),
        false => (&["-Wno-missing-field-initializers", "-loleaut32", "-lruntimeobject"], &["-shared"]),
    };
    std::fs::create_dir_all(into)?;
    let compile = |source, output| c_compiler(ARCHITECTURES[0], &sources.join(source), &into.join(output));
    run(compile("app.c", "xaml_app.exe")?.args(for_program).current_dir(into))?;
    LIBRARIES.into_iter().try_for_each(|name| run(compile("library.c", name)?.args(for_library).current_dir(into)))
}

fn c_compiler(architecture: &str, source: &Path, program: &Path) -> Result<Command> {
    if !cfg!(windows) {
        let mut gcc = command(format!("{architecture}-w64-mingw32-gcc"), &["-Wall", "-Wextra", "-Werror", "-mwindows"]);
        gcc.arg(source).args(["-lcomctl32", "-lole32", "-luuid", "-o"]).arg(program);
        return Ok(gcc);
    }
    let tool = find_msvc_tools::find_tool(architecture, "cl.exe")
        .with_context(|| format!("the fixtures need Visual Studio's C compiler for {architecture}"))?;
    let mut cl = tool.to_command();
    cl.args(["/nologo", "/utf-8", "/Fe:"]).arg(program).arg(source);
    cl.args(["/link", "/MANIFEST:NO", "/SUBSYSTEM:WINDOWS"]);
    cl.args(["user32.lib", "gdi32.lib", "advapi32.lib", "shell32.lib", "comctl32.lib", "ole32.lib", "uuid.lib"]);
    Ok(cl)
}

fn dotnet_build() -> Result<Command> {
    if cfg!(windows) {
        return Ok(command(which::which("dotnet").context("the .NET fixture needs the .NET 10 SDK")?, &["build"]));
    }
    let cache = setup::cache_folder()?;
    let mut dotnet = command(cache.join("dotnet/lib/dotnet/dotnet"), &["build"]);
    dotnet.arg(format!("-p:NetCoreTargetingPackRoot={}", cache.join("dotnet-windows/dotnet/packs").display()));
    dotnet.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
    Ok(dotnet)
}

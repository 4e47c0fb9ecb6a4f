//! The image of a pod, as an OCI layout: Debian, and this program in a layer of its own.

use super::build::{Script, Source};
use crate::kinds::kubernetes::PROGRAM;
use crate::own_program;
use deskglove_files::hash_file;
use deskglove_model::error::IoContext;
use deskglove_model::{Code, Error, Result, text};
use serde_json::{Value, json};
use std::path::Path;
use std::{fs, io};

const PACKAGES: &str = "xvfb openbox dbus-x11 at-spi2-core fonts-dejavu-core ca-certificates passwd procps mousepad";
const SET_UP: &str = "useradd --uid 1000 --user-group --home-dir /desktop/home --shell /bin/bash deskglove \
    && dbus-uuidgen >/etc/machine-id";
const USUAL_PACKAGE_COUNT: usize = 280;
const MAX_NAME_CHARS: usize = 255;

pub fn check_name(name: &str) -> Result<()> {
    let is_word = |word: &str, more: &str| {
        word.starts_with(char::is_alphanumeric)
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c) || more.contains(c))
    };
    let (path, tag) = name.rsplit_once(':').unwrap_or_default();
    let (host, path) = path.split_once('/').unwrap_or(("localhost", path));
    let is_plain = is_word(host, ":") && path.split('/').all(|part| is_word(part, "") && part == part.to_lowercase());
    if is_plain && is_word(tag, "") && name.len() <= MAX_NAME_CHARS {
        return Ok(());
    }
    Err(Error::new(
        Code::InvalidArgument,
        format!("{} is no name of an image, such as deskglove:1", text::quoted(name)),
    ))
}

/// Moves a file among the blobs, and returns its descriptor.
fn store(file: &Path, layout: &Path, kind: &str) -> io::Result<Value> {
    let (hash, size) = (hash_file(file, &|| Ok(())).map_err(io::Error::other)?, file.metadata()?.len());
    fs::rename(file, layout.join("blobs/sha256").join(&hash))?;
    Ok(
        json!({ "mediaType": format!("application/vnd.oci.image.{kind}"), "digest": format!("sha256:{hash}"), "size": size }),
    )
}

fn write_layout(work: &Path, name: &str) -> io::Result<()> {
    let (layout, scratch) = (work.join("image"), work.join("blob"));
    fs::create_dir_all(layout.join("blobs/sha256"))?;
    let store_json =
        |value: Value, kind| fs::write(&scratch, value.to_string()).and_then(|()| store(&scratch, &layout, kind));
    let layer = |file| store(&work.join(file), &layout, "layer.v1.tar");
    let layers = [layer("system.tar")?, layer("program.tar")?];
    let config = json!({
        "architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" },
        "os": "linux",
        "config": { "User": "1000:1000", "Entrypoint": [PROGRAM], "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin"] },
        "rootfs": { "type": "layers", "diff_ids": layers.each_ref().map(|layer| &layer["digest"]) },
    });
    let config = store_json(config, "config.v1+json")?;
    let path_of = |blob: &Value| format!("blobs/{}", blob["digest"].as_str().unwrap_or_default().replace(':', "/"));
    // `docker load` reads this one instead.
    let for_docker =
        json!([{ "Config": path_of(&config), "RepoTags": [name], "Layers": layers.each_ref().map(path_of) }]);
    let manifest = json!({ "schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "config": config, "layers": layers });
    let mut manifest = store_json(manifest, "manifest.v1+json")?;
    manifest["annotations"] =
        json!({ "io.containerd.image.name": name, "org.opencontainers.image.ref.name": name.rsplit(':').next() });
    fs::write(layout.join("index.json"), json!({ "schemaVersion": 2, "manifests": [manifest] }).to_string())?;
    fs::write(layout.join("manifest.json"), for_docker.to_string())?;
    fs::write(layout.join("oci-layout"), r#"{"imageLayoutVersion":"1.0.0"}"#)
}

/// Fills the folder `image` in `work`.
pub fn make(source: &Source, name: &str, work: &Path, report: impl FnMut(f64, &str)) -> Result<()> {
    let (own, program) = (own_program()?, work.join("files").join(PROGRAM.trim_start_matches('/')));
    fs::create_dir_all(program.parent().unwrap_or(work))
        .and_then(|()| fs::copy(own, &program))
        .doing("cannot copy this program")?;
    let script = Script {
        text: include_str!("container.sh"),
        packages: PACKAGES,
        package_count: USUAL_PACKAGE_COUNT,
        setting: ("SET_UP", SET_UP),
    };
    script.run(source, work, report)?;
    write_layout(work, name).doing("cannot write the image")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_containerfile_makes_the_same_system() {
        let file = include_str!("../../../../Containerfile");
        assert!(file.contains(&format!("  {PACKAGES} \\\n")));
        assert!(file.contains(&format!("RUN {SET_UP}\n")));
    }

    #[test]
    fn a_name_needs_its_tag() {
        assert!(
            ["deskglove:1", "localhost:5000/team/deskglove:0.1.0"].into_iter().all(|name| check_name(name).is_ok())
        );
        assert!(
            ["deskglove", "localhost:5000/deskglove", ":1", "a:", "a b:1", "a/B:1", "a:b:c"]
                .into_iter()
                .all(|name| check_name(name).is_err())
        );
    }
}

//! What a QEMU VM starts from: a folder that `deskglove image build` made, or a qcow2 file that boots by itself.

use crate::stored;
use deskglove_files::Hasher;
use deskglove_model::error::IoContext;
use deskglove_model::{Error, Result};
use serde::{Deserialize, Serialize};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub const MANIFEST_FILE: &str = "image.json";
const DISK_FILE: &str = "disk.qcow2";
const KERNEL_FILE: &str = "kernel";
const INITRD_FILE: &str = "initrd";
const SAMPLES: u64 = 64;
const SAMPLE_BYTES: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub kernel_arguments: String,
}

pub struct Boot {
    pub kernel: PathBuf,
    pub initrd: PathBuf,
    pub arguments: String,
}

pub struct Image {
    pub disk: PathBuf,
    pub boot: Option<Boot>,
    header: Vec<u8>,
}

impl Image {
    pub fn open(path: &Path) -> Result<Self> {
        let (mut disk, mut boot) = (path.to_owned(), None);
        if path.is_dir() {
            let manifest: Option<Manifest> = stored::read(&path.join(MANIFEST_FILE))?;
            let arguments = manifest
                .ok_or_else(|| Error::failed(format!("{} holds no {MANIFEST_FILE}", path.display())))?
                .kernel_arguments;
            (disk, boot) = (
                path.join(DISK_FILE),
                Some(Boot { kernel: path.join(KERNEL_FILE), initrd: path.join(INITRD_FILE), arguments }),
            );
        }
        let header =
            deskglove_files::read_up_to(deskglove_files::open_regular(&disk)?, 80).doing("cannot read the image")?;
        if header.len() < 80 || !header.starts_with(b"QFI\xfb") {
            return Err(Error::failed(format!(
                "{} is no qcow2 file; `qemu-img convert -O qcow2` makes one",
                disk.display()
            )));
        }
        Ok(Self { disk, boot, header })
    }

    /// Links or copies the image's files into `folder`, where no caller can replace them. Returns the image's new path.
    pub fn link_into(&self, folder: &Path, resolve: impl Fn(&Path) -> Result<PathBuf>) -> Result<PathBuf> {
        std::fs::create_dir(folder).doing("cannot make a folder for the image")?;
        let to_boot = self.boot.iter().flat_map(|boot| [(&boot.kernel, KERNEL_FILE), (&boot.initrd, INITRD_FILE)]);
        for (file, name) in to_boot.chain([(&self.disk, DISK_FILE)]) {
            let (from, to) = (resolve(file)?, folder.join(name));
            deskglove_files::open_regular(&from)?;
            std::fs::hard_link(&from, &to)
                .or_else(|_| std::fs::copy(&from, &to).map(drop))
                .doing("cannot copy the image")?;
        }
        let Some(boot) = &self.boot else { return Ok(folder.join(DISK_FILE)) };
        stored::write(&folder.join(MANIFEST_FILE), &Manifest { kernel_arguments: boot.arguments.clone() })
            .map(|()| folder.into())
    }

    /// Refuses a qcow2 file that names another file. That could be any file of the host, and the guest would read it.
    pub fn check_stands_alone(&self) -> Result<()> {
        const EXTERNAL_DATA: u8 = 1 << 2;
        let (has_backing_file, is_version_3) = (self.header[8..16] != [0; 8], self.header[7] > 2);
        if has_backing_file || (is_version_3 && self.header[79] & EXTERNAL_DATA != 0) {
            return Err(Error::invalid("image", "depends on another file, so only the config may name it"));
        }
        Ok(())
    }

    /// Identifies the disk by its size and a hash of some samples. That is quick, and a copy of the disk gives the same.
    pub fn fingerprint(&self) -> Result<String> {
        let (file, mut hasher, mut sample) =
            (deskglove_files::open_regular(&self.disk)?, Hasher::default(), vec![0; SAMPLE_BYTES]);
        let size = file.metadata().doing("cannot read the image")?.len();
        for number in 0..SAMPLES {
            let count = file.read_at(&mut sample, size / SAMPLES * number).doing("cannot read the image")?;
            hasher.add(&sample[..count]);
        }
        Ok(format!("{size} {}", hasher.hex()))
    }
}

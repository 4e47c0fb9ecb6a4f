//! The two model files. They are PP-OCRv6 small, by PaddlePaddle, as RapidOCR publishes them under Apache-2.0.

use deskglove_model::error::IoContext;
use deskglove_model::{Code, Error, Result};
use sha2::{Digest, Sha256};
use std::io::Read;
use std::path::Path;

pub struct Model {
    pub file: &'static str,
    /// The folder that holds it on the hub.
    pub hub_folder: &'static str,
    pub bytes: u64,
    sha256: &'static str,
}

pub const DETECTION: Model = Model {
    file: "PP-OCRv6_det_small.onnx",
    hub_folder: "det",
    bytes: 9_929_594,
    sha256: "090f04abcd9d9a7498bc4ebf677e4cb9bdce1fe4197ddb7e529f1ef44e1ff94f",
};
pub const RECOGNITION: Model = Model {
    file: "PP-OCRv6_rec_small.onnx",
    hub_folder: "rec",
    bytes: 21_234_383,
    sha256: "6f327246b50388f3c176ae304bd95767ea6dc0c9ae92153ef8cbe210b3c14884",
};
pub const ALL: [Model; 2] = [DETECTION, RECOGNITION];
pub const HUB: &str = "https://www.modelscope.cn/models/RapidAI/RapidOCR/resolve/v3.10.0/onnx/PP-OCRv6";

fn unusable(reason: String) -> Error {
    Error::new(Code::Unsupported, reason).next("ask the user to run `deskglove install --ocr`")
}

/// Checks that both files are there, without reading them.
pub fn check_installed(folder: &Path) -> Result<()> {
    match ALL.iter().find(|model| !folder.join(model.file).is_file()) {
        Some(model) => Err(unusable(format!(
            "text recognition is not installed, since {} lacks {}; `deskglove install --ocr` downloads it",
            folder.display(),
            model.file
        ))),
        None => Ok(()),
    }
}

impl Model {
    pub fn is(&self, content: &[u8]) -> bool {
        hex::encode(Sha256::digest(content)) == self.sha256
    }

    /// Reads the file, and refuses any other content than the model's, since the runtime trusts what it loads.
    pub fn read(&self, folder: &Path) -> Result<Vec<u8>> {
        let (path, mut content) = (folder.join(self.file), Vec::with_capacity(self.bytes as usize + 1));
        std::fs::File::open(&path)
            .and_then(|file| file.take(self.bytes + 1).read_to_end(&mut content))
            .doing(format_args!("cannot read {}", path.display()))
            .map_err(|error| unusable(error.reason))?;
        if !self.is(&content) {
            let path = path.display();
            return Err(unusable(format!(
                "{path} is damaged, or another model; `deskglove install --ocr` replaces it"
            )));
        }
        Ok(content)
    }
}

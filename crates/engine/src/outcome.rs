//! What a call returns, in the form that every transport carries.

use serde_json::Value;

pub struct Outcome {
    /// The tool's output or its error, whose types only the `tools` crate knows.
    pub json: Value,
    /// The PNGs that go with the output.
    pub images: Vec<Vec<u8>>,
    pub is_error: bool,
}

impl From<Value> for Outcome {
    fn from(json: Value) -> Self {
        Self { json, images: Vec::new(), is_error: false }
    }
}

use crate::parts::files::describe;
use crate::prelude::*;
use deskglove_model::protocol::files::FileInfo;
use serde_json::Value;

/// Whether paths on a desktop exist, with each one's type, size, SHA-256 and time of change.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct DescribeFiles {
    /// ~ and variables are expanded.
    #[schemars(length(min = 1, max = 64))]
    pub paths: Vec<String>,
}

/// One entry for each path.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DescribeFilesOutput<File = FileInfo> {
    pub files: Vec<File>,
}

impl Definition for DescribeFiles {
    type Output = DescribeFilesOutput;
    const NAME: &str = "vm_file_info";
    const TITLE: &str = "Describe files";
    const ACCESS: Access = Access::Reads;

    fn reading(call: &CallRecord) -> Option<Reading> {
        call.output::<DescribeFilesOutput<Value>>().map(|output| Reading::Files(output.files))
    }
}

impl DesktopTool for DescribeFiles {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        Ok(DescribeFilesOutput { files: describe(context, self.paths).await? })
    }
}

use crate::parts::files::{Copied, begin_transfer, check_guest_path};
use crate::prelude::*;
use deskglove_engine::transfer;

/// Copy a desktop's file, or a folder's content, to the host. Unchanged files are skipped, and each file is replaced whole or
/// not at all. Into a folder that exists, names that start with a dot are left out.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pull {
    /// ~ and variables are expanded.
    pub guest_path: String,
    /// Under a host dir; a relative one starts there.
    pub host_path: HostPath,
    /// Copy unchanged files too.
    #[serde(default)]
    pub force: bool,
    /// Replace host files that differ.
    #[serde(default)]
    pub overwrite: bool,
    /// Refuse if there is more.
    #[serde(default = "default_of::<{ 8 << 30 }>")]
    pub max_bytes: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

impl Definition for Pull {
    type Output = Copied<String>;
    const NAME: &str = "vm_pull";
    const TITLE: &str = "Copy files from a desktop";
    const ACCESS: Access = Access::Pulls;

    fn check(&self) -> Result<()> {
        check_guest_path(&self.guest_path)
    }
}

impl DesktopTool for Pull {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let transfer = begin_transfer(context, &self.host_path).await?;
        let Self { force, overwrite, max_bytes, .. } = self;
        let pull = transfer::Pull { host_dirs: context.caller.host_dirs, force, overwrite, max_bytes };
        Ok(Copied::new(transfer.pull(&pull, &self.guest_path, &self.host_path).await?, self.max_chars))
    }
}

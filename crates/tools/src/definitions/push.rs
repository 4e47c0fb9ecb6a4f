use crate::parts::files::{Copied, begin_transfer, check_guest_path};
use crate::parts::paging::fit;
use crate::prelude::*;
use deskglove_engine::transfer::mirror::Survey;
use deskglove_files::Exclusions;
use deskglove_model::text::quoted;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PushMode {
    Copy,
    Mirror,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MirrorPhase {
    Plan,
    Apply,
}

/// Copy a host file, or a folder's content, to a desktop. Unchanged files are skipped, and each file is replaced whole or not
/// at all. mode mirror also deletes what the host lacks: call it with phase plan, then with phase apply and the plan_id.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Push {
    /// Under a host dir; a relative one starts there.
    pub host_path: HostPath,
    /// ~ and variables are expanded.
    pub guest_path: String,
    /// Copy unchanged files too.
    #[serde(default)]
    pub force: bool,
    /// Patterns to leave out of a folder, such as ".venv" or "*.log". A mirror leaves them alone.
    #[serde(default)]
    #[schemars(length(max = 100))]
    pub exclude: Vec<String>,
    pub mode: Option<PushMode>,
    pub phase: Option<MirrorPhase>,
    pub plan_id: Option<OwnText>,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum PushOutput {
    Copied(Copied<OwnText>),
    Mirrored(Mirrored),
}

/// For a mirror, the changes that are planned or were made.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Mirrored {
    pub status: MirrorStatus,
    pub host_path: OwnText,
    pub guest_path: String,
    /// Only in a plan, like `expires_at`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan_id: Option<OwnText>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<OwnText>,
    /// The lengths of the three lists before any cut.
    pub counts: MirrorCounts,
    pub deletions: Vec<String>,
    pub copies: Vec<OwnText>,
    pub directories: Vec<OwnText>,
    /// The files that are unchanged.
    pub skipped: usize,
    pub bytes: u64,
    /// A list was cut.
    #[serde(default, skip_serializing_if = "is_false")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MirrorStatus {
    Planned,
    Applied,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct MirrorCounts {
    pub deletions: usize,
    pub copies: usize,
    pub directories: usize,
}

impl Mirrored {
    fn applied(host_path: OwnText, guest_path: String, survey: Survey, mut room: usize) -> Self {
        let Survey { changes, unchanged, bytes, .. } = survey;
        // The list of what is lost for good gets its room first.
        let mut lists = [changes.deletions, changes.copies, changes.directories];
        let counts = MirrorCounts { deletions: lists[0].len(), copies: lists[1].len(), directories: lists[2].len() };
        let cuts = lists.each_mut().map(|names| fit(names, &mut room, |name| name.chars().count() + 2));
        let [deletions, copies, directories] = lists;
        let [copies, directories] = [copies, directories].map(|names| names.into_iter().map(OwnText).collect());
        Self {
            status: MirrorStatus::Applied,
            host_path,
            guest_path,
            plan_id: None,
            expires_at: None,
            counts,
            deletions,
            copies,
            directories,
            skipped: unchanged,
            bytes,
            truncated: cuts.contains(&true),
            next: None,
        }
    }
}

impl Definition for Push {
    type Output = PushOutput;
    const NAME: &str = "vm_push";
    const TITLE: &str = "Copy files to a desktop";
    const ACCESS: Access = Access::Alters;
    const HOLDS_STATE: bool = true;

    fn changes(&self) -> bool {
        self.mode != Some(PushMode::Mirror) || self.phase == Some(MirrorPhase::Apply)
    }

    fn check(&self) -> Result<()> {
        if self.mode != Some(PushMode::Mirror) && (self.phase.is_some() || self.plan_id.is_some()) {
            return Err(Error::invalid("mode", "must be mirror with phase or plan_id"));
        }
        if (self.phase == Some(MirrorPhase::Apply)) != self.plan_id.is_some() {
            return Err(Error::invalid("plan_id", "and phase apply go together"));
        }
        Exclusions::new(&self.exclude)?;
        check_guest_path(&self.guest_path)
    }
}

impl DesktopTool for Push {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (host_dirs, transfer) = (context.caller.host_dirs, begin_transfer(context, &self.host_path).await?);
        if self.mode != Some(PushMode::Mirror) {
            let excluded = Exclusions::new(&self.exclude)?;
            let tally = transfer.push(host_dirs, &self.host_path, &self.guest_path, self.force, excluded).await?;
            return Ok(PushOutput::Copied(Copied::new(tally, self.max_chars)));
        }
        let ends = transfer.ends(host_dirs, &self.host_path, &self.guest_path, self.force, &self.exclude).await?;
        let (host_path, guest_path) = (ends.host.to_string_lossy().as_ref().into(), ends.guest.clone());
        if let Some(plan_id) = &self.plan_id {
            let survey = transfer.apply(host_dirs, &context.turn, &ends, plan_id).await?;
            return Ok(PushOutput::Mirrored(Mirrored::applied(host_path, guest_path, survey, self.max_chars)));
        }
        let (plan, survey) = transfer.plan(host_dirs, &context.turn, ends).await?;
        let changes = Mirrored::applied(host_path, guest_path, survey, self.max_chars);
        let next = format!(
            "nothing was written yet{}; before expires_at, call vm_push with phase \"apply\", plan_id {}, and the same mode, paths, force, exclude and task_id",
            if changes.truncated { ", and a plan with a larger max_chars lists the rest" } else { "" },
            quoted(&plan.id)
        );
        Ok(PushOutput::Mirrored(Mirrored {
            status: MirrorStatus::Planned,
            plan_id: Some(plan.id.as_str().into()),
            expires_at: Some(format!("{:.0}", plan.expires_at).into()),
            next: Some(next.into()),
            ..changes
        }))
    }
}

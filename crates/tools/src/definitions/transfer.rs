//! Moving files between the host and a desktop.

use super::default_of;
use super::files::put_list;
use crate::present::{default_max_chars, fit, put};
use crate::table::{Access, Definition};
use crate::{Context, Outcome};
use deskglove_engine::transfer::mirror::Survey;
use deskglove_engine::transfer::{self, Tally, Transfer};
use deskglove_model::text::quoted;
use deskglove_model::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Copy,
    Mirror,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Plan,
    Apply,
}

fn check_guest_path(path: &str) -> Result<()> {
    if path.trim().is_empty() { Err(Error::invalid("guest_path", "is empty")) } else { Ok(()) }
}

/// The host path is checked before the desktop is asked anything.
async fn begin<'a>(context: &Context<'a>, host_path: &str) -> Result<Transfer<'a>> {
    context.caller.host_dirs.resolve(host_path)?;
    Transfer::begin(context.desktop, context.caller.progress).await
}

fn copied(mut tally: Tally, mut room: usize) -> Outcome {
    tally.replaced.sort();
    tally.followed_links.sort();
    let Tally { host_path, guest_path, copied, skipped, bytes, replaced, followed_links, .. } = &tally;
    let mut json = json!({
        "host_path": host_path, "guest_path": guest_path, "copied": copied, "skipped": skipped, "bytes": bytes,
        "left_out": [], "left_out_count": 0,
    });
    let left_out = tally.left_out();
    // What is lost for good comes first.
    put_list(&mut json, "replaced", replaced, replaced.len(), &mut room);
    put_list(&mut json, "left_out", &left_out, left_out.len(), &mut room);
    put_list(&mut json, "followed_links", followed_links, followed_links.len(), &mut room);
    put(&mut json, "next", (!left_out.is_empty()).then_some("not everything was copied; read left_out"));
    json.into()
}

/// Copy a host file, or a folder's content, to a desktop. Unchanged files are skipped, and each file is replaced whole or not
/// at all. mode mirror also deletes what the host lacks: call it with phase plan, then with phase apply and the plan_id.
#[derive(Deserialize, JsonSchema)]
pub struct Push {
    /// Under a host dir; a relative one starts there.
    host_path: String,
    /// ~ and variables are expanded.
    guest_path: String,
    /// Copy unchanged files too.
    #[serde(default)]
    force: bool,
    mode: Option<Mode>,
    phase: Option<Phase>,
    plan_id: Option<String>,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for Push {
    const NAME: &str = "vm_push";
    const TITLE: &str = "Copy files to a desktop";
    const ACCESS: Access = Access::Alters;
    const HOLDS_STATE: bool = true;
    const RETURNS: &str = "`host_path` and `guest_path` (resolved), `copied`, `skipped` (unchanged), `bytes`, `left_out` (each with `path` and `reason`), \
        `followed_links` (which arrive as files), for each list its `_count`, and `truncated` if one was cut. A mirror gives `status` (`planned` or `applied`), `copies`, `directories`, `deletions`, `counts` of those three, `skipped`, `bytes`; \
        a plan also `plan_id` and `expires_at`";

    fn changes(arguments: &Value) -> bool {
        arguments["mode"] != "mirror" || arguments.get("phase").is_some_and(|phase| phase != "plan")
    }

    fn check(&self) -> Result<()> {
        if self.mode != Some(Mode::Mirror) && (self.phase.is_some() || self.plan_id.is_some()) {
            return Err(Error::invalid("mode", "must be mirror with phase or plan_id"));
        }
        if (self.phase == Some(Phase::Apply)) != self.plan_id.is_some() {
            return Err(Error::invalid("plan_id", "and phase apply go together"));
        }
        check_guest_path(&self.guest_path)
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let (host_dirs, is_mirror) = (context.caller.host_dirs, self.mode == Some(Mode::Mirror));
        let transfer = begin(context, &self.host_path).await?;
        if !is_mirror {
            let tally = transfer.push(host_dirs, &self.host_path, &self.guest_path, self.force).await?;
            return Ok(copied(tally, self.max_chars));
        }
        let ends = transfer.ends(host_dirs, &self.host_path, &self.guest_path, self.force).await?;
        let mut json =
            json!({ "status": "applied", "host_path": ends.host.to_string_lossy(), "guest_path": ends.guest });
        if let Some(plan_id) = &self.plan_id {
            add_changes(&mut json, transfer.apply(host_dirs, &context.turn, &ends, plan_id).await?, self.max_chars);
            return Ok(json.into());
        }
        let (plan, survey) = transfer.plan(host_dirs, &context.turn, ends).await?;
        (json["status"], json["plan_id"]) = ("planned".into(), plan.id.as_str().into());
        json["expires_at"] = format!("{:.0}", plan.expires_at).into();
        let was_cut = add_changes(&mut json, survey, self.max_chars);
        json["next"] = format!(
            "nothing was written yet{}; before expires_at, call vm_push with phase \"apply\", plan_id {}, and the same mode, paths, force and task_id",
            if was_cut { ", and a plan with a larger max_chars lists the rest" } else { "" },
            quoted(&plan.id)
        )
        .into();
        Ok(json.into())
    }
}

/// Returns whether a list was cut.
fn add_changes(json: &mut Value, survey: Survey, mut room: usize) -> bool {
    let Survey { changes, unchanged, bytes, .. } = survey;
    let mut was_cut = false;
    // What is lost for good comes first.
    for (name, mut names) in
        [("deletions", changes.deletions), ("copies", changes.copies), ("directories", changes.directories)]
    {
        json["counts"][name] = names.len().into();
        was_cut |= fit(&mut names, &mut room, |name| name.chars().count() + 2);
        json[name] = names.into();
    }
    (json["skipped"], json["bytes"]) = (unchanged.into(), bytes.into());
    put(json, "truncated", was_cut.then_some(true));
    was_cut
}

/// Copy a desktop's file, or a folder's content, to the host. Unchanged files are skipped, and each file is replaced whole or
/// not at all. Into a folder that exists, names that start with a dot are left out.
#[derive(Deserialize, JsonSchema)]
pub struct Pull {
    /// ~ and variables are expanded.
    guest_path: String,
    /// Under a host dir; a relative one starts there.
    host_path: String,
    /// Copy unchanged files too.
    #[serde(default)]
    force: bool,
    /// Replace host files that differ.
    #[serde(default)]
    overwrite: bool,
    /// Refuse if there is more.
    #[serde(default = "default_of::<{ 8 << 30 }>")]
    max_bytes: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for Pull {
    const NAME: &str = "vm_pull";
    const TITLE: &str = "Copy files from a desktop";
    const ACCESS: Access = Access::Pulls;
    const RETURNS: &str = "The fields of a vm_push that copies, and `replaced` (the host files that differed). Without `overwrite`, the error lists those as `differing`";

    fn check(&self) -> Result<()> {
        check_guest_path(&self.guest_path)
    }

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let transfer = begin(context, &self.host_path).await?;
        let Self { force, overwrite, max_bytes, .. } = self;
        let pull = transfer::Pull { host_dirs: context.caller.host_dirs, force, overwrite, max_bytes };
        Ok(copied(transfer.pull(&pull, &self.guest_path, &self.host_path).await?, self.max_chars))
    }
}

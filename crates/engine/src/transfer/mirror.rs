//! Makes a desktop's folder equal to the host's. Since that deletes, it is planned first and applied in a second call.

use super::batches::in_batches;
use super::upload::Source;
use super::{Transfer, WindowsNames};
pub use crate::mirror_plan::{Ends, Plan};
use crate::tasks::Turn;
use crate::{HostDirs, blocking};
use deskglove_files::attributes::mode_of;
use deskglove_files::{Exclusions, Folder};
use deskglove_model::protocol::transfer::{ApplyMirror, Changes, Entry, Kind, ListTree, Locate, MAX_MIRRORED_ENTRIES};
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeSet, HashMap, HashSet};

const LIFETIME: SignedDuration = SignedDuration::from_mins(10);
const MAX_PLANS_OF_A_TURN: usize = 8;

/// How the two folders differ.
pub struct Survey {
    ours: Vec<Entry>,
    theirs: Vec<Entry>,
    pub changes: Changes,
    pub unchanged: usize,
    pub bytes: u64,
}

/// A manifest has no other entries that are neither files nor folders.
fn is_excluded(entry: &Entry) -> bool {
    entry.kind == Kind::Other
}

impl Survey {
    fn new(ours: Vec<Entry>, theirs: Vec<Entry>, force: bool) -> Result<Self> {
        let mut extra: HashMap<_, _> = theirs.iter().map(|entry| (&entry.name, entry)).collect();
        let (mut changes, mut unchanged, mut bytes) = (Changes::default(), 0, 0);
        for entry in &ours {
            match (extra.remove(&entry.name), entry.kind) {
                (Some(other), kind) if other.kind != kind => {
                    let problem = format!("mirror cannot turn {:?} from a file into a folder, or back", entry.name);
                    return Err(Error::invalid("mode", problem).next(Advice::RemoveAndPlanAgain));
                }
                (Some(_), Kind::Directory) => {}
                (None, Kind::Directory) => changes.directories.push(entry.name.clone()),
                (Some(other), _) if !force && other.is_same_file(entry) => unchanged += 1,
                _ => {
                    changes.copies.push(entry.name.clone());
                    bytes += entry.size;
                }
            }
        }
        for kept in theirs.iter().filter(|entry| is_excluded(entry)) {
            let folders = kept.name.match_indices('/').map(|(end, _)| &kept.name[..end]);
            folders.chain([kept.name.as_str()]).for_each(|name| _ = extra.remove(&name.to_owned()));
        }
        changes.deletions = theirs
            .iter()
            .rev()
            .filter(|entry| extra.contains_key(&entry.name))
            .map(|entry| entry.name.clone())
            .collect();
        Ok(Self { ours, theirs, changes, unchanged, bytes })
    }

    fn fingerprint(&self) -> String {
        deskglove_files::hash_of(serde_json::json!([self.ours, self.theirs]).to_string())
    }
}

fn stale(why: &str) -> Error {
    Error::new(Code::PlanStale, format!("{why}; nothing was changed"))
}

impl Transfer<'_> {
    pub async fn ends(
        &self,
        host_dirs: &HostDirs,
        host_path: &str,
        guest_path: &str,
        force: bool,
        exclude: &[String],
    ) -> Result<Ends> {
        let host = host_dirs.resolve(host_path)?;
        if !host.is_dir() {
            return Err(Error::invalid("host_path", format_args!("must be a folder to mirror, and {host:?} is none")));
        }
        let (guest, home) = (self.guest_folder(guest_path).await?, self.ask(Locate("~".into())).await?.resolved);
        let below = home.strip_prefix(guest.trim_end_matches(['/', '\\']));
        if below.is_some_and(|below| below.is_empty() || below.starts_with(['/', '\\'])) {
            return Err(Error::new(
                Code::NotAllowed,
                "guest_path is or holds the home folder, which a mirror would empty",
            )
            .next("mirror into a folder of its own, such as ~/app"));
        }
        Ok(Ends { host, guest, force, exclude: exclude.into() })
    }

    async fn survey(&self, host_dirs: &HostDirs, ends: &Ends) -> Result<Survey> {
        let folder = Folder(ends.host.clone());
        let theirs = self.ask(ListTree { root: ends.guest.clone(), as_manifest: true, exclude: ends.exclude.clone() });
        let excluded = Exclusions::new(&ends.exclude)?;
        let (mut ours, theirs) =
            tokio::try_join!(blocking(move |may_go_on| folder.manifest(&excluded, may_go_on)), theirs)?;
        ours.retain(|entry| !is_excluded(entry));
        ours.iter().try_for_each(|entry| host_dirs.check_readable(&ends.host.join(&entry.name)))?;
        if theirs.len() > MAX_MIRRORED_ENTRIES {
            return Err(Error::new(
                Code::LimitExceeded,
                format!("guest_path holds over {MAX_MIRRORED_ENTRIES} entries"),
            ));
        }
        if self.guest_is_windows() {
            // Writing "A" there would replace "a", which the mirror would then delete.
            let (all, mut names) = (ours.iter().chain(&theirs).map(|entry| &entry.name), WindowsNames::default());
            let found =
                all.collect::<BTreeSet<_>>().into_iter().find_map(|name| Some((name, names.problem_with(name)?)));
            if let Some((name, problem)) = found {
                return Err(Error::invalid("mode", format_args!("mirror cannot take {name:?}: {problem}"))
                    .next("rename or remove it, and plan again"));
            }
        }
        Survey::new(ours, theirs, ends.force)
    }

    pub async fn plan(&self, host_dirs: &HostDirs, turn: &Turn, ends: Ends) -> Result<(Plan, Survey)> {
        let survey = self.survey(host_dirs, &ends).await?;
        let id = format!("plan-{:012x}", fastrand::u64(..1 << 48));
        let plan = Plan { id, expires_at: Timestamp::now() + LIFETIME, ends, fingerprint: survey.fingerprint() };
        let mut plans = turn.plans.lock();
        plans.push_front(plan.clone());
        plans.truncate(MAX_PLANS_OF_A_TURN);
        Ok((plan, survey))
    }

    /// A plan can be applied only once, even if applying it fails.
    pub async fn apply(&self, host_dirs: &HostDirs, turn: &Turn, ends: &Ends, plan_id: &str) -> Result<Survey> {
        let plan = {
            let mut plans = turn.plans.lock();
            let position = plans.iter().position(|plan| plan.id == plan_id);
            if position.is_some_and(|position| plans[position].ends != *ends) {
                return Err(Error::invalid("plan_id", "was made for another host_path, guest_path, force or exclude"));
            }
            position.and_then(|position| plans.remove(position))
        };
        let plan = plan.ok_or_else(|| stale("this task has no such plan for this desktop, or has used it"))?;
        if Timestamp::now() > plan.expires_at {
            return Err(stale("the plan has expired"));
        }
        let survey = match self.survey(host_dirs, ends).await {
            Ok(survey) if survey.fingerprint() == plan.fingerprint => survey,
            Ok(_) => return Err(stale("one of the two folders has changed since the plan")),
            Err(error) if matches!(error.code, Code::InvalidArgument | Code::LimitExceeded) => {
                return Err(stale(&error.reason));
            }
            Err(error) => return Err(error.with_dispatched(Dispatched::No)),
        };
        self.stage(ends, &survey)
            .await
            .map_err(|error| error.with_dispatched(Dispatched::No).next(Advice::MendAndPlanAgain))?;
        let (root, expected, changes) = (ends.guest.clone(), survey.theirs.clone(), survey.changes.clone());
        let folders = survey.ours.iter().filter(|entry| entry.kind == Kind::Directory);
        let folder_modes = folders.filter_map(|folder| Some((folder.name.clone(), folder.mode?))).collect();
        match self
            .ask(ApplyMirror {
                transfer: self.id,
                root,
                expected,
                exclude: ends.exclude.clone(),
                changes,
                folder_modes,
            })
            .await
        {
            Ok(mirrored) => match mirrored.stopped_by {
                None => Ok(survey),
                Some(cause) => Err(Error { code: Code::MirrorPartial, next: None, ..cause }
                    .with_done(mirrored.done)
                    .with_dispatched(Dispatched::Yes)),
            },
            Err(error) if error.details.dispatched == Some(Dispatched::Unknown) => {
                let reason = format!("the mirror was sent, but its outcome is unconfirmed: {}", error.reason);
                Err(Error::new(Code::MirrorUnknown, reason).or_dispatched(Dispatched::Unknown))
            }
            Err(error) => Err(error),
        }
    }

    async fn stage(&self, ends: &Ends, survey: &Survey) -> Result<()> {
        let mode = ends.host.metadata().ok().as_ref().and_then(mode_of);
        self.make_root(&ends.guest, mode).await?;
        let copies: HashSet<_> = survey.changes.copies.iter().collect();
        let changed = survey.ours.iter().filter(|entry| copies.contains(&entry.name));
        let source = |file: &Entry| Source { path: ends.host.join(&file.name), file: file.clone(), is_link: false };
        let sources: Vec<_> = changed.map(source).collect();
        let send =
            |batch: Vec<Source>| async move { self.upload(&ends.guest, &batch, true).await?.into_iter().collect() };
        in_batches(sources, |source| source.file.size, send).await
    }
}

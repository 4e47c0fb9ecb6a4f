//! Checkpoints as libvirt's own snapshots. Those cannot be renamed, so a checkpoint's name is in the description.

use super::hypervisor::Libvirt;
use super::virsh::{USUAL_TIMEOUT, child, parse};
use crate::Power;
use crate::checkpoints::ledger::Ledger;
use crate::checkpoints::{Checkpoint, CheckpointType, Checkpoints, Tree};
use crate::hypervisor::Hypervisor;
use deskglove_model::{Error, Result};

const NAME_PREFIX: &str = "deskglove: ";

fn describe(snapshot: roxmltree::Node) -> Option<Checkpoint> {
    let text = |name| child(snapshot, name)?.text();
    let id = text("name")?;
    Some(Checkpoint {
        id: id.into(),
        name: text("description").and_then(|description| description.strip_prefix(NAME_PREFIX)).unwrap_or(id).into(),
        parent: child(snapshot, "parent").and_then(|parent| child(parent, "name")?.text()).map(Into::into),
        created_at_ms: text("creationTime")?.parse::<i64>().ok()?.saturating_mul(1000),
        state: match text("state")? {
            "running" => Power::Running,
            "paused" => Power::Paused,
            _ => Power::Off,
        },
        ..Checkpoint::default()
    })
}

impl Libvirt {
    fn current(&self) -> Result<Option<String>> {
        match self.virsh.run(&["snapshot-current", "--name"]) {
            Err(error) if error.reason.contains("current snapshot") => Ok(None),
            name => Ok(Some(name?.trim_end_matches('\n').into())),
        }
    }
}

impl Checkpoints for Libvirt {
    fn tree(&mut self) -> Result<Tree> {
        let checkpoint_type = Ledger::read(&self.folder)?.checkpoint_type.unwrap_or(CheckpointType::Standard);
        let names = self.virsh.run(&["snapshot-list", "--name", "--topological"])?;
        let asked: Vec<_> = names
            .lines()
            .filter(|name| !name.is_empty())
            .map(|name| vec!["snapshot-dumpxml", "--snapshotname", name])
            .collect();
        if asked.is_empty() {
            return Ok(Tree { checkpoint_type, current: None, checkpoints: Vec::new() });
        }
        let all = format!("<all>{}</all>", self.virsh.run_all(&asked, USUAL_TIMEOUT)?);
        let mut checkpoints: Vec<_> = parse(&all)?.root_element().children().filter_map(describe).collect();
        checkpoints.sort_by_key(|checkpoint| checkpoint.created_at_ms);
        Ok(Tree { checkpoint_type, current: self.current()?, checkpoints })
    }

    fn set_type(&mut self, checkpoint_type: CheckpointType) -> Result<()> {
        let mut ledger = Ledger::read(&self.folder)?;
        ledger.checkpoint_type = Some(checkpoint_type);
        ledger.write(&self.folder)
    }

    fn create(&mut self, id: &str, name: &str, _: Power) -> Result<()> {
        // libvirt would take only the disk of a saved domain, so the domain is loaded for the snapshot and saved again.
        let is_saved = self.state()?.power == Power::Saved;
        is_saved.then(|| self.virsh.run_long(&["start", "--paused"])).transpose()?;
        let taken = self.virsh.run_long(&[
            "snapshot-create-as",
            "--name",
            id,
            "--description",
            &format!("{NAME_PREFIX}{name}"),
            "--atomic",
        ]);
        taken.and(if is_saved { self.virsh.run_long(&["managedsave", "--running"]) } else { Ok(()) })
    }

    fn restore(&mut self, Checkpoint { id, state, .. }: &Checkpoint) -> Result<()> {
        // Saved memory fits only the disk as it is now, so it is discarded.
        if self.state()?.power == Power::Saved {
            self.virsh.run_long(&["managedsave-remove"])?;
        }
        let mut words = vec!["snapshot-revert", "--snapshotname", id, "--force"];
        words.extend((*state != Power::Off).then_some("--running"));
        self.virsh.run_long(&words)
    }

    fn rename(&mut self, id: &str, name: &str) -> Result<()> {
        let mut xml = self.virsh.run(&["snapshot-dumpxml", "--snapshotname", id, "--security-info"])?;
        let place = child(parse(&xml)?.root_element(), "description").map(|description| description.range());
        let escaped = deskglove_model::text::markup_escaped(name);
        xml.replace_range(
            place.ok_or_else(|| Error::failed("the snapshot has no description"))?,
            &format!("<description>{NAME_PREFIX}{escaped}</description>"),
        );
        let stays_current = (self.current()?.as_deref() == Some(id)).then_some("--current");
        self.virsh.run_with_xml(
            &[&["snapshot-create", "--redefine"], stays_current.as_slice(), &["--xmlfile"]].concat(),
            &xml,
        )
    }

    fn delete(&mut self, id: &str) -> Result<()> {
        self.virsh.run_long(&["snapshot-delete", "--snapshotname", id])
    }
}

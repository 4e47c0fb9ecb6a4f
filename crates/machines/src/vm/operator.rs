//! The rules of power and checkpoints, for any hypervisor: what is allowed when, and what the agent's link needs then.

use super::delivery::Parcel;
use super::switchboard::Switchboard;
use crate::checkpoints::{Change, CheckpointType, Tree};
use crate::hypervisor::{Hypervisor, Input, LiveDisks, Stop};
use crate::{Power, State};
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use std::path::Path;
use std::sync::Arc;

pub struct Operator {
    hypervisor: Box<dyn Hypervisor>,
    switchboard: Arc<Switchboard>,
}

impl Operator {
    pub fn new(hypervisor: Box<dyn Hypervisor>, switchboard: Arc<Switchboard>) -> Self {
        Self { hypervisor, switchboard }
    }

    /// Ends all calls to an agent that is not there.
    pub fn state(&mut self) -> Result<State> {
        let mut state = self.hypervisor.state().inspect_err(|_| self.switchboard.hang_up())?;
        if state.power != Power::Running || state.no_agent.is_some() {
            self.switchboard.hang_up();
        }
        state.no_agent = state.no_agent.or_else(|| self.switchboard.silence());
        if state.no_agent.is_some() && self.hypervisor.port_is_a_socket() {
            self.switchboard.hang_up();
        }
        Ok(state)
    }

    fn check_power(&mut self, allowed: &[Power]) -> Result<()> {
        match self.state()? {
            State { power, .. } if allowed.contains(&power) => Ok(()),
            State { power, .. } => Err(Error::new(Code::VmNotRunning, format!("the VM is {power}")).with_state(power)),
        }
    }

    pub fn open_port(&mut self) -> Result<()> {
        if !self.switchboard.is_wired() {
            self.switchboard.wire(self.hypervisor.open_port()?);
        }
        Ok(())
    }

    /// Returns whether the agent has gone quiet. Without one there is nothing to wait for.
    fn hold(&mut self, state: &State, flush_disks: bool) -> Result<bool> {
        if state.power != Power::Running || state.no_agent.is_some() || self.open_port().is_err() {
            return Ok(false);
        }
        if self.switchboard.hold(flush_disks) {
            return Ok(true);
        }
        self.switchboard.release();
        Err(Error::busy("the agent did not go quiet, so nothing was done").next(Advice::CheckStatusAndRepeat))
    }

    fn holding<T>(
        &mut self,
        state: &State,
        flush_disks: bool,
        work: impl FnOnce(&mut dyn Hypervisor, bool) -> Result<T>,
    ) -> Result<T> {
        let is_held = self.hold(state, flush_disks)?;
        let outcome = work(&mut *self.hypervisor, is_held);
        self.switchboard.release();
        outcome
    }

    /// After the guest's memory has come back from the past.
    fn reset(&mut self) -> Result<()> {
        if let State { power: Power::Running, no_agent: None, .. } = self.hypervisor.state()? {
            // The VM runs whether or not its port can be reached.
            let _ = self.open_port();
            self.switchboard.reset();
        }
        Ok(())
    }

    pub fn start(&mut self) -> Result<()> {
        if self.state()?.power == Power::Running {
            return Ok(());
        }
        self.hypervisor.start().and_then(|()| self.reset())
    }

    pub fn stop(&mut self, how: Stop) -> Result<()> {
        // A hypervisor that hangs can still be ended.
        let state =
            self.state().or_else(|error| if how == Stop::TurnOff { Ok(Power::Running.into()) } else { Err(error) })?;
        match (how, state.power) {
            (Stop::AskToShutDown | Stop::TurnOff, Power::Off)
            | (Stop::Save, Power::Saved)
            | (Stop::Pause, Power::Paused) => Ok(()),
            (Stop::AskToShutDown, Power::Running) => self.hypervisor.stop(how),
            (Stop::TurnOff, _) => self.hypervisor.stop(how).map(|()| self.switchboard.hang_up()),
            (Stop::Save | Stop::Pause, Power::Running) | (Stop::Save, Power::Paused) => {
                self.hold(&state, false)?;
                let outcome = self.hypervisor.stop(how);
                if outcome.is_ok() {
                    self.switchboard.hang_up()
                } else {
                    self.switchboard.release()
                }
                outcome
            }
            (_, power) => Err(Error::failed(format!("the VM is {power}, and only a running one can do that"))
                .with_state(power)
                .next(Advice::StartFirst)),
        }
    }

    pub fn screenshot(&mut self) -> Result<Vec<u8>> {
        self.hypervisor
            .screenshot()
            .map_err(|error| self.check_power(&[Power::Running, Power::Paused]).err().unwrap_or(error))
    }

    pub fn send_input(&mut self, inputs: &[Input]) -> Result<()> {
        self.check_power(&[Power::Running])?;
        self.hypervisor.send_input(inputs)
    }

    pub fn checkpoints(&mut self, change: &Change) -> Result<Tree> {
        let tree = self.hypervisor.tree()?;
        tree.check(change)?;
        match change {
            Change::Create { .. } => self.take_checkpoint(tree, change),
            Change::Restore { id } => {
                match self.hypervisor.port_is_a_socket() {
                    true => self.switchboard.hang_up(),
                    false => self.switchboard.drop_callers(),
                }
                let restored = self.hypervisor.restore(tree.get(id)?);
                restored
                    .and(self.reset())
                    .map(|()| Tree { current: Some(id.clone()), ..tree })
                    .map_err(|error| error.or_dispatched(Dispatched::Unknown))
            }
            _ => tree.apply(change, Power::Off, &mut *self.hypervisor),
        }
    }

    fn take_checkpoint(&mut self, tree: Tree, change: &Change) -> Result<Tree> {
        let state = self.state()?;
        let live_disks = self.hypervisor.live_disks();
        let prefers_disk = tree.checkpoint_type != CheckpointType::Standard && live_disks == LiveDisks::WithTheAgent;
        self.holding(&state, prefers_disk, |hypervisor, is_held| {
            let kept = if prefers_disk && is_held { Power::Off } else { state.power };
            if kept != Power::Off
                && tree.checkpoint_type == CheckpointType::ProductionOnly
                && live_disks != LiveDisks::ByItself
            {
                let need = if prefers_disk { "is off, or runs an agent that answers" } else { "is off" };
                return Err(Error::new(
                    Code::Unsupported,
                    format!("the disk alone can be taken only while this VM {need}"),
                )
                .next(Advice::ShutDownOrUseStandardCheckpoints));
            }
            tree.apply(change, kept, hypervisor)
        })
    }

    pub fn copy_into(&mut self, folder: &Path) -> Result<()> {
        let state = self.state()?;
        self.holding(&state, false, |hypervisor, _| hypervisor.copy_into(folder))
    }

    pub fn deliver_agent(&mut self, parcel: &Parcel, program: Vec<u8>) -> Result<()> {
        self.check_power(&[Power::Running])?;
        self.switchboard.hang_up();
        self.hypervisor.add_port()?;
        parcel.deliver(program, &mut *self.hypervisor)
    }
}

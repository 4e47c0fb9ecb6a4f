//! The rules of power and checkpoints, for any hypervisor: what is allowed when, and what the agent's link needs then.

use super::delivery;
use super::multiplexer::Multiplexer;
use crate::checkpoints::{Change, CheckpointType, Tree};
use crate::hypervisor::{Hypervisor, Input, LiveDisks, Stop};
use crate::keeper::AgentInstall;
use crate::{Power, State};
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use std::path::Path;
use std::sync::Arc;
use tracing::{debug, warn};

pub struct Controller {
    hypervisor: Box<dyn Hypervisor>,
    multiplexer: Arc<Multiplexer>,
}

impl Controller {
    pub fn new(hypervisor: Box<dyn Hypervisor>, multiplexer: Arc<Multiplexer>) -> Self {
        Self { hypervisor, multiplexer }
    }

    /// Reads the state. If it shows that no agent is there, this also ends all calls to the agent.
    pub fn state(&mut self) -> Result<State> {
        let mut state = self.hypervisor.state().inspect_err(|_| self.multiplexer.disconnect())?;
        if state.power != Power::Running || state.no_agent.is_some() {
            self.multiplexer.disconnect();
        }
        state.no_agent = state.no_agent.or_else(|| self.multiplexer.silence());
        if state.no_agent.is_some() && self.hypervisor.port_is_a_socket() {
            self.multiplexer.disconnect();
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
        if !self.multiplexer.is_connected() {
            self.multiplexer.connect(self.hypervisor.open_port()?);
        }
        Ok(())
    }

    /// Stops all traffic on the port. Returns `false` if there is no agent, and so nothing to stop.
    fn quiesce(&mut self, state: &State, flush_disks: bool) -> Result<bool> {
        if state.power != Power::Running || state.no_agent.is_some() || self.open_port().is_err() {
            return Ok(false);
        }
        if self.multiplexer.quiesce(flush_disks) {
            return Ok(true);
        }
        warn!("the agent did not confirm that it is quiet");
        self.multiplexer.resume();
        Err(Error::busy("the agent did not go quiet, so nothing was done").next(Advice::CheckStatusAndRepeat))
    }

    /// Runs `work` while the port is quiet, and tells it whether an agent has confirmed that.
    fn while_quiesced<T>(
        &mut self,
        state: &State,
        flush_disks: bool,
        work: impl FnOnce(&mut dyn Hypervisor, bool) -> Result<T>,
    ) -> Result<T> {
        let is_quiet = self.quiesce(state, flush_disks)?;
        let outcome = work(&mut *self.hypervisor, is_quiet);
        self.multiplexer.resume();
        outcome
    }

    /// Brings the agent up to date after the guest's memory has been loaded from an earlier time.
    fn reset(&mut self) -> Result<()> {
        if let State { power: Power::Running, no_agent: None, .. } = self.hypervisor.state()? {
            // The VM runs whether or not its port can be reached.
            if let Err(error) = self.open_port() {
                debug!(code = ?error.code, cause = ?error.cause, "the agent's port cannot be opened for a reset");
            }
            self.multiplexer.reset();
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
        // A hypervisor that hangs cannot tell its state, but can still be turned off.
        let state =
            self.state().or_else(|error| if how == Stop::TurnOff { Ok(Power::Running.into()) } else { Err(error) })?;
        debug!(?how, power = ?state.power, "stopping the VM");
        match (how, state.power) {
            (Stop::AskToShutDown | Stop::TurnOff, Power::Off)
            | (Stop::Save, Power::Saved)
            | (Stop::Pause, Power::Paused) => Ok(()),
            (Stop::AskToShutDown, Power::Running) => self.hypervisor.stop(how),
            (Stop::TurnOff, _) => self.hypervisor.stop(how).map(|()| self.multiplexer.disconnect()),
            (Stop::Save | Stop::Pause, Power::Running) | (Stop::Save, Power::Paused) => {
                self.quiesce(&state, false)?;
                let outcome = self.hypervisor.stop(how);
                if outcome.is_ok() {
                    self.multiplexer.disconnect()
                } else {
                    self.multiplexer.resume()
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
                    true => self.multiplexer.disconnect(),
                    false => self.multiplexer.drop_clients(),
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
        self.while_quiesced(&state, prefers_disk, |hypervisor, is_quiet| {
            let kept = if prefers_disk && is_quiet { Power::Off } else { state.power };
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
            debug!(checkpoint_type = ?tree.checkpoint_type, is_quiet, ?kept, "taking a checkpoint");
            tree.apply(change, kept, hypervisor)
        })
    }

    pub fn copy_into(&mut self, folder: &Path) -> Result<()> {
        let state = self.state()?;
        self.while_quiesced(&state, false, |hypervisor, _| hypervisor.copy_into(folder))
    }

    pub fn deliver_agent(&mut self, install: &AgentInstall, program: Vec<u8>) -> Result<()> {
        self.check_power(&[Power::Running])?;
        self.multiplexer.disconnect();
        self.hypervisor.add_port()?;
        delivery::deliver(install, program, &mut *self.hypervisor)
    }
}

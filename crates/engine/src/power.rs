//! Starting, stopping and unlocking. Each returns once the result has been read back.

use crate::{Desktop, blocking};
use deskglove_machines::hypervisor::{Input, Stop};
use deskglove_machines::link::Progress;
use deskglove_machines::{Power, password};
use deskglove_model::keys::{Chord, Key, Modifier, keys_for_text};
use deskglove_model::protocol::system::{DesktopStatus, Session};
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use std::time::{Duration, Instant};

/// A desktop that is in the middle of dying still counts as running, so one try is not enough.
const START_ATTEMPTS: usize = 3;
pub(crate) const POLL: Duration = Duration::from_millis(200);
/// Windows draws its password field only after a key.
const WAKING_TIME: Duration = Duration::from_millis(1500);
const UNLOCK_LOOKS: u32 = 75;
/// A busy i3lock can leave the last keys unread until another comes.
const LOOKS_PER_NUDGE: u32 = 15;
const UNLOCK_TIMEOUT: Duration = Duration::from_secs(120);

impl Desktop {
    /// Runs a change that makes all observations stale. The epoch rises before it too, in case this server dies meanwhile.
    pub(crate) async fn invalidating<T>(&self, change: impl Future<Output = Result<T>>) -> Result<T> {
        self.ownership.next_epoch();
        let outcome = change.await;
        self.ownership.next_epoch();
        self.disconnect().await;
        outcome
    }

    /// Returns once the agent answers; in a VM, once it has a display too.
    pub async fn start(&self, timeout: Duration, progress: &Progress) -> Result<DesktopStatus> {
        if self.machine.as_vm().is_none() {
            return self.start_at_once().await;
        }
        if self.machine.state().await?.power != Power::Running {
            self.invalidating(self.machine.start()).await?;
        }
        let began = Instant::now();
        loop {
            let (code, lacking) = match self.status().await {
                Ok(DesktopStatus::NoDisplay(cause)) => (Code::SessionUnusable, format!("no one is signed in: {cause}")),
                Err(error) if error.code == Code::AgentRequired => (error.code, error.reason),
                outcome => return outcome,
            };
            if began.elapsed() > timeout {
                return Err(Error::new(
                    code,
                    format!("the VM runs, but its desktop is not usable after {timeout:?}: {lacking}"),
                )
                .with_state(Power::Running)
                .next(Advice::WatchBootOnConsole));
            }
            progress.send_replace(format!("waiting for the desktop: {lacking}"));
            tokio::time::sleep(POLL).await;
        }
    }

    async fn start_at_once(&self) -> Result<DesktopStatus> {
        let mut attempts = 1;
        loop {
            self.machine.start().await?;
            match self.status().await {
                Err(error)
                    if matches!(error.code, Code::AgentRequired | Code::VmNotRunning)
                        && error.next.is_none()
                        && attempts < START_ATTEMPTS =>
                {
                    attempts += 1;
                    self.disconnect().await;
                }
                Err(error) if error.code == Code::AgentRequired && error.next.is_none() => {
                    return Err(error.next(Advice::TurnOffAndStart));
                }
                outcome => return outcome,
            }
        }
    }

    pub async fn turn_off(&self) -> Result<()> {
        self.machine.turn_off().await?;
        self.invalidating(async { Ok(()) }).await
    }

    pub async fn suspend(&self, how: Stop) -> Result<()> {
        let vm = self.vm("be saved or paused")?;
        self.invalidating(vm.stop(how)).await
    }

    pub async fn shut_down(&self, timeout: Duration) -> Result<()> {
        let vm = self.vm("shut down by itself").map_err(|error| error.next(Advice::CloseAppsAndTurnOff))?;
        let began = Instant::now();
        vm.stop(Stop::AskToShutDown).await?;
        loop {
            match self.machine.state().await?.power {
                Power::Off => return self.invalidating(async { Ok(()) }).await,
                power if began.elapsed() > timeout => {
                    let reason = format!(
                        "the guest was asked to shut down, and has not after {timeout:?}; a program may be asking about unsaved work, \
                         or the guest ignores its power button. It was not forced, and may yet shut down"
                    );
                    let advice = Advice::AnswerShutdownPrompt;
                    return Err(Error::failed(reason)
                        .with_vm(self.name())
                        .with_state(power)
                        .next(advice)
                        .or_dispatched(Dispatched::Yes));
                }
                _ => tokio::time::sleep(POLL).await,
            }
        }
    }

    pub async fn stored_password(&self) -> Result<Option<String>> {
        let name = self.name().to_owned();
        blocking(move |_| password::get(&name)).await
    }

    /// Call this before the desktop's calls are shown to a person, since a command may have held its stored password.
    pub async fn make_password_a_secret(&self) {
        if self.machine.as_console().is_some()
            && let Ok(Some(password)) = self.stored_password().await
        {
            self.secrets.add(&password);
        }
    }

    async fn is_locked(&self) -> Result<bool> {
        let obstacle = match self.status().await? {
            DesktopStatus::Ready { session: Session { locked: true, remote: true, .. }, .. } => {
                "the session is a remote or enhanced one, and the console shows another"
            }
            DesktopStatus::Ready {
                session: Session { locked, switched_away: false, secure_desktop: false, .. },
                ..
            } => return Ok(locked),
            DesktopStatus::Ready { session, .. } => session.obstacle().unwrap_or_default(),
            DesktopStatus::NoDisplay(_) => "no one is signed in",
        };
        Err(Error::new(
            Code::SessionUnusable,
            format!("no lock screen has the keyboard, so no password was typed: {obstacle}"),
        ))
    }

    /// Types the stored password once at most. Returns whether it had to.
    pub async fn unlock(&self) -> Result<bool> {
        let vm = self.vm("be unlocked")?;
        if !self.is_locked().await? {
            return Ok(false);
        }
        let unusable = |why: &str| {
            Error::new(Code::SessionUnusable, format!("the session is locked, and {why}"))
                .next(format!("ask the user to run `deskglove password set {}`", self.name()))
        };
        let stored =
            self.stored_password().await.map_err(|error| Error { next: error.next, ..unusable(&error.reason) })?;
        let password = stored.ok_or_else(|| unusable("no password is stored for it"))?;
        self.secrets.add(&password);
        let keys = keys_for_text(&format!("{password}\n")).map_err(|_| unusable("its password cannot be typed"))?;

        self.ownership.note_console_input();
        // Escape empties the field, and may close it. Ctrl opens it.
        let (press, ctrl) = (|key| Input::Press(Chord::from(key)), Key::Modifier(Modifier::Ctrl));
        vm.send_input(vec![press(Key::Escape), press(ctrl)]).await?;
        tokio::time::sleep(WAKING_TIME).await;
        if !self.is_locked().await? {
            return Ok(false);
        }
        vm.send_input(keys.into_iter().map(Input::Press).collect()).await?;
        // The wait is counted in looks, so that a guest or host that stalls does not pass for a wrong password.
        let (began, mut looks) = (Instant::now(), 0);
        while let state @ (Ok(true) | Err(_)) = self.is_locked().await {
            looks += 1;
            if looks > UNLOCK_LOOKS || began.elapsed() > UNLOCK_TIMEOUT {
                let refusal = unusable(
                    "stays so after the stored password was typed; repeating a wrong one may lock the account",
                );
                return Err(Error { code: Code::Failed, ..refusal }.or_dispatched(Dispatched::Yes));
            }
            if state.is_ok() && looks % LOOKS_PER_NUDGE == 0 {
                vm.send_input(vec![press(ctrl)]).await.map_err(|error| error.with_dispatched(Dispatched::Yes))?;
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(true)
    }
}

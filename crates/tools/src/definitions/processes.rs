use crate::parts::paging::keep_first;
use crate::prelude::*;
use deskglove_model::protocol::system::{self, Process};
use std::cmp::Reverse;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProcessAction {
    List,
    Kill,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ProcessOrder {
    Memory,
    Cpu,
    Name,
    Pid,
}

/// List a desktop's processes, or end one by its pid and see that it is gone.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Processes {
    /// Default: list.
    pub action: Option<ProcessAction>,
    #[schemars(range(min = 1, max = 4_294_967_295u32))]
    pub pid: Option<u32>,
    /// list: part of the name or command, in any case.
    pub name: Option<String>,
    /// list. Default: memory.
    pub sort: Option<ProcessOrder>,
    /// kill: do not let it clean up.
    #[serde(default)]
    pub force: bool,
    #[serde(default = "default_of::<50>")]
    #[schemars(range(min = 1, max = 10_000))]
    pub limit: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ProcessesOutput {
    /// For list, the processes that match.
    Listed {
        processes: Vec<Process>,
        total: usize,
        truncated: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        next: Option<OwnText>,
    },
    /// For kill, the process that was told to end.
    Killed {
        ok: bool,
        pid: u32,
        name: String,
        /// The process ended within 3 s.
        verified: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        next: Option<OwnText>,
    },
}

impl Definition for Processes {
    type Output = ProcessesOutput;
    const NAME: &str = "vm_processes";
    const TITLE: &str = "List or end processes";
    const ACCESS: Access = Access::Alters;
    const SET: Set = Set::System;

    fn changes(&self) -> bool {
        self.action == Some(ProcessAction::Kill)
    }

    fn check(&self) -> Result<()> {
        if self.action == Some(ProcessAction::Kill) && (self.pid.is_none() || self.name.is_some()) {
            return Err(Error::invalid("pid", "alone names what to kill, since a name may match more than is meant")
                .next("call vm_processes with action \"list\" and name, then pass one pid"));
        }
        Ok(())
    }
}

impl DesktopTool for Processes {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        if let (Some(ProcessAction::Kill), Some(pid)) = (self.action, self.pid) {
            let (killed, _) = context.ask(system::Kill { pid, force: self.force }, 0).await?;
            let next = (!killed.ended).then(|| "it still runs; call vm_wait for process_exit, or pass force".into());
            return Ok(ProcessesOutput::Killed { ok: true, pid, name: killed.name, verified: killed.ended, next });
        }
        let (mut processes, _) = context.ask(system::ListProcesses, 0).await?;
        let part = self.name.unwrap_or_default().to_lowercase();
        processes.retain(|process| {
            self.pid.is_none_or(|pid| pid == process.pid)
                && [&process.name, &process.command].iter().any(|text| text.to_lowercase().contains(&part))
        });
        match self.sort.unwrap_or(ProcessOrder::Memory) {
            ProcessOrder::Memory => processes.sort_by_key(|process| Reverse(process.memory_bytes)),
            ProcessOrder::Cpu => processes.sort_by_key(|process| Reverse(process.cpu_ms)),
            ProcessOrder::Name => processes.sort_by_key(|process| process.name.to_lowercase()),
            ProcessOrder::Pid => processes.sort_by_key(|process| process.pid),
        }
        let (total, next) = keep_first(&mut processes, self.limit, self.max_chars);
        Ok(ProcessesOutput::Listed { truncated: processes.len() < total, processes, total, next })
    }
}

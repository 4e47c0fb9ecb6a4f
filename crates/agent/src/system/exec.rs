//! Runs a command to its end, keeping the start and the end of its output.

use deskglove_model::encoding::{Decoded, MAX_BYTES_PER_CHAR, Reading};
use deskglove_model::protocol::command::{Command, Exec, Executed, Output, Shell};
use deskglove_model::{Dispatched, Result, text};
use deskglove_platform::{Budget, Processes};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

pub fn runs_in_powershell(command: &Command) -> bool {
    command.shell.map_or(cfg!(windows), |shell| shell == Shell::Powershell)
}

/// Says why the decoded output may differ from what the program wrote. PowerShell decodes what a program writes into a
/// pipeline, and hands on U+FFFD for whatever was not UTF-8.
pub fn output_fault(reading: Reading, decoded: &Decoded, is_from_powershell: bool) -> Option<String> {
    let was_replaced = is_from_powershell && decoded.text.contains(char::REPLACEMENT_CHARACTER);
    let replaced = || "holds U+FFFD, as when PowerShell pipes or captures output that is not UTF-8".into();
    reading.fault(decoded).or_else(|| was_replaced.then(replaced))
}

#[derive(Default)]
struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
}

impl Capture {
    /// The head and the tail each keep up to `capacity` bytes.
    fn add(&mut self, bytes: &[u8], capacity: usize) {
        let (for_head, for_tail) = bytes.split_at(bytes.len().min(capacity - self.head.len()));
        self.head.extend(for_head);
        self.tail.extend(for_tail);
        self.tail.drain(..self.tail.len().saturating_sub(capacity));
        self.total += bytes.len() as u64;
    }

    fn into_output(self, command: &Command) -> Output {
        let Self { mut head, tail, total } = self;
        let (tail_start, tail) = (total - tail.len() as u64, Vec::from(tail));
        let truncated = tail_start > head.len() as u64;
        if !truncated {
            head.extend(&tail);
        }
        let reading = Reading::of(&head, command.encoding);
        let mut kept = reading.decode(0, &head, !truncated);
        if truncated {
            let end = reading.encoding.decode(&tail[reading.encoding.rest_of_a_character(tail_start, &tail)..], true);
            kept = Decoded { text: kept.text + &end.text, is_malformed: kept.is_malformed || end.is_malformed };
        }
        let fault = output_fault(reading, &kept, runs_in_powershell(command));
        Output { text: kept.text, total_bytes: total, truncated, fault }
    }
}

fn shorten(output: &mut Output, max_chars: usize) {
    output.truncated |= output.text.chars().count() > max_chars;
    if output.truncated {
        let half = max_chars.saturating_sub(text::CUT_MARK.chars().count()) / 2;
        output.text = [text::prefix(&output.text, half), text::CUT_MARK, text::suffix(&output.text, half)].concat();
    }
}

pub fn exec(processes: &dyn Processes, exec: &Exec, budget: &Budget) -> Result<Executed> {
    let running = processes.start(&exec.command, &super::consent(budget, exec.command.timeout_ms))?;
    let started = Instant::now();
    let (mut streams, capacity) = (<[Capture; 2]>::default(), exec.max_chars * MAX_BYTES_PER_CHAR / 2 + 8);
    let limit = budget.within(Duration::from_millis(exec.command.timeout_ms));
    let exit_code = running.finish(&mut |stream, bytes| streams[stream].add(bytes, capacity), &limit);
    let exit_code = exit_code.map_err(|error| error.or_dispatched(Dispatched::Yes))?;

    let [mut stdout, mut stderr] = streams.map(|stream| stream.into_output(&exec.command));
    // Each stream gets half of the limit, and whatever the other leaves unused.
    let share = |other: &Output| exec.max_chars - other.text.chars().count().min(exec.max_chars / 2);
    let (for_stdout, for_stderr) = (share(&stderr), share(&stdout));
    shorten(&mut stdout, for_stdout);
    shorten(&mut stderr, for_stderr);
    Ok(Executed { exit_code, stdout, stderr, elapsed_ms: started.elapsed().as_millis() as u64 })
}

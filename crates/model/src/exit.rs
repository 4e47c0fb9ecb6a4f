//! How a process ended, and whether that counts as a crash.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// These signals ask a program to end, so it has not failed by obeying.
const REQUESTS_TO_END: [&str; 3] = ["SIGHUP", "SIGINT", "SIGTERM"];
/// A program that handles such a signal, as Java does, exits with the code that a shell would give it.
const CODES_OF_REQUESTS: [i32; 3] = [129, 130, 143];
/// Linux's signals, from number 1 on.
const SIGNALS: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP \
    TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
/// A shell adds this to the number of the signal that ended a program.
const SIGNAL_BASE: i32 = 128;
/// Windows ends a process with the code of the exception that it did not handle.
const EXCEPTIONS: [(u32, &str); 23] = [
    (0x4000_0015, "STATUS_FATAL_APP_EXIT"),
    (0x8000_0003, "STATUS_BREAKPOINT"),
    (0xC000_0005, "STATUS_ACCESS_VIOLATION"),
    (0xC000_0006, "STATUS_IN_PAGE_ERROR"),
    (0xC000_0008, "STATUS_INVALID_HANDLE"),
    (0xC000_0017, "STATUS_NO_MEMORY"),
    (0xC000_001D, "STATUS_ILLEGAL_INSTRUCTION"),
    (0xC000_007B, "STATUS_INVALID_IMAGE_FORMAT"),
    (0xC000_008C, "STATUS_ARRAY_BOUNDS_EXCEEDED"),
    (0xC000_008E, "STATUS_FLOAT_DIVIDE_BY_ZERO"),
    (0xC000_0094, "STATUS_INTEGER_DIVIDE_BY_ZERO"),
    (0xC000_0096, "STATUS_PRIVILEGED_INSTRUCTION"),
    (0xC000_00FD, "STATUS_STACK_OVERFLOW"),
    (0xC000_0135, "STATUS_DLL_NOT_FOUND"),
    (0xC000_0139, "STATUS_ENTRYPOINT_NOT_FOUND"),
    (0xC000_0142, "STATUS_DLL_INIT_FAILED"),
    (0xC000_027B, "STATUS_STOWED_EXCEPTION"),
    (0xC000_0374, "STATUS_HEAP_CORRUPTION"),
    (0xC000_0409, "STATUS_STACK_BUFFER_OVERRUN"),
    (0xC000_041D, "STATUS_FATAL_USER_CALLBACK_EXCEPTION"),
    (0xC000_0602, "STATUS_FAIL_FAST_EXCEPTION"),
    (0xE043_4352, "an unhandled .NET exception"),
    (0xE06D_7363, "an unhandled C++ exception"),
];
/// A console program ends with this code when its window is closed, or on Ctrl+C.
const CONTROL_C_EXIT: u32 = 0xC000_013A;
/// The codes from here on are errors of the system. The highest ones are left out, since programs exit with -1.
const ERROR_STATUSES: std::ops::Range<u32> = 0xC000_0000..0xF000_0000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exit {
    /// After a signal it is 128 plus the signal's number. It is null where it is not known.
    pub exit_code: Option<i32>,
    /// The signal that ended the process, such as `SIGSEGV`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    /// On Windows, the exception that ended it, such as `STATUS_ACCESS_VIOLATION (0xC0000005)`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception: Option<String>,
    /// It [crashed](usage.md#the-app-as-a-witness): it failed, and nobody had asked it to end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub crashed: bool,
}

impl Exit {
    pub fn with_code(code: i32) -> Self {
        Self { exit_code: Some(code), crashed: code != 0 && !CODES_OF_REQUESTS.contains(&code), ..Self::default() }
    }

    pub fn by_signal(number: i32) -> Self {
        let known = usize::try_from(number - 1).ok().and_then(|position| SIGNALS.split_whitespace().nth(position));
        let name = known.map_or(format!("signal {number}"), |name| format!("SIG{name}"));
        let crashed = !REQUESTS_TO_END.contains(&name.as_str());
        Self { exit_code: Some(SIGNAL_BASE + number), signal: Some(name), exception: None, crashed }
    }

    pub fn on_windows(code: i32) -> Self {
        let status = code as u32;
        let exception = match EXCEPTIONS.iter().find(|(known, _)| *known == status) {
            _ if status == CONTROL_C_EXIT => return Self { crashed: false, ..Self::with_code(code) },
            Some((_, name)) => Some(format!("{name} (0x{status:08X})")),
            None => ERROR_STATUSES.contains(&status).then(|| format!("0x{status:08X}")),
        };
        Self { exception, ..Self::with_code(code) }
    }

    /// How a program ended, going by the exit of the shell script that ran it.
    pub fn passed_on(self) -> Self {
        match self.exit_code.map(|code| code.saturating_sub(SIGNAL_BASE)) {
            Some(number @ 1..32) if cfg!(unix) => Self::by_signal(number),
            _ => self,
        }
    }

    /// Whether the system ended the process for a fault of its own. That is a crash even in a helper, whose exit code is
    /// only an answer to the app that started it, and which that app may kill.
    pub fn is_a_fault(&self) -> bool {
        self.crashed && (self.exception.is_some() || self.signal.as_deref().is_some_and(|name| name != "SIGKILL"))
    }

    /// Words such as "exit code 139 (SIGSEGV)", which fit after "ended with".
    pub fn describe(&self) -> String {
        match (self.exit_code, &self.signal, &self.exception) {
            (_, _, Some(exception)) => exception.clone(),
            (Some(code), Some(signal), _) => format!("exit code {code} ({signal})"),
            (Some(code), None, _) => format!("exit code {code}"),
            (None, ..) => "an exit code that is not known".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(exit: Exit) -> (String, bool) {
        (exit.describe(), exit.crashed)
    }

    #[test]
    fn a_signal_is_named_and_a_request_to_end_is_no_crash() {
        assert_eq!(told(Exit::by_signal(11)), ("exit code 139 (SIGSEGV)".into(), true));
        assert_eq!(told(Exit::by_signal(31)), ("exit code 159 (SIGSYS)".into(), true));
        assert_eq!(told(Exit::by_signal(15)), ("exit code 143 (SIGTERM)".into(), false));
        assert_eq!(told(Exit::by_signal(40)), ("exit code 168 (signal 40)".into(), true));
        assert_eq!(told(Exit::with_code(143)), ("exit code 143".into(), false));
        assert_eq!(told(Exit::with_code(0)), ("exit code 0".into(), false));
    }

    #[test]
    fn an_exception_of_windows_is_named() {
        let on_windows = |status: u32| told(Exit::on_windows(status as i32));
        assert_eq!(on_windows(0xC000_0005), ("STATUS_ACCESS_VIOLATION (0xC0000005)".into(), true));
        assert_eq!(on_windows(0xC000_0420), ("0xC0000420".into(), true));
        assert_eq!(on_windows(u32::MAX), ("exit code -1".into(), true));
        assert!(!on_windows(CONTROL_C_EXIT).1);
    }
}

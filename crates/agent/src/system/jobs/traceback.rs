//! Finds the first report of an exception in what an app writes to its standard error. Many toolkits print one and go on,
//! so it is the only sign that a handler has failed.

const MAX_LINE_BYTES: usize = 1000;
const MAX_REPORT_BYTES: usize = 64 << 10;

/// Whether a line begins a report, and if so, whether one line without indentation ends it.
fn begins_report(line: &str) -> Option<bool> {
    let is_python = line.contains("Traceback (most recent call last):");
    let is_rust = line.starts_with("thread '") && line.contains(" panicked at ");
    let is_java = line.starts_with("Exception in thread \"");
    let is_dotnet = ["Unhandled exception. ", "Unhandled Exception:"].iter().any(|start| line.starts_with(start));
    let is_script = line.contains("JS ERROR: ") || (line.contains(".qml:") && line.contains("Error: "));
    (is_python || is_rust || is_java || is_dotnet || is_script).then_some(is_python || is_rust)
}

#[derive(Default)]
pub struct TracebackFinder {
    line: Vec<u8>,
    report: String,
    awaits_last_line: bool,
    is_complete: bool,
}

impl TracebackFinder {
    pub fn add(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.is_complete {
                return;
            }
            self.line.extend(&piece[..piece.len().min(MAX_LINE_BYTES - self.line.len())]);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                self.add_line(&String::from_utf8_lossy(&line), line.len() == MAX_LINE_BYTES);
            }
        }
    }

    fn add_line(&mut self, line: &str, was_cut: bool) {
        if self.report.is_empty() {
            let Some(has_last_line) = begins_report(line) else { return };
            self.awaits_last_line = has_last_line;
        } else if !line.starts_with([' ', '\t']) || self.report.len() > MAX_REPORT_BYTES {
            self.is_complete = true;
            if !self.awaits_last_line {
                return;
            }
        }
        self.report += line.trim_end();
        self.report += if was_cut { deskglove_model::text::CUT_MARK } else { "\n" };
    }

    pub fn report(&self) -> Option<&str> {
        Some(self.report.trim_end()).filter(|report| !report.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found_in(text: &str) -> Option<String> {
        let mut finder = TracebackFinder::default();
        text.as_bytes().chunks(7).for_each(|chunk| finder.add(chunk));
        finder.report().map(Into::into)
    }

    #[test]
    fn a_report_is_found_whole_among_other_lines() {
        for report in [
            "Traceback (most recent call last):\n  File \"app.py\", line 3, in save\n    1 / 0\nZeroDivisionError: no",
            "Exception in thread \"AWT-EventQueue-0\" java.lang.Error: no\n\tat App.save(App.java:3)",
            "thread 'worker' (71) panicked at src/main.rs:3:5:\nno",
            "Unhandled exception. System.Exception: no\n   at App.Save()",
            "file:///app/Main.qml:12: ReferenceError: no is not defined",
        ] {
            assert_eq!(found_in(&format!("starting\n{report}\nstill here\n  more\n")).as_deref(), Some(report));
            assert_eq!(found_in(&format!("{report}\n").replace('\n', "\r\n")).as_deref(), Some(report));
        }
    }

    #[test]
    fn warnings_and_logged_errors_are_no_reports() {
        assert_eq!(found_in("(app:7): Gtk-WARNING **: no theme\n[7:7:ERROR:bus.cc] Exception: no bus\n"), None);
    }
}

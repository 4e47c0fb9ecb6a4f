//! Finds the reports of exceptions in what an app prints. Many toolkits print one and go on,
//! so it is the only sign that a handler has failed.

use deskglove_model::text::CUT_MARK;

const MAX_LINE_BYTES: usize = 1000;
const MAX_REPORT_BYTES: usize = 64 << 10;

/// Whether a line begins a report, and if so, whether one line without indentation ends it.
fn begins_report(line: &str) -> Option<bool> {
    let is_python = line.contains("Traceback (most recent call last):");
    let is_rust = line.starts_with("thread '") && line.contains(" panicked at ");
    let is_java = line.starts_with("Exception in thread \"");
    let is_dotnet = ["Unhandled exception. ", "Unhandled Exception:"].iter().any(|start| line.starts_with(start));
    let is_of_qml = line.contains(".qml:") || line.starts_with("file:") || line.starts_with("qrc:");
    let is_qml = is_of_qml && (line.contains("Error: ") || line.contains(" is not a type"));
    let is_script = is_qml || line.contains("JS ERROR: ");
    // This may be all that is known of a process that has crashed without a window.
    let is_fatal = line.starts_with("Fatal Python error: ") || line.starts_with("terminate called ");
    (is_python || is_rust || is_java || is_dotnet || is_script || is_fatal).then_some(is_python || is_rust)
}

#[derive(Default)]
pub struct TracebackFinder {
    line: Vec<u8>,
    is_after_return: bool,
    /// The report that is being read, and whether a line without indentation is still to end it.
    open: Option<(String, bool)>,
    first: Option<String>,
    /// The first report since `take_new` was last called.
    new: Option<String>,
    /// `take_new` has given the open report already.
    is_open_one_taken: bool,
}

impl TracebackFinder {
    pub fn add(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            // A progress bar draws its line again and again, after a carriage return.
            if std::mem::replace(&mut self.is_after_return, piece.ends_with(b"\r")) && !piece.starts_with(b"\n") {
                self.line.clear();
            }
            self.line.extend(&piece[..piece.len().min(MAX_LINE_BYTES - self.line.len())]);
            if piece.ends_with(b"\n") {
                let line = std::mem::take(&mut self.line);
                self.add_line(&String::from_utf8_lossy(&line), line.len() == MAX_LINE_BYTES);
            }
        }
    }

    fn add_line(&mut self, line: &str, was_cut: bool) {
        // The host finds the start of a secret that was cut only if the whole mark follows it directly.
        let kept = || match was_cut {
            true => line.trim_end_matches(char::REPLACEMENT_CHARACTER).to_owned() + CUT_MARK,
            false => format!("{}\n", line.trim_end()),
        };
        if let Some((report, awaits_last_line)) = &mut self.open {
            let goes_on = line.starts_with([' ', '\t']) && report.len() <= MAX_REPORT_BYTES;
            let is_its_own = goes_on || *awaits_last_line;
            if is_its_own {
                *report += &kept();
            }
            if !goes_on {
                self.close();
            }
            if is_its_own {
                return;
            }
        }
        self.open = begins_report(line).map(|has_last_line| (kept(), has_last_line));
    }

    /// A report that has no last line of its own ends only with whatever the app prints next, so it counts while open.
    fn open_report(&self) -> Option<String> {
        self.open
            .as_ref()
            // That is how Python obeys SIGINT, which asks it to end.
            .filter(|(report, _)| !report.ends_with("\nKeyboardInterrupt\n"))
            .map(|(report, _)| if report.ends_with(CUT_MARK) { report } else { report.trim_end() }.to_owned())
    }

    fn close(&mut self) {
        let (report, is_taken) = (self.open_report(), std::mem::take(&mut self.is_open_one_taken));
        self.new = self.new.take().or(report.clone().filter(|_| !is_taken));
        (self.first, self.open) = (self.first.take().or(report), None);
    }

    pub fn first(&self) -> Option<String> {
        self.first.clone().or_else(|| self.open_report())
    }

    pub fn take_new(&mut self) -> Option<String> {
        let open = self.open_report().filter(|_| !self.is_open_one_taken);
        self.is_open_one_taken = self.open.is_some();
        self.new.take().or(open)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found_in(text: &str) -> Option<String> {
        let mut finder = TracebackFinder::default();
        text.as_bytes().chunks(7).for_each(|chunk| finder.add(chunk));
        finder.first()
    }

    #[test]
    fn a_report_is_found_whole_among_other_lines() {
        for report in [
            "Traceback (most recent call last):\n  File \"app.py\", line 3, in save\n    1 / 0\nZeroDivisionError: no",
            "Exception in thread \"AWT-EventQueue-0\" java.lang.Error: no\n\tat App.save(App.java:3)",
            "thread 'worker' (71) panicked at src/main.rs:3:5:\nno",
            "Unhandled exception. System.Exception: no\n   at App.Save()",
            "file:///app/Main.qml:12: ReferenceError: no is not defined",
            "qrc:/logic.js:3: TypeError: no",
            "Fatal Python error: Segmentation fault",
            "terminate called after throwing an instance of 'std::runtime_error'\n  what():  no",
        ] {
            assert_eq!(found_in(&format!("starting\n{report}\nstill here\n  more\n")).as_deref(), Some(report));
            assert_eq!(found_in(&format!("{report}\n").replace('\n', "\r\n")).as_deref(), Some(report));
        }
    }

    #[test]
    fn a_progress_bar_hides_no_report_and_a_cut_line_keeps_its_mark() {
        let bar = "50% done\r".repeat(500);
        assert_eq!(found_in(&format!("{bar}JS ERROR: no\n")).as_deref(), Some("JS ERROR: no"));
        let long = found_in(&format!("JS ERROR: a{}\n", "é".repeat(900))).unwrap();
        assert!(long.ends_with(&format!("é{CUT_MARK}")));
    }

    #[test]
    fn each_report_is_new_only_once() {
        let mut finder = TracebackFinder::default();
        let mut new_after = |text: &str| {
            finder.add(text.as_bytes());
            finder.take_new()
        };
        assert_eq!(new_after("JS ERROR: one\n").as_deref(), Some("JS ERROR: one"));
        assert_eq!([new_after(""), new_after("more\n")], [None, None]);
        assert_eq!(new_after("JS ERROR: two\nJS ERROR: three\n").as_deref(), Some("JS ERROR: two"));
        assert_eq!(finder.first().as_deref(), Some("JS ERROR: one"));
    }

    #[test]
    fn warnings_and_logged_errors_are_no_reports() {
        assert_eq!(found_in("(app:7): Gtk-WARNING **: no theme\n[7:7:ERROR:bus.cc] Exception: no bus\n"), None);
        assert_eq!(found_in("Traceback (most recent call last):\n  File \"worker.py\"\nKeyboardInterrupt\n"), None);
    }
}

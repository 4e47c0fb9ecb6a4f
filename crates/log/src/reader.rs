//! Reads the logs of all processes as one, in the order of time.

use crate::files;
use deskglove_model::protocol::log::LogLine;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek};
use std::path::{Path, PathBuf};

/// How many of the lines that were read are remembered, to tell when a copy of one comes later.
const MAX_REMEMBERED: usize = 100_000;

pub struct Reader {
    logs: Vec<Log>,
    /// An agent on this machine writes each line to its own file, and its server stores it once more.
    seen: HashSet<(i64, u32, String)>,
}

struct Log {
    path: PathBuf,
    /// The file that is being read. It may have been renamed since it was opened.
    file: Option<BufReader<File>>,
}

fn open(path: &Path) -> io::Result<Option<BufReader<File>>> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => file.map(BufReader::new).map(Some),
    }
}

/// Reads on to the last whole line. A line that a full disk has damaged is left out.
fn read_on(file: &mut BufReader<File>, lines: &mut Vec<LogLine>) -> io::Result<()> {
    let mut line = Vec::new();
    while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        lines.extend(serde_json::from_slice::<LogLine>(&line));
        line.clear();
    }
    file.seek_relative(-(line.len() as i64))
}

impl Log {
    fn read(&mut self, lines: &mut Vec<LogLine>) -> io::Result<()> {
        if let Some(file) = &mut self.file {
            read_on(file, lines)?;
            // A file is renamed only when it is full, and the one that follows it starts empty.
            let position = file.stream_position()?;
            if fs::metadata(&self.path).is_ok_and(|now| now.len() >= position) {
                return Ok(());
            }
        }
        self.file = open(&self.path)?;
        self.file.as_mut().map_or(Ok(()), |file| read_on(file, lines))
    }
}

impl Reader {
    /// Returns a reader of the logs in `folder`, and all the lines that they hold now.
    pub fn open(folder: &Path) -> io::Result<(Self, Vec<LogLine>)> {
        let (mut logs, mut lines) = (Vec::new(), Vec::new());
        for name in files::ALL {
            if let Some(mut older) = open(&files::previous(folder, name))? {
                read_on(&mut older, &mut lines)?;
            }
            let mut log = Log { path: files::current(folder, name), file: None };
            log.read(&mut lines)?;
            logs.push(log);
        }
        let mut reader = Self { logs, seen: HashSet::new() };
        let lines = reader.merge(lines);
        Ok((reader, lines))
    }

    /// The lines that were written since the last time.
    pub fn new_lines(&mut self) -> io::Result<Vec<LogLine>> {
        let mut lines = Vec::new();
        self.logs.iter_mut().try_for_each(|log| log.read(&mut lines))?;
        Ok(self.merge(lines))
    }

    fn merge(&mut self, mut lines: Vec<LogLine>) -> Vec<LogLine> {
        if self.seen.len() > MAX_REMEMBERED {
            self.seen.clear();
        }
        lines.retain(|line| self.seen.insert((line.unix_us, line.pid, line.message.clone())));
        lines.sort_by_key(|line| line.unix_us);
        lines
    }
}

/// A line as a person reads it. A desktop may have written it, so nothing in it can steer a terminal.
pub fn printed(line: &LogLine) -> String {
    let time = jiff::Timestamp::from_microsecond(line.unix_us).unwrap_or_default();
    let time = time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T%.3f");
    let level = format!("{:?}", line.level).to_uppercase();
    let label =
        |name, value: &Option<String>| value.as_ref().map(|value| format!(" {name}={value}")).unwrap_or_default();
    let (role, vm, call) = (files::name_for(line.role), label("vm", &line.vm), label("call", &line.call));
    let text = format!("{time} {level:<5} {role}[{}]{vm}{call} {}: {}", line.pid, line.target, line.message);
    text.replace(char::is_control, " ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use deskglove_model::protocol::log::{Level, Role};
    use std::io::Write;

    fn line(unix_us: i64, message: &str) -> LogLine {
        let (target, message) = ("deskglove".into(), message.into());
        LogLine { unix_us, level: Level::Warn, role: Role::Agent, pid: 1, vm: None, call: None, target, message }
    }

    fn times(lines: &[LogLine]) -> Vec<i64> {
        lines.iter().map(|line| line.unix_us).collect()
    }

    #[test]
    fn the_logs_are_merged_by_time_and_a_copy_is_shown_once_with_its_desktop() {
        let folder = tempfile::tempdir().unwrap();
        let named = LogLine { vm: Some("local".into()), ..line(2, "b") };
        for (name, line) in
            [("server", line(3, "c")), ("agent", line(2, "b")), ("received", named.clone()), ("keeper", line(1, "a"))]
        {
            files::append(folder.path(), name, &line);
        }
        assert_eq!(Reader::open(folder.path()).unwrap().1, [line(1, "a"), named, line(3, "c")]);
    }

    #[test]
    fn a_log_stays_bounded_and_a_follower_misses_no_line_of_it() {
        let folder = tempfile::tempdir().unwrap();
        let (mut reader, mut followed) = Reader::open(folder.path()).unwrap();
        let long = "x".repeat(5000);
        for time in 0..3500 {
            files::append(folder.path(), "server", &line(time, &long));
            if time % 300 == 0 {
                followed.extend(reader.new_lines().unwrap());
            }
        }
        followed.extend(reader.new_lines().unwrap());
        assert_eq!(times(&followed), (0..3500).collect::<Vec<_>>());
        let stored: u64 = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
        assert!(stored <= 2 * files::MAX_BYTES + 5000);
        let kept = times(&Reader::open(folder.path()).unwrap().1);
        assert!(kept.len() > 900 && kept == (3500 - kept.len() as i64..3500).collect::<Vec<_>>());
    }

    #[test]
    fn half_a_line_waits_for_its_end_and_a_damaged_one_is_passed_over() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = File::create(files::current(folder.path(), "server")).unwrap();
        let whole = serde_json::to_string(&line(1, "a")).unwrap();
        file.write_all(&[b"\xff\0\n", &whole.as_bytes()[..9]].concat()).unwrap();
        let (mut reader, lines) = Reader::open(folder.path()).unwrap();
        writeln!(file, "{}", &whole[9..]).unwrap();
        assert_eq!((lines, reader.new_lines().unwrap()), (Vec::new(), vec![line(1, "a")]));
    }

    #[test]
    fn a_printed_line_holds_no_control_character() {
        assert!(printed(&line(i64::MAX, "a\n\x1b[2Jb")).ends_with("agent[1] deskglove: a  [2Jb"));
    }
}

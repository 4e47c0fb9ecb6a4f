//! `deskglove tree`, `watch` and `screenshot`, which show a window's tree to a person.

mod args;
mod desktop;
mod print;

pub use args::InspectArgs;

use anyhow::{Context, Result, bail, ensure};
use deskglove_engine::tasks::CLI_TASK;
use deskglove_model::image::draw_marks;
use deskglove_model::live::{Entry, Replica, TreeView, diff, subtree};
use deskglove_model::{Code, Handle};
use deskglove_tools::Failure;
use deskglove_tools::types::{Observe, OwnText, Place, ProviderFailure, TreeChanges};
use desktop::{Desktop, MAX_CHARS};
use std::io::{self, BufWriter, Write};

const WAIT_MS: u64 = 60_000;

/// A local copy of one window's tree, which is kept up to date by patches.
pub struct Mirror {
    options: InspectArgs,
    desktop: Desktop,
    handle: Handle,
    replica: Replica,
    cursor: Option<OwnText>,
    /// The warnings of the last read, kept so that each is printed only once.
    warnings: Vec<String>,
}

impl Mirror {
    /// Applies the changes since the last read. If there are none yet, it waits up to `wait_ms` for some.
    fn update(&mut self, wait_ms: u64) -> Result<()> {
        let InspectArgs { view, fast, raw, offscreen, ocr, frameworks, .. } = self.options;
        let view = if frameworks { TreeView::Visual } else { view };
        let (provider_errors, incomplete_because) = loop {
            let changes = self.desktop.call(TreeChanges {
                handle: self.handle,
                view: Some(view),
                fast: fast || frameworks,
                raw,
                offscreen,
                ocr,
                cursor: self.cursor.clone(),
                wait_ms,
                max_chars: MAX_CHARS,
            })?;
            if changes.snapshot {
                self.replica = Replica::default();
            }
            changes.events.into_iter().try_for_each(|event| self.replica.apply(event))?;
            self.cursor = Some(changes.cursor);
            if !changes.truncated {
                break (changes.provider_errors, changes.incomplete_because);
            }
        };
        let worded = |ProviderFailure { provider, reason, next, .. }| format!("{provider}: {reason}\nNext: {next}");
        let incomplete = incomplete_because.map(|cause| format!("incomplete: {cause}"));
        self.warn(provider_errors.into_iter().map(worded).chain(incomplete).collect());
        Ok(())
    }

    fn warn(&mut self, warnings: Vec<String>) {
        warnings.iter().filter(|new| !self.warnings.contains(new)).for_each(|new| eprintln!("deskglove: {new}"));
        self.warnings = warnings;
    }

    /// Returns the nodes that --element and --depth select. There are none if the element is not in the tree.
    fn shown(&self) -> Vec<Entry> {
        let whole = self.replica.entries();
        let scope =
            self.options.element.as_ref().map_or(Some(&whole[..]), |key| subtree(&whole, key)).unwrap_or_default();
        let lifted = scope.iter().map(|entry| Entry { depth: entry.depth - scope[0].depth, ..entry.clone() });
        lifted.filter(|entry| self.options.depth.is_none_or(|most| entry.depth <= most)).collect()
    }

    fn output(&self) -> Result<BufWriter<Box<dyn Write>>> {
        Ok(BufWriter::new(match &self.options.output {
            Some(path) => {
                Box::new(std::fs::File::create(path).with_context(|| format!("cannot write {}", path.display()))?)
            }
            None => Box::new(io::stdout()),
        }))
    }
}

/// Finds the window, reads its tree, and hands that to `command`, which is `tree`, `watch` or `screenshot`.
pub fn run(options: InspectArgs, command: fn(Mirror) -> Result<()>, runtime: &tokio::runtime::Handle) -> Result<()> {
    let desktop = Desktop::open(&options, runtime)?;
    let handle = desktop.window(&options)?;
    let mut mirror =
        Mirror { options, desktop, handle, replica: Replica::default(), cursor: None, warnings: Vec::new() };
    mirror.update(0)?;
    ensure!(!mirror.shown().is_empty(), "no node of that window has the key given as --element, in this view");
    match if mirror.options.frameworks { tree(mirror) } else { command(mirror) } {
        // A reader that has gone, as `head` does, is no failure.
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}

pub fn tree(mirror: Mirror) -> Result<()> {
    let (mut out, InspectArgs { format, frameworks, .. }) = (mirror.output()?, &mirror.options);
    match frameworks {
        true => print::frameworks(&mut out, *format, &mirror.shown()),
        false => print::tree(&mut out, *format, &mirror.shown(), &[]),
    }?;
    Ok(out.flush()?)
}

pub fn watch(mut mirror: Mirror) -> Result<()> {
    let (mut out, mut before) = (mirror.output()?, Vec::new());
    loop {
        let now = mirror.shown();
        print::events(&mut out, mirror.options.format, &diff(&before, &now), [&before, &now])?;
        before = now;
        let Err(error) = mirror.update(WAIT_MS) else { continue };
        match error.downcast_ref::<Failure>().map(|failure| failure.code) {
            Some(Code::NoWindow) => {
                return Ok(print::events(&mut out, mirror.options.format, &diff(&before, &[]), [&before, &[]])?);
            }
            Some(Code::TargetNotResponding) => mirror.warn(vec!["the app is not responding".into()]),
            _ => return Err(error),
        }
    }
}

pub fn screenshot(mirror: Mirror) -> Result<()> {
    let path = mirror.options.output.clone().unwrap_or("deskglove-screenshot.png".into());
    let is_named_so = path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("png"));
    ensure!(is_named_so, "the picture is a PNG, so --output must end in .png");
    let full_size = Observe { place: Place::window(mirror.handle), max_size: Some(0), ..Default::default() };
    let (observed, images) = mirror.desktop.call_with_images(full_size, Some(CLI_TASK))?;
    let risk = observed.stale_risk.as_deref();
    let (Some(png), Some(placement)) = (images.first(), &observed.screenshot) else {
        bail!("{}", risk.unwrap_or("no picture was taken"))
    };
    risk.inspect(|risk| eprintln!("deskglove: {risk}"));

    // Where boxes coincide, their numbers would cover each other, so only the innermost box gets one.
    let tree = mirror.shown();
    let area =
        |entry: &Entry| entry.node.rect.filter(|rect| !rect.is_empty() && entry.node.state.offscreen != Some(true));
    let (mut marks, mut boxes) = (Vec::new(), Vec::new());
    for (position, entry) in tree.iter().enumerate() {
        let is_filled =
            |rect: &_| tree.get(position + 1).is_some_and(|next| next.depth > entry.depth && area(next) == Some(*rect));
        let numbered = area(entry).filter(|rect| !is_filled(rect)).map(|rect| (boxes.len() as u64 + 1, rect));
        marks.push(numbered.map(|(number, _)| number));
        boxes.extend(numbered);
    }
    let marked = draw_marks(png, placement, &boxes)?;
    std::fs::write(&path, marked).with_context(|| format!("cannot write {}", path.display()))?;
    eprintln!("Saved {}", path.display());
    let mut out = BufWriter::new(io::stdout());
    Ok(print::tree(&mut out, mirror.options.format, &tree, &marks).and_then(|()| out.flush())?)
}

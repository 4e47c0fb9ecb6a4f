//! `deskglove tree`, `watch` and `screenshot`.

mod desktop;
mod print;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use deskglove_engine::tasks::CLI_TASK;
use deskglove_model::Handle;
use deskglove_model::image::{Placement, draw_marks};
use deskglove_model::live::{Entry, Event, Replica, TreeView, diff, subtree};
use deskglove_server::ConfigFlag;
use desktop::{Desktop, Refused};
use print::Format;
use serde::Deserialize;
use serde_json::{Value, json};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

const MAX_CHARS: usize = 4_000_000;
const WAIT_MS: u64 = 60_000;

#[derive(Args)]
pub struct InspectArgs {
    #[command(flatten)]
    config: ConfigFlag,
    /// The desktop
    #[arg(long, value_name = "NAME", default_value = "local")]
    vm: String,
    /// The window, by its handle [default: the foreground window]
    #[arg(long)]
    handle: Option<Handle>,
    /// The window, by its process's id
    #[arg(long)]
    pid: Option<u32>,
    /// The window, by its process's name
    #[arg(long)]
    name: Option<String>,
    /// The window, by a part of its title
    #[arg(long)]
    title: Option<String>,
    /// The tree that actions use, or the framework's own
    #[arg(long, default_value = "accessibility", value_parser = PossibleValuesParser::new(TreeView::ALL.map(TreeView::name)).map(|name| TreeView::named(&name).unwrap_or_default()))]
    view: TreeView,
    /// How many levels to show below the top node
    #[arg(long, value_name = "LEVELS")]
    depth: Option<u32>,
    /// Only the node with this key, and what lies below it
    #[arg(long, value_name = "KEY")]
    element: Option<String>,
    /// In the visual view, leave out attributes
    #[arg(long)]
    fast: bool,
    /// In the accessibility view, keep layout boxes and captions
    #[arg(long)]
    raw: bool,
    /// Also the controls that are hidden or scrolled away
    #[arg(long)]
    offscreen: bool,
    /// Only list the frameworks of the visual view
    #[arg(long)]
    frameworks: bool,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Write here, not to standard output; for screenshot, the picture [default: deskglove-screenshot.png]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// A copy of one window's tree.
pub struct Mirror {
    options: InspectArgs,
    desktop: Desktop,
    handle: Handle,
    replica: Replica,
    cursor: Value,
    /// Those of the last read, so that each is said once.
    warnings: Vec<String>,
}

impl Mirror {
    fn update(&mut self, wait_ms: u64) -> Result<()> {
        let InspectArgs { view, fast, raw, offscreen, frameworks, .. } = self.options;
        let view = if frameworks { TreeView::Visual } else { view };
        let answer = loop {
            let arguments = json!({
                "handle": self.handle, "view": view, "fast": fast || frameworks, "raw": raw, "offscreen": offscreen,
                "cursor": self.cursor, "wait_ms": wait_ms, "max_chars": MAX_CHARS,
            });
            let answer = self.desktop.call("vm_tree_changes", arguments)?.json;
            if answer["snapshot"] == true {
                self.replica = Replica::default();
            }
            Vec::<Event>::deserialize(&answer["events"])?
                .into_iter()
                .try_for_each(|event| self.replica.apply(event))?;
            self.cursor = answer["cursor"].clone();
            if answer["truncated"] != true {
                break answer;
            }
        };
        let errors = answer["provider_errors"].as_array().into_iter().flatten();
        let errors = errors
            .map(|error| format!("{}: {}", error["provider"].as_str().unwrap_or_default(), Refused(error.clone())));
        self.warn(
            errors.chain(answer["incomplete_because"].as_str().map(|cause| format!("incomplete: {cause}"))).collect(),
        );
        Ok(())
    }

    fn warn(&mut self, warnings: Vec<String>) {
        warnings.iter().filter(|new| !self.warnings.contains(new)).for_each(|new| eprintln!("deskglove: {new}"));
        self.warnings = warnings;
    }

    /// Empty if the element is not there.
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

pub fn run(options: InspectArgs, command: fn(Mirror) -> Result<()>, runtime: &tokio::runtime::Handle) -> Result<()> {
    let desktop = Desktop::open(&options, runtime)?;
    let handle = desktop.window(&options)?;
    let mut mirror =
        Mirror { options, desktop, handle, replica: Replica::default(), cursor: Value::Null, warnings: Vec::new() };
    mirror.update(0)?;
    ensure!(!mirror.shown().is_empty(), "no node of that window has the key given as --element, in this view");
    match if mirror.options.frameworks { tree(mirror) } else { command(mirror) } {
        // As under `| head`.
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
        match error.downcast_ref::<Refused>().and_then(|refused| refused.0["error"].as_str()) {
            Some("no_window") => {
                return Ok(print::events(&mut out, mirror.options.format, &diff(&before, &[]), [&before, &[]])?);
            }
            Some("target_not_responding") => mirror.warn(vec!["the app is not responding".into()]),
            _ => return Err(error),
        }
    }
}

pub fn screenshot(mirror: Mirror) -> Result<()> {
    let path = mirror.options.output.clone().unwrap_or("deskglove-screenshot.png".into());
    let is_named_so = path.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("png"));
    ensure!(is_named_so, "the picture is a PNG, so --output must end in .png");
    let arguments = json!({ "handle": mirror.handle, "max_size": 0, "task_id": CLI_TASK });
    let observed = mirror.desktop.call("vm_observe", arguments)?;
    let risk = observed.json["stale_risk"].as_str();
    let Some(png) = observed.images.first() else { bail!("{}", risk.unwrap_or("no picture was taken")) };
    risk.inspect(|risk| eprintln!("deskglove: {risk}"));

    // Of boxes that coincide, only the innermost gets a number, which would hide the others'.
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
    let marked = draw_marks(png, &Placement::deserialize(&observed.json["screenshot"])?, &boxes)?;
    std::fs::write(&path, marked).with_context(|| format!("cannot write {}", path.display()))?;
    eprintln!("Saved {}", path.display());
    let mut out = BufWriter::new(io::stdout());
    Ok(print::tree(&mut out, mirror.options.format, &tree, &marks).and_then(|()| out.flush())?)
}

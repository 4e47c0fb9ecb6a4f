//! Tools that only look: screenshots, trees, searches and documents.

use super::{default_of, yes};
use crate::present::{self, DEFAULT_MAX_NODES, DiffBase, Style, default_max_chars, fit, json_chars, put};
use crate::table::{Access, Definition};
use crate::target::{Named, Place, Properties, Target, window_required};
use crate::{Context, Outcome};
use deskglove_engine::observations::Observation;
use deskglove_model::cells::CellRange;
use deskglove_model::protocol::observe::{self, Content, ControlRef, Scope, ScreenshotSpec, Source, TreeSpec};
use deskglove_model::window::WindowRef;
use deskglove_model::{Code, Error, Point, Rect, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

fn scope_of(place: &Place, context: &Context) -> Result<Option<Scope>> {
    Ok(match place.resolve(context)? {
        Named::Window(window) => Some(Scope::Window(window)),
        Named::Control(ControlRef::Known(known)) => Some(Scope::Subtree(known)),
        _ => None,
    })
}

/// See a window, or without handle and pid the whole screen: a screenshot, the focused control and, with controls, an
/// indexed tree of what is on screen. Actions take the observation_id with an index, or with x and y in this image's
/// pixels. An index stays with its control across observations. observation_id and index give a subtree.
#[derive(Deserialize, JsonSchema)]
pub struct Observe {
    #[serde(flatten)]
    place: Place,
    #[serde(default = "yes")]
    screenshot: bool,
    /// Add the tree. Its rectangles are in screen pixels.
    controls: Option<bool>,
    /// An earlier observation_id: return only how the tree changed.
    diff_from: Option<String>,
    /// Include what is scrolled away or hidden.
    #[serde(default)]
    offscreen: bool,
    /// Draw indexes on the image.
    #[serde(default)]
    marks: bool,
    /// Zoom in: pixels of observation_id's image if given, else of the screen.
    region: Option<Rect>,
    /// One monitor, from 0, in place of the whole screen.
    display: Option<usize>,
    /// Reuse nothing cached.
    #[serde(default)]
    fresh: bool,
    /// The image's longest side; 0 keeps full size. Default: at most 1,568, and 1.15 megapixels.
    #[schemars(range(max = 16_384))]
    max_size: Option<u32>,
    #[schemars(range(max = 1000))]
    max_depth: Option<u32>,
    #[serde(default = "default_of::<{ DEFAULT_MAX_NODES as u64 }>")]
    #[schemars(range(min = 1, max = 20_000))]
    max_nodes: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
}

impl Observe {
    /// In screen pixels.
    fn screen_region(&self, context: &Context) -> Result<Option<Rect>> {
        let (Some(region), Some(id)) = (self.region, &self.place.observation_id) else { return Ok(self.region) };
        context.seen(|seen| {
            let observation = seen.get(id)?;
            let image = observation.screenshot.map_or(region, |(_, placement)| placement.bounds());
            let region = region
                .intersect(&image)
                .ok_or_else(|| Error::invalid("region", "is empty or lies outside the image"))?;
            let (_, from) = observation.locate(Point { x: region.left, y: region.top }, "region")?;
            let (_, to) = observation.locate(Point { x: region.right - 1, y: region.bottom - 1 }, "region")?;
            Ok(Some(Rect::around(from, 0).union(&Rect::around(to, 0))))
        })
    }

    fn scope(&self, context: &Context) -> Result<Option<Scope>> {
        match &self.place {
            Place { observation_id: Some(id), index: None, .. }
                if context.seen(|seen| seen.get(id).map(|earlier| earlier.whole_screen))? =>
            {
                Ok(None)
            }
            place => scope_of(place, context),
        }
    }
}

impl Definition for Observe {
    const NAME: &str = "vm_observe";
    const TITLE: &str = "Observe a window";
    const HOLDS_STATE: bool = true;
    const ACCESS: Access = Access::Looks;
    const RETURNS: &str = "A PNG, then `observation_id`, `window`, `screenshot` (`width`, `height`, `origin_x`, `origin_y`, `scale`), `focused`, \
        `selected_text`, `controls` or `controls_diff` (`added`, `removed`, `changed`), `controls_truncated`, `truncated_because`, `age_ms` (of the oldest control that was reused, at most 2,000), `stale_risk`; from a VM's console, `console` (why) and perhaps `agent: \"offline\"`";

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let scope = self.scope(context)?;
        if self.display.is_some() && (scope.is_some() || self.region.is_some()) {
            return Err(Error::invalid("display", "goes with neither a window nor a region"));
        }
        let root = if let Some(Scope::Subtree(known)) = &scope { Some(known.id.clone()) } else { None };
        let base = self.diff_from.as_ref().map(|id| {
            context.seen(|seen| {
                seen.get(id)
                    .map(|earlier| (earlier.windows.first().copied(), earlier.root.clone(), earlier.outline.clone()))
            })
        });
        let base = base.transpose()?;
        let wants_tree = self.marks || base.is_some() || self.controls.unwrap_or(root.is_some());
        let request = observe::Observe {
            scope,
            screenshot: self.screenshot.then_some(ScreenshotSpec {
                max_size: self.max_size,
                region: self.screen_region(context)?,
                display: self.display,
            }),
            tree: wants_tree.then_some(TreeSpec {
                offscreen: self.offscreen,
                fresh: self.fresh,
                max_depth: self.max_depth,
                max_nodes: self.max_nodes as usize,
            }),
        };
        let (observed, png, console) = context.observe(request).await?;
        let diff = match base.filter(|_| console.is_none()) {
            None => DiffBase::None,
            Some((window, earlier_root, _))
                if window != observed.window.as_ref().map(|window| window.handle) || earlier_root != root =>
            {
                return Err(Error::invalid("diff_from", "is an observation of another window or subtree")
                    .next("call vm_observe without diff_from"));
            }
            Some((_, _, outline)) => DiffBase::Given(outline.ok_or_else(|| {
                Error::new(Code::StaleObservation, "diff_from has no tree, or is not among the 8 newest that have one")
                    .next("call vm_observe with controls true")
            })?),
        };
        let mut outcome = present::observation(
            context,
            observed,
            png,
            Style { root, diff, marks: self.marks, max_chars: self.max_chars },
        )?;
        crate::console::mark(&mut outcome.json, console.as_ref());
        Ok(outcome)
    }
}

/// Search a window, or the subtree at observation_id and index, for controls, also off screen. Pass the returned
/// observation_id and a match's index to an action. A status of "incomplete" does not prove absence.
#[derive(Deserialize, JsonSchema)]
pub struct FindControls {
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    properties: Properties,
    #[serde(default = "default_of::<20_000>")]
    #[schemars(range(min = 1, max = 100_000))]
    max_visited: u64,
    #[serde(default = "default_of::<20>")]
    #[schemars(range(min = 1, max = 1000))]
    max_matches: u64,
    /// For a slow app: how long to read.
    #[schemars(range(min = 1000, max = 600_000))]
    timeout_ms: Option<u64>,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
}

impl Definition for FindControls {
    const NAME: &str = "vm_find_controls";
    const TITLE: &str = "Find controls";
    const HOLDS_STATE: bool = true;
    const ACCESS: Access = Access::Looks;
    const RETURNS: &str = "`observation_id`, `status` (`unique`, `multiple`, `not_found` or `incomplete`), `matches` (each with `index`, `control_type`, \
        `name`, `automation_id`, `rect`, `enabled`, `value`, `actions`, `state`, `handle`), `total_matches`, `visited`, `near_misses`, `incomplete_because`";

    async fn run(mut self, context: &Context<'_>) -> Result<Outcome> {
        let (scope, selector) =
            (scope_of(&self.place, context)?.ok_or_else(window_required)?, self.properties.selector());
        if selector.is_empty() {
            return Err(Error::invalid("control_name", "or name_contains, control_type or automation_id is required"));
        }
        let mut windows = match &scope {
            Scope::Window(WindowRef::Handle(handle)) => vec![*handle],
            Scope::Window(WindowRef::Pid(_)) => Vec::new(),
            Scope::Subtree(known) => vec![known.window],
        };
        let request = observe::Find {
            scope,
            selector,
            max_visited: self.max_visited as usize,
            max_matches: self.max_matches as usize,
            timeout_ms: self.timeout_ms,
        };
        let (found, _) = context.ask(request, self.timeout_ms.unwrap_or(0)).await?;
        windows.extend(found.matches.iter().map(|(window, _)| *window));
        windows.dedup();
        let (mut matches, id) = context.seen(|seen| {
            let shown = found.matches.iter().map(|(window, control)| {
                let mut shown = present::control(seen, *window, control);
                shown["handle"] = (*window).into();
                shown
            });
            (shown.collect::<Vec<_>>(), seen.add(Observation { windows, ..Observation::default() }))
        });
        fit(&mut matches, &mut self.max_chars, json_chars);
        let (status, next) = match (found.total_matches, &found.incomplete) {
            (2.., _) => (
                "multiple",
                (matches.len() < found.total_matches)
                    .then_some("narrow the search, or raise max_matches and max_chars"),
            ),
            (_, Some(_)) => (
                "incomplete",
                Some(
                    "a match that is listed can be used; else scroll, search a subtree, or raise max_visited and timeout_ms",
                ),
            ),
            (1, None) => ("unique", matches.is_empty().then_some("raise max_chars")),
            (0, None) => ("not_found", Some("call vm_observe with controls true to see what is there")),
        };
        let mut json = json!({ "observation_id": id, "status": status, "matches": matches, "total_matches": found.total_matches, "visited": found.visited });
        put(&mut json, "near_misses", (found.total_matches == 0).then_some(found.near_misses));
        put(&mut json, "incomplete_because", found.incomplete);
        put(&mut json, "next", next);
        Ok(json.into())
    }
}

/// Read a control's whole text, or a window's: its main document, a browser page as Markdown, or else all that it shows. With
/// range, the cells of a table or sheet.
#[derive(Deserialize, JsonSchema)]
pub struct Read {
    #[serde(flatten)]
    target: Target,
    /// Such as "A1:C10"; at most 10,000 cells.
    range: Option<String>,
    /// The next_offset of the call before.
    #[serde(default)]
    offset: usize,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    max_chars: usize,
    /// How long to wait for a selector's match.
    #[serde(default = "default_of::<5000>")]
    #[schemars(range(max = 600_000))]
    timeout_ms: u64,
}

impl Definition for Read {
    const NAME: &str = "vm_read";
    const TITLE: &str = "Read text";
    const ACCESS: Access = Access::Looks;
    const RETURNS: &str = "`text`, `total_chars`, `next_offset` (null at the end), `source`, `incomplete_because`; with `range`, `rows` of strings, cut to the table's size";

    async fn run(self, context: &Context<'_>) -> Result<Outcome> {
        let source = match self.target.resolve(context)? {
            Named::Window(window) => Source::Window(window),
            Named::Control(control) => Source::Control(control),
            Named::Nothing | Named::Selector(_) => return Err(window_required()),
        };
        let range = self.range.as_deref().map(CellRange::parse).transpose()?;
        if range.is_some() && self.offset > 0 {
            return Err(Error::invalid("offset", "does not go with range"));
        }
        let (content, _) =
            context.ask(observe::Read { source, range, timeout_ms: self.timeout_ms }, self.timeout_ms).await?;
        Ok(Outcome::from(match content {
            Content::Cells { range, rows } => page_of_rows(range, rows, self.max_chars),
            Content::Text { text, source, incomplete } => {
                let mut json = present::page(context, Self::NAME, text, self.offset, self.max_chars);
                json["source"] = source.into();
                put(&mut json, "incomplete_because", incomplete);
                json
            }
        }))
    }
}

fn page_of_rows(range: CellRange, mut rows: Vec<Vec<String>>, mut room: usize) -> Value {
    let was_cut = fit(&mut rows, &mut room, |row| json_chars(&json!(row)));
    let rest = CellRange { rows: range.rows.start().saturating_add(rows.len() as i32)..=*range.rows.end(), ..range };
    let mut json = json!({ "rows": rows });
    put(&mut json, "truncated", was_cut.then_some(true));
    put(
        &mut json,
        "next",
        was_cut.then(|| format!("call vm_read with range \"{rest}\", or a larger max_chars, for the rest")),
    );
    json
}

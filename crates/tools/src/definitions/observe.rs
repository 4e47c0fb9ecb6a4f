use crate::console::ConsoleUse;
use crate::parts::observation::{DEFAULT_MAX_NODES, DiffBase, Observation, Style};
use crate::parts::target::{Ancestor, Place, window_required};
use crate::prelude::*;
use deskglove_model::protocol::observe::{self, Filter, Scope, ScreenshotSpec, TreeSpec};
use deskglove_model::window::CONSOLE;
use deskglove_model::{Point, Rect};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TreeFilter {
    All,
    Interactive,
}

/// See a window, or without handle and pid the whole screen: a screenshot, the focused control and, with controls, an
/// indexed tree of what is on screen. Actions take the observation_id with an index, or with x and y in this image's
/// pixels. An index stays with its control. index or within gives a subtree.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Observe {
    #[serde(flatten)]
    pub place: Place,
    #[serde(default = "yes")]
    pub screenshot: bool,
    /// Add the tree. Its rectangles are in screen pixels.
    pub controls: Option<bool>,
    /// interactive: a short tree, without rectangles, actions or repeated captions.
    pub filter: Option<TreeFilter>,
    /// A selector, as in vm_click.
    pub within: Option<Ancestor>,
    /// Leave out of the result what repeats the call or went as usual. It saves most of its tokens.
    #[serde(default)]
    pub brief: bool,
    /// An earlier observation_id: return only how the tree changed.
    pub diff_from: Option<String>,
    /// Include what is scrolled away or hidden.
    #[serde(default)]
    pub offscreen: bool,
    /// true: also read text in pixels; false: never. Default: only without a tree.
    pub ocr: Option<bool>,
    /// Draw indexes on the image.
    #[serde(default)]
    pub marks: bool,
    /// Zoom in: pixels of observation_id's image if given, else of the screen.
    pub region: Option<Rect>,
    /// One monitor, from 0, in place of the whole screen.
    pub display: Option<usize>,
    /// Reuse nothing cached.
    #[serde(default)]
    pub fresh: bool,
    /// The image's longest side; 0 keeps full size. Default: at most 1,568, and 1.15 megapixels.
    #[schemars(range(max = 16_384))]
    pub max_size: Option<u32>,
    #[schemars(range(max = 1000))]
    pub max_depth: Option<u32>,
    #[serde(default = "default_of::<{ DEFAULT_MAX_NODES as u64 }>")]
    #[schemars(range(min = 1, max = 20_000))]
    pub max_nodes: u64,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

impl Observe {
    /// The region in screen pixels.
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
            place => place.scope(context),
        }
    }
}

impl Definition for Observe {
    type Output = Observation;
    const NAME: &str = "vm_observe";
    const TITLE: &str = "Observe a window";
    const ACCESS: Access = Access::Looks;
    const HOLDS_STATE: bool = true;

    fn check(&self) -> Result<()> {
        match &self.within {
            Some(_) if self.place.index.is_some() => {
                Err(Error::invalid("within", "and index each name a control; pass only one"))
            }
            Some(_) if !self.place.names_window() => Err(window_required()),
            within => within.as_ref().map_or(Ok(()), Ancestor::check),
        }
    }
}

impl DesktopTool for Observe {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let scope = self.scope(context)?;
        if self.display.is_some() && (scope.is_some() || self.region.is_some()) {
            return Err(Error::invalid("display", "goes with neither a window nor a region"));
        }
        if scope.is_none() && self.within.is_some() {
            return Err(window_required());
        }
        let (within, is_short) =
            (self.within.as_ref().map(|outer| outer.0.for_agent()), self.filter == Some(TreeFilter::Interactive));
        let root = match &scope {
            Some(Scope::Subtree(known)) => Some(known.id.clone()),
            _ => within.as_ref().map(ToString::to_string),
        };
        let base = self.diff_from.as_ref().map(|id| {
            context.seen(|seen| {
                seen.get(id).map(|earlier| {
                    (
                        earlier.windows.first().copied(),
                        (earlier.root.clone(), earlier.is_short),
                        earlier.outline.clone(),
                    )
                })
            })
        });
        let base = base.transpose()?;
        let wants_tree = self.marks
            || base.is_some()
            || self.controls.unwrap_or(root.is_some() || self.filter.is_some() || self.ocr == Some(true));
        let request = observe::Observe {
            scope,
            within,
            screenshot: self.screenshot.then_some(ScreenshotSpec {
                max_size: self.max_size,
                region: self.screen_region(context)?,
                display: self.display,
            }),
            tree: wants_tree.then_some(TreeSpec {
                filter: if is_short { Filter::Interactive } else { Filter::All },
                offscreen: self.offscreen,
                fresh: self.fresh,
                max_depth: self.max_depth,
                max_nodes: self.max_nodes as usize,
                ocr: self.ocr,
            }),
        };
        let (observed, png, console) = context.observe(request).await?;
        let diff = match base.filter(|(window, ..)| console.is_none() || *window == Some(CONSOLE)) {
            None => DiffBase::None,
            Some((window, earlier_form, _))
                if window != observed.window.as_ref().map(|window| window.handle)
                    || earlier_form != (root.clone(), is_short) =>
            {
                return Err(Error::invalid("diff_from", "is an observation of another window, subtree or filter")
                    .next("call vm_observe without diff_from"));
            }
            Some((_, _, outline)) => DiffBase::Given(outline.ok_or_else(|| {
                Error::new(Code::StaleObservation, "diff_from has no tree, or is not among the 8 newest that have one")
                    .next("call vm_observe with controls true")
            })?),
        };
        let style = Style { root, diff, is_short, marks: self.marks, max_chars: self.max_chars };
        let shown = Observation::present(context, observed, png, style)?;
        Ok(Observation { console: console.as_ref().map(ConsoleUse::of), ..shown })
    }
}

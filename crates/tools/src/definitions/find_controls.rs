use crate::parts::observation::ShownControl;
use crate::parts::paging::fit;
use crate::parts::target::{Place, Selector, window_required};
use crate::prelude::*;
use deskglove_engine::observations::Observation;
use deskglove_model::Advice;
use deskglove_model::protocol::observe::{Find, Scope};
use deskglove_model::window::WindowRef;

/// Search a window, or the subtree at observation_id and index, for controls, also off screen. Pass the returned
/// observation_id and a match's index to an action. A status of "incomplete" does not prove absence.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct FindControls {
    #[serde(flatten)]
    pub place: Place,
    #[serde(flatten)]
    pub selector: Selector,
    /// As in vm_observe.
    pub ocr: Option<bool>,
    #[serde(default = "default_of::<20_000>")]
    #[schemars(range(min = 1, max = 100_000))]
    pub max_visited: u64,
    #[serde(default = "default_of::<20>")]
    #[schemars(range(min = 1, max = 1000))]
    pub max_matches: u64,
    /// For a slow app: how long to read.
    #[schemars(range(min = 1000, max = 600_000))]
    pub timeout_ms: Option<u64>,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
}

/// The controls that match.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FindControlsOutput {
    pub observation_id: OwnText,
    pub status: SearchStatus,
    pub matches: Vec<FoundControl>,
    pub total_matches: usize,
    pub visited: usize,
    /// The controls that come closest, where none matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub near_misses: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incomplete_because: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SearchStatus {
    Unique,
    Multiple,
    NotFound,
    Incomplete,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FoundControl {
    #[serde(flatten)]
    pub control: ShownControl,
    /// The window that holds the control.
    pub handle: Handle,
}

impl Definition for FindControls {
    type Output = FindControlsOutput;
    const NAME: &str = "vm_find_controls";
    const TITLE: &str = "Find controls";
    const ACCESS: Access = Access::Looks;
    const HOLDS_STATE: bool = true;
    const LISTS_CONTROL_TYPES: bool = true;

    fn check(&self) -> Result<()> {
        self.selector.check()
    }
}

impl DesktopTool for FindControls {
    async fn run(mut self, context: &Context<'_>) -> Result<Self::Output> {
        let (scope, selector) = (self.place.scope(context)?.ok_or_else(window_required)?, self.selector.for_agent());
        if selector.is_empty() {
            return Err(Error::invalid("control_name", "or name_contains, control_type or automation_id is required"));
        }
        let mut windows = match &scope {
            Scope::Window(WindowRef::Handle(handle)) => vec![*handle],
            Scope::Window(WindowRef::Pid(_)) => Vec::new(),
            Scope::Subtree(known) => vec![known.window],
        };
        let request = Find {
            scope,
            selector,
            max_visited: self.max_visited as usize,
            max_matches: self.max_matches as usize,
            timeout_ms: self.timeout_ms,
            ocr: self.ocr,
        };
        let (found, _) = context.ask(request, self.timeout_ms.unwrap_or(0)).await?;
        windows.extend(found.matches.iter().map(|(window, _)| *window));
        windows.dedup();
        let (mut matches, id) = context.seen(|seen| {
            let shown = found.matches.iter().map(|&(handle, ref control)| FoundControl {
                control: ShownControl::new(seen, handle, control),
                handle,
            });
            (shown.collect::<Vec<_>>(), seen.add(Observation { windows, ..Observation::default() }))
        });
        fit(&mut matches, &mut self.max_chars, json_chars);
        let (status, next) = match (found.total_matches, &found.incomplete) {
            (2.., _) => (
                SearchStatus::Multiple,
                (matches.len() < found.total_matches).then(|| "narrow the search, or raise max_matches and max_chars".into()),
            ),
            (0, Some(_)) if found.has_read_pixels => (
                SearchStatus::Incomplete,
                Some(crate::advice::words(&Advice::SeeWhatWasRead).into()),
            ),
            (_, Some(_)) => (
                SearchStatus::Incomplete,
                Some("a match that is listed can be used; else scroll, search a subtree, or raise max_visited and timeout_ms".into()),
            ),
            (1, None) => (SearchStatus::Unique, matches.is_empty().then(|| "raise max_chars".into())),
            (0, None) => (SearchStatus::NotFound, Some("call vm_observe with controls true to see what is there".into())),
        };
        Ok(FindControlsOutput {
            observation_id: id.into(),
            status,
            matches,
            total_matches: found.total_matches,
            visited: found.visited,
            near_misses: (found.total_matches == 0).then_some(found.near_misses),
            incomplete_because: found.incomplete,
            next,
        })
    }
}

//! The blocking face of AT-SPI: each request runs on the D-Bus thread, and is given up if the app falls silent.

use super::app::{Object, REPLIES, TEXT};
use super::bus::{self, Bus};
use super::perform::{self, OwnedOperation};
use super::reader::{Reader, WHOLE_SUBTREE};
use super::roots::Roots;
use super::tree::{MAX_FOCUS_SEARCH, read_by_id, read_control, read_tree, read_window, translated, wake};
use super::window_cache::{self, Drawn, FollowDrawing};
use super::{caret, crossing, hit, overlap, relations, table, tray_icon, watch};
use crate::control_is_gone;
use crate::{
    Activity, Budget, Caret, ControlSource, Crossing, Hit, Operation, Recency, Relation, TreeOptions, View, WatchGuard,
};
use deskglove_model::cells::CellRange;
use deskglove_model::control::Tree;
use deskglove_model::control::toolkits::Stacking;
use deskglove_model::grid::Cells;
use deskglove_model::health::Check;
use deskglove_model::selector::Selector;
use deskglove_model::{Code, Control, ControlAction, ControlType, Error, Point, Result, Window, text};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;
use tracing::Instrument;

/// An app that sends no reply for this long is taken to be stuck.
const SILENCE_LIMIT: Duration = Duration::from_millis(2500);
/// At the first request, an app's bridge may wrap all its widgets before it answers.
const FIRST_SILENCE_LIMIT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// After this long, a tree read returns what it has so far.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Atspi {
    pub(super) runtime: Arc<Runtime>,
    address_on_display: Arc<dyn Fn() -> Option<String> + Send + Sync>,
    follow_drawing: Arc<FollowDrawing>,
    bus: Arc<parking_lot::Mutex<Option<Arc<Bus>>>>,
}

impl Atspi {
    pub fn new(
        runtime: Arc<Runtime>,
        address_on_display: impl Fn() -> Option<String> + Send + Sync + 'static,
        follow_drawing: impl Fn(&Window) -> Option<Drawn> + Send + Sync + 'static,
    ) -> Self {
        Self {
            runtime,
            address_on_display: Arc::new(address_on_display),
            follow_drawing: Arc::new(follow_drawing),
            bus: Default::default(),
        }
    }

    /// Connects on first use, and again after the bus has died.
    pub(super) fn bus(&self) -> Result<Arc<Bus>> {
        let known = self.bus.lock().clone();
        let from_display = || (self.address_on_display)();
        let connect = async {
            match known {
                Some(bus) if bus.is_alive().await => Ok(bus),
                _ => Bus::connect(from_display()).await,
            }
        };
        let connected = self.runtime.block_on(async { tokio::time::timeout(CONNECT_TIMEOUT, connect).await });
        let bus = connected.map_err(|_| bus::unavailable("it timed out"))??;
        *self.bus.lock() = Some(bus.clone());
        Ok(bus)
    }

    /// Runs `work` on the D-Bus thread, next to the sockets, and gives up on it if the app falls silent.
    fn run<T: Send + 'static>(
        &self,
        silence_limit: Duration,
        budget: &Budget,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let replies = Arc::new(AtomicU64::new(0));
        let mut task = self.runtime.spawn(REPLIES.scope(replies.clone(), work).in_current_span());
        let outcome = self.runtime.block_on(async {
            let (mut count, mut heard_at) = (0, Instant::now());
            loop {
                if let Ok(finished) = tokio::time::timeout(Budget::SLICE, &mut task).await {
                    return finished.map_err(|error| Error::failed(format!("reading controls failed: {error}")))?;
                }
                budget.check()?;
                let now = replies.load(Ordering::Relaxed);
                if now != count {
                    (count, heard_at) = (now, Instant::now());
                } else if heard_at.elapsed() > silence_limit {
                    return Err(Error::new(
                        Code::TargetNotResponding,
                        "the app does not answer accessibility requests",
                    ));
                }
            }
        });
        task.abort();
        outcome
    }

    fn in_view<T, F>(
        &self,
        view: &View,
        budget: &Budget,
        work: impl FnOnce(Roots, View, Budget) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        self.in_view_for(READ_TIMEOUT, view, budget, work)
    }

    fn in_view_for<T, F>(
        &self,
        time_limit: Duration,
        view: &View,
        budget: &Budget,
        work: impl FnOnce(Roots, View, Budget) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let (bus, view, read_budget) = (self.bus()?, view.clone(), budget.within(time_limit));
        let is_new = view.window.pid.is_some_and(|pid| bus.is_new(pid, FIRST_SILENCE_LIMIT));
        let silence_limit = if is_new { FIRST_SILENCE_LIMIT } else { SILENCE_LIMIT };
        self.run(silence_limit, budget, async move { work(Roots::find(bus, &view).await?, view, read_budget).await })
    }
}

impl ControlSource for Atspi {
    fn tree(&self, view: &View, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        let time_limit = options.time_limit.unwrap_or(READ_TIMEOUT);
        let read = || {
            self.in_view_for(time_limit, view, budget, move |roots, view, budget| async move {
                wake(&roots, &view, &budget).await?;
                read_tree(&roots, &view, None, options, WHOLE_SUBTREE, &budget).await
            })
        };
        if view.window.is_tray_icon() { tray_icon::tree(view, read) } else { read() }
    }

    fn subtree(&self, view: &View, root: &str, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        if tray_icon::is_button(view, root) {
            return self.tree(view, options, budget);
        }
        let (id, time_limit) = (root.to_owned(), options.time_limit.unwrap_or(READ_TIMEOUT));
        self.in_view_for(time_limit, view, budget, move |roots, view, budget| async move {
            wake(&roots, &view, &budget).await?;
            read_by_id(&roots, &view, &id, options, WHOLE_SUBTREE, &budget).await
        })
    }

    fn tree_for(
        &self,
        view: &View,
        selector: &Selector,
        options: TreeOptions,
        budget: &Budget,
    ) -> Result<(Tree, usize)> {
        if view.window.is_tray_icon() {
            return Ok((self.tree(view, options, budget)?, 0));
        }
        let (selector, time_limit) = (selector.clone(), options.time_limit.unwrap_or(READ_TIMEOUT));
        self.in_view_for(time_limit, view, budget, move |roots, view, budget| async move {
            wake(&roots, &view, &budget).await?;
            let reading =
                read_window(&roots, Reader::new(&roots.app, &view, options, &budget).seeking(&selector)).await;
            let ruled_out = reading.ruled_out;
            Ok((translated(&roots.app, reading, options)?, ruled_out))
        })
    }

    fn recent_tree(
        &self,
        view: &View,
        options: TreeOptions,
        recency: Recency,
        budget: &Budget,
    ) -> Result<(Tree, Option<Duration>)> {
        if view.window.is_tray_icon() {
            return Ok((self.tree(view, options, budget)?, None));
        }
        let follow_drawing = self.follow_drawing.clone();
        self.in_view(view, budget, move |roots, view, budget| async move {
            wake(&roots, &view, &budget).await?;
            let walk = || {
                let reader = Reader::new(&roots.app, &view, options, &budget).knowing(recency.page.as_ref());
                reader.read_all(roots.tops.clone(), WHOLE_SUBTREE)
            };
            match window_cache::read(&roots, &view, &recency, &*follow_drawing, walk).await {
                Some((reading, age)) => Ok((translated(&roots.app, reading, options)?, age)),
                None => {
                    tracing::debug!("the window cannot be cached now, so it is read afresh");
                    Ok((read_tree(&roots, &view, None, options, WHOLE_SUBTREE, &budget).await?, None))
                }
            }
        })
    }

    fn control(&self, view: &View, id: &str, value_chars: usize, budget: &Budget) -> Result<Control> {
        if tray_icon::is_button(view, id) {
            return Ok(tray_icon::button(view));
        }
        if view.window.is_tray_icon() && view.popups.is_empty() && view.tooltips.is_empty() {
            return Err(control_is_gone());
        }
        let id = id.to_owned();
        self.in_view(view, budget, move |roots, view, budget| async move {
            read_control(&roots, &view, &id, value_chars, &budget).await
        })
    }

    fn wake(&self, view: &View, budget: &Budget) -> Result<()> {
        self.in_view(view, budget, move |roots, view, budget| async move { wake(&roots, &view, &budget).await })
    }

    fn focused(&self, view: &View, value_chars: usize, budget: &Budget) -> Result<Option<Control>> {
        self.in_view(view, budget, move |roots, view, budget| async move {
            let last_focus = roots.app.last_focus.lock().clone();
            let announced = match &last_focus {
                Some(object) => read_control(&roots, &view, &object.id(), value_chars, &budget).await.ok(),
                None => None,
            };
            let announced = announced.filter(|control| control.focused);
            // An announced focus may be false, and then only a text field is believed without a search.
            if announced.as_ref().is_some_and(|control| control.takes_text() || !roots.app.quirks.announces_false_focus)
            {
                return Ok(announced);
            }
            let options =
                TreeOptions { offscreen: false, max_visited: MAX_FOCUS_SEARCH, value_chars, ..Default::default() };
            let tree = read_tree(&roots, &view, None, options, WHOLE_SUBTREE, &budget).await?;
            let found = deskglove_model::control::focused(&tree.controls).cloned();
            let focused = found.filter(|control| control.takes_text() || announced.is_none()).or(announced);
            // An announcement that came during the search is newer, and may name a field that is in no tree.
            let mut newest = roots.app.last_focus.lock();
            if *newest == last_focus {
                *newest = focused.as_ref().and_then(|control| Object::from_id(&control.id).ok());
            }
            Ok(focused)
        })
    }

    fn selected_text(
        &self,
        view: &View,
        control: &Control,
        max_chars: usize,
        budget: &Budget,
    ) -> Result<Option<String>> {
        if control.password || control.value.is_none() {
            return Ok(None);
        }
        let id = control.id.clone();
        self.in_view(view, budget, move |Roots { app, .. }, _, _| async move {
            let object = table::object_of(&app, &id).await?;
            let selection = async {
                let (start, end) = caret::selection(&app, &object).await?;
                let text: String = app
                    .call(&object, TEXT, "GetText", (start, end.min(start.saturating_add(2 * max_chars as i32))))
                    .await?;
                Some(text::prefix(&text, max_chars).to_owned()).filter(|text| !text.is_empty())
            };
            Ok(selection.await)
        })
    }

    fn caret(&self, view: &View, control: &Control, budget: &Budget) -> Result<Option<Caret>> {
        let (id, may_be_rich) = (control.id.clone(), control.internal.in_page && control.internal.multiline);
        self.in_view(view, budget, move |Roots { app, .. }, _, _| async move {
            Ok(caret::read(&app, &table::object_of(&app, &id).await?, may_be_rich).await)
        })
    }

    fn related(&self, view: &View, control: &Control, relation: Relation, budget: &Budget) -> Result<Vec<String>> {
        let id = control.id.clone();
        self.in_view(view, budget, move |roots, view, _| async move {
            let object = table::object_of(&roots.app, &id).await?;
            Ok(relations::follow(&roots, &view, object, relation).await?.iter().map(Object::id).collect())
        })
    }

    fn cells(&self, view: &View, table: &Control, range: &CellRange, budget: &Budget) -> Result<Vec<Vec<String>>> {
        let (table, range) = (Object::from_id(&table.id)?, range.clone());
        self.in_view(view, budget, move |Roots { app, .. }, _, _| async move {
            let rows = table::cells(&app, &table, &range).await?;
            app.ensure_connected().map(|()| rows)
        })
    }

    fn rows(&self, view: &View, table: &Control, at: Crossing, options: TreeOptions, budget: &Budget) -> Result<Cells> {
        let (id, options) = (table.id.clone(), TreeOptions { offscreen: true, ..options });
        self.in_view(view, budget, move |roots, view, budget| async move {
            let table = table::object_of(&roots.app, &id).await?;
            match crossing::read(&roots, &view, &table, &at, options, &budget).await? {
                Some(cells) => Ok(cells),
                None => Ok(at.in_tree(read_tree(&roots, &view, Some(table), options, WHOLE_SUBTREE, &budget).await?)),
            }
        })
    }

    fn hit_test(&self, view: &View, control: &Control, point: Point, budget: &Budget) -> Result<Hit> {
        let (id, in_page) = (control.id.clone(), control.internal.in_page);
        // While a menu is open, an item that claims to lie outside of it would have something else clicked.
        let lies_in_window = !(control.internal.in_popup || control.internal.in_menu_bar || in_page);
        if control.control_type == ControlType::MenuItem && lies_in_window && !view.popups.is_empty() {
            return Ok(Hit::Outside);
        }
        if !in_page && control.internal.quirks.stacking == Stacking::Unknown {
            return Ok(Hit::Control);
        }
        self.in_view(view, budget, move |roots, view, _| async move {
            let object = table::object_of(&roots.app, &id).await?;
            match in_page {
                true => hit::in_page(&roots, &view, object, point).await,
                false => overlap::at(&roots, &view, object, point).await,
            }
        })
    }

    fn perform(&self, view: &View, control: &Control, operation: Operation, budget: &Budget) -> Result<()> {
        let id = control.id.clone();
        let operation = match operation {
            Operation::Do(ControlAction::Expand | ControlAction::Collapse) => OwnedOperation::ExpandOrCollapse,
            Operation::Do(ControlAction::Select) => OwnedOperation::Select,
            Operation::Do(ControlAction::ScrollIntoView) => OwnedOperation::ScrollIntoView,
            Operation::Do(action) => {
                action.scroll_step().map_or(OwnedOperation::Activate, |(x, y)| OwnedOperation::Scroll { x, y })
            }
            Operation::Focus => OwnedOperation::Focus,
            Operation::SetText(text) => OwnedOperation::SetText(text.to_owned()),
            Operation::SetNumber(number) => OwnedOperation::SetNumber(number),
            Operation::Pick(item) => OwnedOperation::Pick(Object::from_id(&item.id)?),
            Operation::SelectText(range) => OwnedOperation::SelectText(range),
            Operation::CaretToEnd => OwnedOperation::CaretToEnd,
        };
        self.in_view(view, budget, move |roots, view, budget| async move {
            perform::perform(&roots, &view, table::object_of(&roots.app, &id).await?, operation, &budget).await
        })
    }

    fn watch(&self, window: &Window, hints: &Arc<Activity>) -> Option<WatchGuard> {
        let pid = window.pid?;
        let watching = watch::start(self.bus().ok()?, pid, hints.clone());
        let watch = self.runtime.block_on(async { tokio::time::timeout(CONNECT_TIMEOUT, watching).await });
        let watch = watch.ok().and_then(|watch| watch.ok());
        if watch.is_none() {
            tracing::warn!(pid, "cannot subscribe to an app's events, so its changes are found by polling");
        }
        Some(Box::new(watch?))
    }

    fn diagnose(&self, budget: &Budget) -> Vec<Check> {
        let probe = |bus: Arc<Bus>| {
            self.run(SILENCE_LIMIT, budget, async move {
                Ok((bus.app_names().await?.len(), bus::announced_to_apps().await))
            })
        };
        vec![match self.bus().and_then(probe) {
            Err(error) => Check::fail("accessibility", error.reason, "install at-spi2-core, then restart the desktop"),
            Ok((_, Some(false))) => Check::warn(
                "accessibility",
                "the bus runs, but apps are not told to use it, so Qt and Chromium expose controls only if deskglove starts them",
                "run `gsettings set org.gnome.desktop.interface toolkit-accessibility true`, then restart those apps",
            ),
            Ok((apps, _)) => Check::ok("accessibility", format!("AT-SPI, with {apps} apps")),
        }]
    }
}

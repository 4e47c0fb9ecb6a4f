//! Window lists, screenshots and trees.

use crate::look::{MAX_VISITED, SHOWN_VALUE_CHARS, ShownTree, area_of, tree_options};
use crate::pages::main_page;
use crate::{Agent, WithImage};
use deskglove_model::control::{self, Tree};
use deskglove_model::image::{Bitmap, Placement, scaled_png_during};
use deskglove_model::protocol::observe::{
    ControlRef, Filter, Observe, Observed, Scope, ScreenshotSpec, TreeSpec, Windows,
};
use deskglove_model::{Advice, Code, Control, ControlType, Error, Rect, Result, WindowList, outline};
use deskglove_platform::{Budget, Response, TreeOptions, View};
use std::time::Duration;

/// Naming the focused control is only a convenience, so it is not waited for longer than this.
const FOCUS_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_SELECTED_CHARS: usize = 2000;
/// Layout boxes and captions are visited too, though they are not shown.
const VISITS_PER_SHOWN_NODE: usize = 5;
const LEAST_VISITS: usize = 5000;
const UNPLACED: &str = "this compositor does not tell where the window or its menu is, or what covers it: \
    the image is of the whole screen, and the controls there have no rectangles";

impl Agent {
    pub(crate) fn list_windows(&self, budget: &Budget) -> Result<Windows> {
        let list = self.desktop.windows.list()?;
        let view = list.foreground().map(|window| self.view(&list, window)).transpose()?;
        let focused = view.and_then(|view| self.focused_if_quick(&view, budget));
        Ok(Windows { windows: list.listed().cloned().collect(), focused, session: self.desktop.windows.session()? })
    }

    fn focused_if_quick(&self, view: &View, budget: &Budget) -> Option<Control> {
        let budget = budget.within(FOCUS_TIMEOUT);
        self.desktop.windows.catch_up(&view.window, &budget).ok().filter(|response| *response != Response::Frozen)?;
        self.focused(view, SHOWN_VALUE_CHARS, &budget).ok()?
    }

    pub(crate) fn observe(&self, request: &Observe, budget: &Budget) -> Result<WithImage<Observed>> {
        if let (Some(selector), Some(scope)) = (&request.within, &request.scope) {
            let wanted = ControlRef::Query { window: scope.window(), selector: selector.clone() };
            let is_a_holder = |control: &Control| control.control_type != ControlType::Text;
            let known = self.patiently(&wanted, None, budget, || self.identify(&wanted, is_a_holder, budget))?;
            return self
                .observe(&Observe { scope: Some(Scope::Subtree(known)), within: None, ..request.clone() }, budget);
        }
        if let Some((scope, Filter::Content)) = request.scope.as_ref().zip(request.tree.map(|spec| spec.filter)) {
            self.await_page(scope.window(), budget)?;
        }
        let revision = self.frames.revision();
        let list = self.desktop.windows.list()?;
        let window = match &request.scope {
            Some(scope) => Some(self.window_of(&list, scope)?),
            None => list.foreground(),
        };
        let view = window.map(|window| self.view(&list, window)).transpose()?;
        let mut observed = Observed {
            window: view.as_ref().map(|view| view.window.clone()),
            whole_screen: request.scope.is_none(),
            ..Observed::default()
        };

        let (view, pictured) = (view.as_ref(), view.as_ref().filter(|_| request.scope.is_some()));
        let shot = request.screenshot.as_ref().map(|spec| self.screenshot(&mut observed, pictured, spec, &list));
        let Some((bitmap, placement)) = shot.transpose()?.flatten() else {
            return self.add_controls(&mut observed, request, view, &list, budget).map(|()| (observed, Vec::new()));
        };
        // Reading controls is mostly waiting for the app, so the image is encoded meanwhile.
        let png =
            scaled_png_during(&bitmap, &placement, || self.add_controls(&mut observed, request, view, &list, budget))?;
        let shown = pictured.filter(|view| !view.is_unplaced());
        let frame = self.frames.keep(revision, bitmap, shown.map(|view| view.window.handle), list);
        observed.screenshot = Some((frame, placement));
        Ok((observed, png))
    }

    fn add_controls(
        &self,
        observed: &mut Observed,
        request: &Observe,
        view: Option<&View>,
        list: &WindowList,
        budget: &Budget,
    ) -> Result<()> {
        let Some(view) = view else {
            observed.stale_risk = request.tree.map(|_| "no window has the foreground: control tree not read".into());
            return Ok(());
        };
        match request
            .tree
            .map(|spec| self.with_ocr(spec.ocr).shown_tree(list, view, request.scope.as_ref(), spec, budget))
        {
            None => {}
            Some(Ok(ShownTree { tree, age, advice })) => {
                observed.next = observed.next.take().or(advice);
                (observed.tree, observed.age_ms) = (Some(tree), age.map(|age| age.as_millis() as u64))
            }
            Some(Err(error)) if error.code == Code::TargetNotResponding => {
                observed.stale_risk = Some("target not responding: control tree not read".into());
                return Ok(());
            }
            Some(Err(error)) if error.code == Code::Unsupported => {
                (observed.stale_risk, observed.next) =
                    (Some(format!("control tree not read: {}", error.reason)), error.next);
                return Ok(());
            }
            Some(Err(error)) => return Err(error),
        }
        if view.window.foreground {
            let in_tree = observed.tree.as_ref().and_then(|tree| control::focused(&tree.controls)).cloned();
            observed.focused = in_tree.or_else(|| self.focused_if_quick(view, budget));
        }
        if let Some(focused) = &observed.focused {
            observed.selected_text =
                self.sources.selected_text(view, focused, MAX_SELECTED_CHARS, budget).unwrap_or_default();
        }
        Ok(())
    }

    fn screenshot(
        &self,
        observed: &mut Observed,
        view: Option<&View>,
        spec: &ScreenshotSpec,
        list: &WindowList,
    ) -> Result<Option<(Bitmap, Placement)>> {
        if view.is_some_and(|view| view.window.minimized) {
            observed.stale_risk = Some("the window is minimized: no screenshot taken".into());
            observed.next = Some(Advice::RestoreWindow);
            return Ok(None);
        }
        let area = match (spec.region, view, spec.display) {
            (Some(region), ..) => region,
            (None, Some(view), _) => area_of(view),
            (None, None, Some(display)) => self.display(display)?,
            (None, None, None) => self.desktop.screen.bounds()?,
        };
        let Some(mut bitmap) = self.capture(area)? else {
            if spec.region.is_some() {
                return Err(Error::invalid("region", "is empty or lies outside the screen"));
            }
            observed.stale_risk = Some("the window lies outside the screen: no screenshot taken".into());
            observed.next = Some(Advice::MoveWindow);
            return Ok(None);
        };
        if view.is_some_and(View::is_unplaced) {
            observed.stale_risk = Some(UNPLACED.into());
        } else if let Some(View { window, popups, .. }) = view {
            let above = list.listed().take_while(|other| other.handle != window.handle);
            let mut covering = above.filter(|other| !other.minimized && !list.belongs_to(other, window));
            let cover = covering.find(|other| other.rect.intersect(&window.rect).is_some());
            let own = cover
                .filter(|_| popups.is_empty())
                .and_then(|_| self.desktop.screen.capture_window(window, bitmap.rect()));
            observed.stale_risk = cover.map(|cover| match own {
                Some(_) => format!("the image shows the window alone; on the screen {} lies on top", cover.describe()),
                None => format!("part of the image shows {}, which lies on top", cover.describe()),
            });
            bitmap = own.unwrap_or(bitmap);
        }
        let placement = Placement::fit(bitmap.rect(), spec.max_size, spec.region.is_some());
        Ok(Some((bitmap, placement)))
    }

    fn display(&self, number: usize) -> Result<Rect> {
        let displays = self.desktop.screen.displays()?;
        let missing =
            || Error::invalid("display", format_args!("must be below {}, the number of displays", displays.len()));
        displays.get(number).copied().ok_or_else(missing)
    }

    /// Reads the tree that an observation shows.
    fn shown_tree(
        &self,
        list: &WindowList,
        view: &View,
        scope: Option<&Scope>,
        spec: TreeSpec,
        budget: &Budget,
    ) -> Result<ShownTree> {
        self.check_responding(&view.window, budget)?;
        let max_visited =
            (spec.max_nodes * VISITS_PER_SHOWN_NODE).clamp(LEAST_VISITS, MAX_VISITED * VISITS_PER_SHOWN_NODE);
        let options = TreeOptions { max_visited, ..tree_options(spec.offscreen) };
        let ShownTree { tree: Tree { controls, mut incomplete }, age, advice } = match scope {
            Some(Scope::Subtree(known)) => {
                let tree = self.tree(view, Some(self.relocate(view, known, 0, budget)?.address()), options, budget)?;
                ShownTree { tree, ..ShownTree::default() }
            }
            _ => self.recent_tree(list, view, options, spec.fresh, budget)?,
        };
        let page = main_page(&controls)
            .filter(|_| spec.filter == Filter::Content && !matches!(scope, Some(Scope::Subtree(_))));
        let controls = match page {
            Some(page) => self.content_of_page(view, controls, page, spec.max_nodes, budget),
            None => controls,
        };
        let loading = controls.iter().find(|control| control.internal.loading);
        incomplete = incomplete.or(loading.map(|page| format!("{} is still loading", page.describe())));
        let mut controls =
            if spec.filter == Filter::All { outline::fold(controls) } else { outline::interactive(controls) };
        let read = controls.len();
        controls.retain(|control| spec.max_depth.is_none_or(|limit| control.depth <= limit));
        controls.truncate(spec.max_nodes);
        if controls.len() < read {
            let limit = if controls.len() == spec.max_nodes { "max_nodes" } else { "max_depth" };
            incomplete = Some(format!("{limit} left out {} of the {read} controls read", read - controls.len()));
        }
        Ok(ShownTree { tree: Tree { controls, incomplete }, age, advice })
    }
}

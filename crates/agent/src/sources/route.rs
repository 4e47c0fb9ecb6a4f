//! Sends each request about a control to the source that gave it.

use super::compose::Permission;
use super::list::Sources;
use deskglove_model::cells::CellRange;
use deskglove_model::control::{Address, SourceId, Tree};
use deskglove_model::grid::Cells;
use deskglove_model::{Control, Dispatched, Error, Point, Result};
use deskglove_platform::{
    Budget, Caret, ControlSource, Crossing, Hit, Operation, Relation, TreeOptions, View, control_is_gone,
};
use std::borrow::Cow;
use std::sync::Arc;

/// A source, and the view that it has to be given.
type Route<'a> = (Arc<dyn ControlSource>, Cow<'a, View>);

/// Names the source in an error, for a caller who cannot know which one was asked.
pub fn blame(source: &SourceId, error: Error) -> Error {
    Error { reason: format!("{}: {}", source.name(), error.reason), ..error }
}

impl Sources {
    /// Finds a source again. With a `permission`, a framework's source must be one that it allows. Without one, that
    /// source must still be open from an earlier read, so no request gains access by merely naming a source.
    pub fn route<'a>(
        &self,
        view: &'a View,
        id: &SourceId,
        permission: Option<&Permission>,
        budget: &Budget,
    ) -> Result<Route<'a>> {
        if *id == SourceId::Pixels {
            return Ok((self.sight.clone(), Cow::Borrowed(view)));
        }
        if let Some((_, source)) = self.permanent().find(|(own, _)| *own == id) {
            return Ok((source.clone(), Cow::Borrowed(view)));
        }
        let options = TreeOptions { max_visited: deskglove_model::live::MAX_NODES, ..TreeOptions::default() };
        let (native, view) =
            self.native_tree(view, options, budget).map_err(|error| error.or_dispatched(Dispatched::No))?;
        let connection = match permission {
            Some(permission) => {
                let found = self.find(&view, &native.tree.controls, permission).into_iter().find(|own| own.id == *id);
                found.map(|own| own.connection).transpose().map_err(|error| blame(id, error))?
            }
            None => self.connections.of(view.window.handle).get(id),
        };
        Ok((connection.ok_or_else(control_is_gone)?.source.clone(), Cow::Owned(view)))
    }

    pub fn subtree(&self, view: &View, root: Address, options: TreeOptions, budget: &Budget) -> Result<Tree> {
        let (source, view) = self.route(view, root.source, None, budget)?;
        let mut tree = source.subtree(&view, root.id, options, budget)?;
        tree.controls.iter_mut().for_each(|control| control.source = root.source.clone());
        Ok(tree)
    }

    /// Reads one control afresh, as its source gives it. A secret in it is not yet concealed.
    pub fn control(&self, view: &View, wanted: Address, value_chars: usize, budget: &Budget) -> Result<Control> {
        let (source, view) = self.route(view, wanted.source, None, budget)?;
        Ok(Control { source: wanted.source.clone(), ..source.control(&view, wanted.id, value_chars, budget)? })
    }

    pub fn selected_text(
        &self,
        view: &View,
        control: &Control,
        max_chars: usize,
        budget: &Budget,
    ) -> Result<Option<String>> {
        let (source, view) = self.route(view, &control.source, None, budget)?;
        source.selected_text(&view, control, max_chars, budget)
    }

    pub fn caret(&self, view: &View, control: &Control, budget: &Budget) -> Result<Option<Caret>> {
        let (source, view) = self.route(view, &control.source, None, budget)?;
        source.caret(&view, control, budget)
    }

    pub fn related(&self, view: &View, control: &Control, relation: Relation, budget: &Budget) -> Result<Vec<String>> {
        let (source, view) = self.route(view, &control.source, None, budget)?;
        source.related(&view, control, relation, budget)
    }

    pub fn cells(&self, view: &View, table: &Control, range: &CellRange, budget: &Budget) -> Result<Vec<Vec<String>>> {
        let (source, view) = self.route(view, &table.source, None, budget)?;
        source.cells(&view, table, range, budget)
    }

    pub fn rows(
        &self,
        view: &View,
        table: &Control,
        at: Crossing,
        options: TreeOptions,
        budget: &Budget,
    ) -> Result<Cells> {
        let (source, view) = self.route(view, &table.source, None, budget)?;
        let mut cells = source.rows(&view, table, at, options, budget)?;
        cells.found.iter_mut().flatten().for_each(|control| control.source = table.source.clone());
        Ok(cells)
    }

    pub fn hit_test(&self, view: &View, control: &Control, point: Point, budget: &Budget) -> Result<Hit> {
        let (source, view) = self.route(view, &control.source, None, budget)?;
        source.hit_test(&view, control, point, budget)
    }

    pub fn perform(&self, view: &View, control: &Control, operation: Operation, budget: &Budget) -> Result<()> {
        let route = self.route(view, &control.source, None, budget);
        let (source, view) = route.map_err(|error| error.or_dispatched(Dispatched::No))?;
        source.perform(&view, control, operation, budget)
    }

    pub fn wake(&self, view: &View, budget: &Budget) -> Result<()> {
        self.listed().try_for_each(|(_, source)| source.wake(view, budget))
    }

    /// Returns the focused control of the first listed source that knows one, or else the first error.
    pub fn focused(&self, view: &View, value_chars: usize, budget: &Budget) -> Result<Option<Control>> {
        let mut failure = None;
        for (id, source) in self.listed() {
            match source.focused(view, value_chars, budget) {
                Ok(Some(control)) => return Ok(Some(Control { source: id.clone(), ..control })),
                Ok(None) => {}
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        failure.map_or(Ok(None), Err)
    }
}

//! Walks a tree with many branches in flight at once.

use super::app::{App, Object};
use super::details::Details;
use super::name_filter::NameFilter;
use super::place::{Basics, Place, claims_to_show};
use super::roots::MAX_DEPTH;
use super::table;
use crate::{Budget, TreeOptions, View};
use atspi_common::{Role, State};
use deskglove_model::control::toolkits::Quirks;
use deskglove_model::selector::Selector;
use futures_util::future::{BoxFuture, join_all};
use futures_util::{FutureExt, StreamExt, stream};
use parking_lot::Mutex;
use std::collections::HashSet;
use std::sync::OnceLock;

/// Above this many children, only the visible ones of a list or table are read by default.
const LARGE_CONTAINER: usize = 200;
const MAX_OWN_LEVELS: u32 = 8;
/// This many reads keep the app busy. More would only take memory.
const SIBLINGS_AT_ONCE: usize = 128;
pub const WHOLE_SUBTREE: u32 = u32::MAX;

pub struct Accessible {
    pub basics: Basics,
    pub place: Place,
    pub details: Details,
    /// This is true even when the children were not read, because they are off screen or too deep.
    pub has_children: bool,
    pub children: Vec<Accessible>,
    pub omitted: Option<String>,
}

pub struct Reading {
    pub tops: Vec<Accessible>,
    pub incomplete: Option<String>,
    /// How many nodes were ruled out by their name alone.
    pub ruled_out: usize,
}

pub struct Reader<'a> {
    pub app: &'a App,
    pub view: &'a View,
    pub options: TreeOptions,
    budget: &'a Budget,
    seen: Mutex<HashSet<Object>>,
    incomplete: OnceLock<String>,
    sought: Option<&'a Selector>,
    filters: Mutex<Vec<NameFilter>>,
}

/// How many levels below a node hold its own name, value or state.
fn own_levels(node: &Basics, quirks: &Quirks) -> u32 {
    match node.role {
        Role::ComboBox => MAX_OWN_LEVELS,
        Role::ListItem | Role::TableCell | Role::Button | Role::MenuItem | Role::PageTab if node.name.is_empty() => 4,
        Role::Button | Role::ListItem | Role::MenuItem | Role::PageTab if quirks.labels_lie_in_parts => 4,
        Role::Filler | Role::Panel if quirks.scroll_areas_have_no_role => 2,
        Role::ScrollPane | Role::ScrollBar | Role::Menu | Role::MenuItem => 1,
        _ => 0,
    }
}

impl<'a> Reader<'a> {
    pub fn new(app: &'a App, view: &'a View, options: TreeOptions, budget: &'a Budget) -> Self {
        let (seen, incomplete, filters) = Default::default();
        Self { app, view, options, budget, seen, incomplete, sought: None, filters }
    }

    /// Lets the read leave out branches where `selector` accepts no name.
    pub fn seeking(self, selector: &'a Selector) -> Self {
        // A search by id needs every control, since any of them may be a near miss.
        let is_by_name =
            (selector.name.is_some() || selector.name_contains.is_some()) && selector.automation_id.is_none();
        Self { sought: Some(selector).filter(|_| is_by_name && !self.app.quirks.cannot_list_page_nodes), ..self }
    }

    /// Reads each of `tops`, which comes with the place that it inherits.
    pub async fn read_all(self, tops: Vec<(Basics, Place)>, levels: u32) -> Reading {
        let mut nodes = Vec::new();
        for (basics, above) in tops {
            nodes.push(self.read(basics, &above, levels).await);
        }
        let seen = self.seen.into_inner();
        let ruled_out =
            self.filters.lock().iter().flat_map(|filter| &filter.listed).filter(|node| !seen.contains(node)).count();
        Reading { tops: nodes, incomplete: self.incomplete.into_inner(), ruled_out }
    }

    fn give_up(&self, reason: impl FnOnce() -> String) {
        self.incomplete.get_or_init(reason);
    }

    fn visits_left(&self) -> usize {
        self.options.max_visited.saturating_sub(self.seen.lock().len())
    }

    /// Reads a node whether or not it is on screen, and `levels` levels below it.
    pub async fn read(&self, basics: Basics, above: &Place, levels: u32) -> Accessible {
        let place = above.enter(self.app, &basics, self.view).await;
        self.complete(basics, place, levels).await
    }

    async fn complete(&self, basics: Basics, place: Place, levels: u32) -> Accessible {
        let levels = levels.max(own_levels(&basics, self.app.quirks));
        let below = async {
            let (mut objects, omitted) =
                if levels > 0 { self.child_objects(&basics, &place).await } else { Default::default() };
            let has_children = !objects.is_empty();
            self.filters.lock().iter().for_each(|filter| filter.narrow(&basics.object, &mut objects));
            let reads = stream::iter(objects).map(|object| self.child(object, &place, levels - 1));
            let reads = reads.buffered(SIBLINGS_AT_ONCE);
            (reads.filter_map(std::future::ready).collect().await, has_children, omitted)
        };
        let (mut details, (children, has_children, omitted)) =
            tokio::join!(Details::read(self, &basics, &place), below);
        if !has_children {
            details.read_leaf_text(self, &basics, &place).await;
        }
        Accessible { basics, place, details, has_children, children, omitted }
    }

    fn child<'s>(&'s self, object: Object, parent: &'s Place, levels: u32) -> BoxFuture<'s, Option<Accessible>> {
        async move {
            if self.visits_left() == 0 {
                self.give_up(|| format!("stopped after visiting {} nodes", self.options.max_visited));
                return None;
            }
            // A node can hang in two places, or under itself.
            if !self.seen.lock().insert(object.clone()) {
                return None;
            }
            let states = self.app.states(&object).await?;
            // Hidden scroll bars still tell how far their pane has scrolled.
            let may_scroll = matches!(parent.role, Role::ScrollPane | Role::ScrollBar);
            // A control that is scrolled away still takes its name from its parts.
            let wants_offscreen = self.options.offscreen || (!parent.on_screen && levels < MAX_OWN_LEVELS);
            if !wants_offscreen && !may_scroll && !claims_to_show(self.app.quirks, states) {
                return None;
            }
            if self.budget.expired() {
                self.give_up(|| "the app took too long to answer".into());
                return None;
            }
            let basics = Basics::read(self.app, object, states).await;
            let place = parent.enter(self.app, &basics, self.view).await;
            if !wants_offscreen && !place.on_screen && ![place.role, parent.role].contains(&Role::ScrollBar) {
                return None;
            }
            if let Some(selector) = self.sought.filter(|_| place.in_page && !parent.in_page) {
                let filter = NameFilter::of(self.app, &basics.object, selector, self.visits_left()).boxed().await;
                tracing::debug!(is_filtered = filter.is_some(), "searching a page by name");
                self.filters.lock().extend(filter);
            }
            Some(self.complete(basics, place, levels).await)
        }
        .boxed()
    }

    /// Returns the children that are worth reading, and a note if some are left out.
    async fn child_objects(&self, node: &Basics, place: &Place) -> (Vec<Object>, Option<String>) {
        let (app, object) = (self.app, &node.object);
        let is_leaf = match node.role {
            Role::PasswordText | Role::Static | Role::Separator => true,
            Role::TableCell => place.in_sheet,
            Role::Text | Role::Entry => place.in_page && node.states.has(State::Editable),
            _ => false,
        };
        if is_leaf {
            return Default::default();
        }
        if place.depth >= MAX_DEPTH {
            self.give_up(|| format!("the tree is more than {MAX_DEPTH} levels deep"));
            return Default::default();
        }
        // Such a container makes its children on demand, and may claim to have billions.
        let is_virtual = node.states.has(State::ManagesDescendants)
            || (!place.in_page
                && app.quirks.makes_rows_on_demand
                && matches!(node.role, Role::Table | Role::TreeTable | Role::Tree | Role::List));
        if !is_virtual {
            return (app.children(object).await, None);
        }
        let count = app.child_count(object).await;
        let affordable = if self.options.offscreen { self.visits_left() * 3 / 4 } else { 0 };
        if usize::try_from(count).is_ok_and(|count| count <= affordable.max(LARGE_CONTAINER)) {
            return (
                join_all((0..count).map(|index| app.child(object, index))).await.into_iter().flatten().collect(),
                None,
            );
        }
        tracing::debug!(count, "reading only the visible part of a large container");
        let (children, omitted) = table::visible_part(app, node, place, count).await;
        if self.options.offscreen {
            self.give_up(|| format!("a large table or list was read in part: {omitted}"));
        }
        (children, Some(omitted))
    }
}

//! Walks a tree with many branches in flight at once.

use super::app::{App, Object};
use super::details::Details;
use super::name_filter::{self, NameFilter};
use super::place::{Basics, Place, claims_to_show};
use super::roots::MAX_DEPTH;
use super::{bulk_page, collection, floating_menus, table, text_runs};
use crate::{Budget, PageLayout, TreeOptions, View};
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
    /// This includes the children that were not read because they are off screen.
    pub child_count: usize,
    pub children: Vec<Accessible>,
    pub omitted: Option<String>,
}

impl Accessible {
    fn remove_objects_from(&self, objects: &mut HashSet<Object>) {
        objects.remove(&self.basics.object);
        self.children.iter().for_each(|child| child.remove_objects_from(objects));
    }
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
    layout: Option<&'a PageLayout>,
    filters: Mutex<Vec<NameFilter>>,
    /// The nodes that are read even if they are off screen, because something below them is not.
    lead_to_shown: HashSet<Object>,
}

/// How many levels below a node hold its own name, value or state.
fn own_levels(node: &Basics, quirks: &Quirks) -> u32 {
    match node.role {
        Role::ComboBox => MAX_OWN_LEVELS,
        Role::ListItem | Role::TableCell | Role::Button | Role::Link | Role::MenuItem | Role::PageTab
            if node.name.is_empty() =>
        {
            4
        }
        Role::Button | Role::ListItem | Role::TableCell | Role::MenuItem | Role::PageTab
            if quirks.labels_lie_in_parts =>
        {
            4
        }
        Role::Filler | Role::Panel if quirks.scroll_areas_have_no_role => 2,
        Role::ScrollPane if quirks.keeps_only_nearby_rows => 3,
        Role::Panel if node.states.has(State::Editable) => 1,
        Role::CheckBox if quirks.check_boxes_hold_their_group => 1,
        Role::ScrollPane | Role::ScrollBar | Role::Menu | Role::MenuItem => 1,
        _ => 0,
    }
}

fn is_box(role: Role) -> bool {
    matches!(role, Role::Panel | Role::Section | Role::Grouping)
}

/// Returns the buttons of a password field. Any other part of it might give its text away.
async fn buttons_in(app: &App, field: &Object) -> Vec<Object> {
    let parts = app.children(field).await;
    let roles = join_all(parts.iter().map(|part| app.role(part))).await;
    let is_button = |role: &Role| matches!(role, Role::Button | Role::ToggleButton | Role::CheckBox);
    parts.into_iter().zip(roles).filter(|(_, role)| is_button(role)).map(|(part, _)| part).collect()
}

impl<'a> Reader<'a> {
    pub fn new(app: &'a App, view: &'a View, options: TreeOptions, budget: &'a Budget) -> Self {
        let (seen, incomplete, filters, lead_to_shown) = Default::default();
        Self { app, view, options, budget, seen, incomplete, sought: None, layout: None, filters, lead_to_shown }
    }

    /// Lets the read leave out branches where `selector` accepts no name.
    pub fn seeking(self, selector: &'a Selector) -> Self {
        // A search by id needs every control, since any of them may be a near miss.
        let is_by_name =
            (selector.name.is_some() || selector.name_contains.is_some()) && selector.automation_id.is_none();
        Self { sought: Some(selector).filter(|_| is_by_name), ..self }
    }

    /// Lets the read take what is off screen of a page in bulk.
    pub fn knowing(self, layout: Option<&'a PageLayout>) -> Self {
        Self { layout, ..self }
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
        match place.in_page && self.reads_all_that_shows(levels) {
            true => self.shown_part_of_page(basics, place, levels).boxed().await,
            false => self.complete(basics, place, levels).await,
        }
    }

    fn reads_all_that_shows(&self, levels: u32) -> bool {
        !self.options.offscreen && levels > MAX_OWN_LEVELS
    }

    async fn complete(&self, basics: Basics, place: Place, levels: u32) -> Accessible {
        let basics = Basics { role: place.role, states: place.states, ..basics };
        let levels = levels.max(own_levels(&basics, self.app.quirks));
        let below = async {
            let (mut objects, omitted) =
                if levels > 0 { self.child_objects(&basics, &place).await } else { Default::default() };
            let child_count = objects.len();
            self.filters.lock().iter().for_each(|filter| filter.narrow(&basics.object, &mut objects));
            let reads = stream::iter(objects).map(|object| self.child(object, &place, levels - 1));
            let reads = reads.buffered(SIBLINGS_AT_ONCE);
            (reads.collect::<Vec<_>>().await, child_count, omitted)
        };
        let (mut details, (children, child_count, omitted)) = tokio::join!(Details::read(self, &basics, &place), below);
        let children = match levels > 0 && text_runs::lie_in(self.app.quirks, &basics, &place, child_count) {
            true => text_runs::among(self, &basics, &place, children).boxed().await,
            false => children.into_iter().flatten().collect(),
        };
        if child_count == 0 && !place.in_page {
            details.read_leaf_text(self, &basics, &place).await;
        }
        Accessible { basics, place, details, child_count, children, omitted }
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
            // A parent that does not show may still hold something that does.
            let may_be_sizeless = self.app.quirks.sizeless_boxes_claim_offscreen
                && !parent.in_page
                && !parent.hidden
                && states.has(State::Visible);
            let holds_what_shows =
                self.lead_to_shown.contains(&object) || (may_be_sizeless && is_box(self.app.role(&object).await));
            let is_part_of_a_cell = parent.role == Role::TableCell && self.app.quirks.cell_parts_may_lack_size;
            let wants_offscreen = wants_offscreen || holds_what_shows || is_part_of_a_cell;
            let may_be_open = self.app.quirks.open_menu_items_claim_offscreen && parent.role == Role::Menu;
            if !wants_offscreen && !may_scroll && !may_be_open && !claims_to_show(self.app.quirks, states) {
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
            // Names rule out nothing where an element's text is not its name.
            let can_rule_out = !self.app.quirks.cannot_list_page_nodes && !self.app.quirks.text_lies_in_parents;
            if let Some(selector) = self.sought.filter(|_| can_rule_out && place.in_page && !parent.in_page) {
                let filter = NameFilter::of(self.app, &basics.object, selector, self.visits_left()).boxed().await;
                tracing::debug!(is_filtered = filter.is_some(), "searching a page by name");
                self.filters.lock().extend(filter);
            }
            if let Some(layout) = self.layout.filter(|_| place.in_page && !parent.in_page && place.on_screen) {
                bulk_page::fill(self.app, &basics, layout, self.options.max_visited).boxed().await;
            }
            let is_whole_page = place.in_page && !parent.in_page && self.reads_all_that_shows(levels);
            if !is_whole_page {
                return Some(self.complete(basics, place, levels).await);
            }
            Some(self.shown_part_of_page(basics, place, levels).boxed().await)
        }
        .boxed()
    }

    /// Reads what shows of a page. A walk that stops at whatever is off screen misses what is fixed to the screen from
    /// within that. So the browser is also asked which nodes show, and the walk is repeated if it has missed any.
    async fn shown_part_of_page(&self, page: Basics, place: Place, levels: u32) -> Accessible {
        let options = TreeOptions { max_visited: self.visits_left(), ..self.options };
        let mut reader = Reader::new(self.app, self.view, options, self.budget);
        let (mut walked, shown) = tokio::join!(
            reader.complete(page.clone(), place.clone(), levels),
            collection::showing(self.app, &page.object, options.max_visited)
        );
        let missed = shown.into_iter().filter(|node| !reader.seen.lock().contains(node)).collect();
        let mut parents = collection::ancestors(self.app, &page.object, missed).await;
        walked.remove_objects_from(&mut parents);
        let was_passed_over = parents.iter().any(|parent| reader.seen.lock().contains(parent));
        if was_passed_over && reader.incomplete.get().is_none() {
            reader = Reader { lead_to_shown: parents, ..Reader::new(self.app, self.view, options, self.budget) };
            walked = reader.complete(page, place, levels).await;
        }
        self.seen.lock().extend(reader.seen.into_inner());
        reader.incomplete.into_inner().into_iter().for_each(|reason| self.give_up(|| reason));
        walked
    }

    /// Drops the rows of a long list that a search can rule out by their names, at one call for each in place of eight.
    async fn likely_rows(&self, rows: Vec<Object>) -> Vec<Object> {
        let Some(selector) = self.sought.filter(|_| rows.len() > LARGE_CONTAINER) else { return rows };
        let (likely, listed) = (name_filter::likely_rows(self.app, &rows, selector).await, rows);
        self.filters.lock().push(NameFilter::without_leads(listed));
        likely
    }

    /// Returns the children that are worth reading, and a note if some are left out.
    async fn child_objects(&self, node: &Basics, place: &Place) -> (Vec<Object>, Option<String>) {
        let (app, object) = (self.app, &node.object);
        if node.role == Role::PasswordText {
            return (buttons_in(app, object).await, None);
        }
        let is_leaf = match node.role {
            Role::Separator => true,
            Role::Static => !app.quirks.text_lies_in_parents,
            Role::TreeItem => app.quirks.rows_have_role_of_renderer && !node.states.has(State::Expanded),
            Role::TableCell => place.in_sheet,
            // Its content is listed under what opened it.
            Role::PopupMenu if app.quirks.draws_popups_in_window && place.parent_role != Role::ComboBox => {
                floating_menus::opener_of(app, object).await.is_some()
            }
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
        let wants_all = self.options.offscreen && !self.options.spares_long_lists;
        let affordable = if wants_all { self.visits_left() * 3 / 4 } else { 0 };
        if usize::try_from(count).is_ok_and(|count| count <= affordable.max(LARGE_CONTAINER)) {
            let rows = join_all((0..count).map(|index| app.child(object, index))).await.into_iter().flatten().collect();
            return (self.likely_rows(rows).await, None);
        }
        tracing::debug!(count, "reading only the visible part of a large container");
        let (children, omitted) = table::visible_part(app, node, place, count).await;
        if wants_all {
            self.give_up(|| format!("a large table or list was read in part: {omitted}"));
        }
        (children, Some(omitted))
    }
}

//! Where a node really is, and whether it shows. Toolkits each get a part of this wrong.

use super::app::{App, COMPONENT, Object, SELECTION, States};
use super::roles::true_role;
use super::{floating_menus, table};
use crate::View;
use atspi_common::{Role, State};
use deskglove_model::control::toolkits::Quirks;
use deskglove_model::window::AppSpace;
use deskglove_model::{Handle, Point, Rect, Window};
use futures_util::FutureExt;

const MAX_MENU_BAR_HEIGHT: i32 = 100;
const MAX_SHADOW: i32 = 16;
const MAX_GAP: u32 = 6;

/// What is read of every node.
#[derive(Debug, Clone)]
pub struct Basics {
    pub object: Object,
    /// Once the node has its place, this is the role that fits it there.
    pub role: Role,
    /// The role that its toolkit gave it.
    pub given_role: Role,
    pub name: String,
    pub states: States,
    /// The rectangle in the app's own coordinates, or `None` for a node that has no geometry.
    pub extents: Option<Rect>,
}

impl Basics {
    pub async fn read(app: &App, object: Object, states: States) -> Self {
        let (role, name, extents) = tokio::join!(app.role(&object), app.name(&object), app.extents(&object));
        let is_item = matches!(role, Role::Menu | Role::MenuItem | Role::CheckMenuItem | Role::RadioMenuItem);
        let is_placed = states.has(State::Visible) && extents.is_some_and(|extents| !extents.is_empty());
        let shows = app.quirks.open_menu_items_claim_offscreen && is_item && is_placed;
        let states = if shows { states.with(State::Showing) } else { states };
        Self { object, role, given_role: role, name, states, extents }
    }

    pub fn is_popover(&self, quirks: &Quirks) -> bool {
        let is_menu = matches!(self.role, Role::Menu | Role::PopupMenu);
        quirks.menus_are_popovers && (is_menu || self.name.ends_with("Popover") || self.name.ends_with("PopoverMenu"))
    }

    pub async fn fetch(app: &App, object: Object) -> Option<Self> {
        let states = app.states(&object).await?;
        Some(Self::read(app, object, states).await)
    }
}

pub fn claims_to_show(quirks: &Quirks, states: States) -> bool {
    states.has(if quirks.only_frames_are_showing { State::Visible } else { State::Showing })
}

/// Whether `rect` is the content of a popup, which may have a shadow around that.
fn fills(rect: Rect, popup: Rect) -> bool {
    let edges =
        [(rect.left, popup.left), (rect.top, popup.top), (popup.right, rect.right), (popup.bottom, rect.bottom)];
    edges.into_iter().all(|(inner, outer)| (-1..=MAX_SHADOW).contains(&inner.saturating_sub(outer)))
}

/// Whether `popup` starts at the corner of `opener`, just below it or just above.
fn drops_from(popup: Rect, opener: Rect) -> bool {
    let meet = |one: i32, other: i32| one.abs_diff(other) <= MAX_GAP;
    meet(popup.left, opener.left) && (meet(popup.top, opener.bottom) || meet(popup.bottom, opener.top))
}

/// Maps the app's coordinates to the screen's.
#[derive(Debug, Clone, Copy)]
struct Transform {
    scale: f64,
    shift: Point,
}

impl Transform {
    fn apply(&self, rect: Rect) -> Rect {
        let map = |at: i32, shift: i32| ((f64::from(at) * self.scale).round() as i32).saturating_add(shift);
        let Point { x, y } = self.shift;
        Rect { left: map(rect.left, x), top: map(rect.top, y), right: map(rect.right, x), bottom: map(rect.bottom, y) }
    }

    /// Returns this transform, shifted so that `extents` lands in the middle of `target`.
    fn centering(self, extents: Rect, target: Rect) -> Self {
        let (from, to) = (Self { shift: Point::default(), ..self }.apply(extents).center(), target.center());
        Self { shift: Point { x: to.x.saturating_sub(from.x), y: to.y.saturating_sub(from.y) }, ..self }
    }
}

/// A node's position and visibility, which it inherits from its ancestors and hands on to its children.
#[derive(Debug, Clone)]
pub struct Place {
    transform: Transform,
    pub role: Role,
    pub parent_role: Role,
    pub states: States,
    pub parent_states: States,
    /// The node's id, if its object does not last and so cannot serve as one.
    pub id: Option<String>,
    /// The id that the ids of its children start with, if their objects do not last.
    rows_of: Option<String>,
    pub rect: Option<Rect>,
    /// The area through which this node can be seen.
    pub viewport: Rect,
    /// The area through which its children can be seen.
    pub inner_viewport: Rect,
    pub on_screen: bool,
    pub hidden: bool,
    pub enabled: bool,
    pub in_popup: bool,
    /// The position on the screen is unknown, so `rect` is right only in relation to its neighbours'.
    pub unplaced: bool,
    pub in_page: bool,
    pub in_sheet: bool,
    pub in_dialog: bool,
    pub in_date: bool,
    pub in_list_box: bool,
    /// The app answers rightly whether a node contains a point. Its window's root is the test of that.
    pub knows_containment: bool,
    /// The node is a combo box from which a popup drops.
    pub drops_a_popup: bool,
    /// Where the rows of the table around the node start, below its header. It counts in the app's own coordinates.
    pub rows_top: Option<i32>,
    /// The node is a tab that is not selected, so the page below it is hidden.
    is_back_tab: bool,
    /// The popup that shows the popover around the node.
    popover: Option<Handle>,
    /// The selected child of a tab list whose tabs do not tell.
    current_tab: Option<Object>,
    /// The node's open menu, with the transform for its items, where that differs from the node's own.
    open_menu: Option<(Rect, Transform)>,
    pub depth: u32,
}

impl Place {
    /// Returns the place that the root of `window` inherits.
    pub fn above(quirks: &Quirks, root: &Basics, window: &Window, view: &View) -> Self {
        let extents = root.extents.unwrap_or_default();
        let space = window.app_space.unwrap_or(AppSpace { scale: 1.0, origin: Point::default(), is_x11: true });
        // On a high-density screen, some toolkits count in logical pixels.
        let own = (f64::from(window.content.width()) / space.scale / f64::from(extents.width().max(1))).round();
        let own = if space.is_x11 && (2.0..=4.0).contains(&own) { own } else { 1.0 };
        let mut transform = Transform { scale: space.scale * own, shift: space.origin };
        if quirks.knows_no_screen_position {
            transform = transform.centering(extents, window.content);
        }
        let viewport =
            if window.position_unknown { window.rect } else { window.rect.intersect(&view.screen).unwrap_or_default() };
        Self {
            transform,
            role: Role::Application,
            parent_role: Role::Invalid,
            states: States::default(),
            parent_states: States::default(),
            id: None,
            rows_of: None,
            rect: None,
            viewport,
            inner_viewport: viewport,
            on_screen: true,
            hidden: window.minimized,
            enabled: true,
            in_popup: window.is_transient(),
            unplaced: window.position_unknown,
            in_page: false,
            in_sheet: false,
            in_dialog: false,
            in_date: false,
            in_list_box: false,
            knows_containment: true,
            drops_a_popup: false,
            rows_top: None,
            is_back_tab: false,
            popover: None,
            current_tab: None,
            open_menu: None,
            depth: 0,
        }
    }

    /// An app may misjudge where its window manager has put it. The X server knows, so a root that has the size of the
    /// window's content is moved onto that.
    pub fn aligned(self, root: &Basics, window: &Window) -> Self {
        let extents = root.extents.unwrap_or_default();
        let (claimed, actual) = (self.to_screen(extents), window.content);
        let is_content = (claimed.width(), claimed.height()) == (actual.width(), actual.height());
        match window.app_space.is_none() && is_content {
            true => Self { transform: self.transform.centering(extents, actual), ..self },
            false => self,
        }
    }

    pub fn to_screen(&self, extents: Rect) -> Rect {
        self.transform.apply(extents)
    }

    pub fn to_app(&self, point: Point) -> Point {
        let Transform { scale, shift } = self.transform;
        let map = |at: i32, shift: i32| (f64::from(at.saturating_sub(shift)) / scale) as i32;
        Point { x: map(point.x, shift.x), y: map(point.y, shift.y) }
    }

    /// Returns the place of `node`, which is a child of the node that has this place.
    pub async fn enter(&self, app: &App, node: &Basics, view: &View) -> Self {
        let quirks = app.quirks;
        let states = match &self.current_tab {
            Some(tab) if *tab == node.object => node.states.with(State::Selectable).with(State::Selected),
            Some(_) => node.states.with(State::Selectable),
            None => node.states,
        };
        let node = &Basics { role: true_role(app, node, self).await, ..node.clone() };
        let extents = node.extents.filter(|extents| !extents.is_empty());
        let is_only_read_only =
            quirks.read_only_looks_disabled && states.has(State::ReadOnly) && states.has(State::Focusable);
        // A header is enabled with its table, though it may have no states at all.
        let is_header = matches!(node.role, Role::TableColumnHeader | Role::TableRowHeader) && self.enabled;
        let mut place = Self {
            role: node.role,
            parent_role: self.role,
            states,
            parent_states: self.states,
            viewport: self.inner_viewport,
            hidden: self.hidden || self.is_back_tab || !(states.has(State::Visible) || states.has(State::Showing)),
            is_back_tab: quirks.back_tabs_claim_to_show && node.role == Role::PageTab && !states.has(State::Selected),
            enabled: (states.has(State::Sensitive) || states.has(State::Enabled) || is_only_read_only || is_header)
                && (self.enabled || !quirks.children_of_disabled_look_enabled),
            in_page: self.in_page || node.role == Role::DocumentWeb,
            in_sheet: self.in_sheet || node.role == Role::DocumentSpreadsheet,
            in_date: self.in_date || node.role == Role::DateEditor,
            in_list_box: self.role == Role::ListBox
                || (self.in_list_box && matches!(self.role, Role::Panel | Role::Section)),
            in_dialog: self.in_dialog || matches!(node.role, Role::Dialog | Role::Alert),
            depth: self.depth + 1,
            ..self.clone()
        };
        place.id = match &self.rows_of {
            Some(holder) => table::row_id(app, holder, node, self.in_sheet).await,
            None => None,
        };
        let has_passing_rows =
            (self.in_sheet && node.role == Role::Table) || quirks.passing_rows_in.contains(&node.role.name());
        place.rows_of = has_passing_rows.then(|| place.id.clone().unwrap_or_else(|| node.object.id()));
        match node.role {
            Role::Table | Role::TreeTable | Role::Tree if quirks.headers_lie_over_rows => {
                place.rows_top = table::header_bottom(app, &node.object).await;
            }
            Role::TableCell => {
                let rows = place.rows_top.map(|top| place.transform.apply(Rect::at(0, top, 0, 0)).top);
                place.viewport.top = place.viewport.top.max(rows.unwrap_or(i32::MIN));
            }
            _ => {}
        }
        place.current_tab = match node.role == Role::PageTabList && quirks.only_tab_lists_know_selection {
            true => app.related(&node.object, SELECTION, "GetSelectedChild", (0,)).await,
            false => None,
        };
        place.open_menu = None;
        match (self.open_menu, extents) {
            (Some((menu, transform)), _) => (place.in_popup, place.viewport, place.transform) = (true, menu, transform),
            (None, Some(extents)) => place.correct_position(quirks, node, extents, view),
            (None, None) => {}
        }
        let is_open = quirks.items_count_from_opener && node.role == Role::Menu && states.has(State::Selected);
        if let Some(opener) = extents.filter(|_| is_open).map(|extents| place.transform.apply(extents)) {
            place.open_menu = floating_menus::place_of(app, &node.object, opener, view).boxed().await.map(|menu| {
                let shift = Point { x: menu.left.saturating_sub(opener.left), y: menu.top.saturating_sub(opener.top) };
                (menu, Transform { shift, ..place.transform })
            });
        }
        place.rect = extents.map(|extents| place.transform.apply(extents));
        if quirks.rows_have_role_of_renderer && extents.is_none() && matches!(self.role, Role::List | Role::Table) {
            place.rect = table::estimated_place(app, &node.object, self.rect).boxed().await;
        }
        let drops = |rect: Rect| view.popups.iter().any(|popup| drops_from(popup.rect, rect));
        place.drops_a_popup = node.role == Role::ComboBox && !place.in_popup && place.rect.is_some_and(drops);

        let within_view = place.rect.is_none_or(|rect| rect.intersect(&place.viewport).is_some());
        match node.role {
            Role::ListItem | Role::TableCell | Role::TreeItem
                if quirks.scrolled_rows_claim_to_be_hidden
                    && (extents.is_some() || quirks.rows_have_role_of_renderer) =>
            {
                place.hidden = self.hidden
            }
            Role::MenuBar if quirks.replaced_menu_bar_claims_to_show && extents.is_none() => place.hidden = true,
            Role::List if quirks.closed_list_claims_to_show && extents.is_none() => place.hidden = true,
            Role::Menu if self.in_page && self.role == Role::ComboBox => {
                place.hidden |= !self.states.has(State::Expanded)
            }
            // The page of another tab only says that it is off screen.
            Role::InternalFrame | Role::DocumentWeb if !self.in_page => place.hidden |= !states.has(State::Showing),
            _ if quirks.expanders_hold_their_content
                && self.role == Role::ToggleButton
                && self.states.has(State::Expandable) =>
            {
                place.hidden |= !self.states.has(State::Expanded)
            }
            // The items of a closed menu are visible, but not showing.
            _ if quirks.items_count_from_opener && self.role == Role::Menu => {
                place.hidden |= !states.has(State::Showing)
            }
            _ if quirks.menu_items_hang_under_opener && self.role == Role::Menu && !place.in_popup => {
                place.hidden |= !states.has(State::Showing)
            }
            _ => {}
        }
        place.on_screen = claims_to_show(quirks, states) && within_view && !place.hidden;
        if quirks.scrolled_rows_claim_to_show {
            // A node without a size is scrolled away, unless it is a tab without a label.
            place.on_screen &=
                self.on_screen && (extents.is_some() || node.extents.is_none() || node.role == Role::PageTab);
        }
        if quirks.scrolled_viewport_claims_offscreen && node.role == Role::Viewport {
            place.on_screen = self.on_screen && !place.hidden;
        }
        if let Some(extents) =
            extents.filter(|_| quirks.stack_pages_claim_to_show && place.on_screen && self.knows_containment)
        {
            // Only a widget that is mapped contains a point.
            let Point { x, y } = extents.center();
            let is_mapped = app.call(&node.object, COMPONENT, "Contains", (x, y, app.coordinate_type())).await;
            match self.depth {
                0 => place.knows_containment = is_mapped == Some(true),
                _ => place.hidden |= is_mapped == Some(false),
            }
            place.on_screen = !place.hidden;
        }
        let clips = match node.role {
            Role::ScrollPane | Role::Viewport | Role::DocumentWeb | Role::DocumentSpreadsheet => true,
            Role::Table | Role::TreeTable | Role::Tree | Role::List => !place.in_page,
            Role::Filler | Role::Panel => quirks.scroll_areas_have_no_role,
            _ => false,
        };
        place.inner_viewport = match place.rect.filter(|_| clips) {
            Some(rect) => rect.intersect(&place.viewport).unwrap_or_default(),
            None => place.viewport,
        };
        place
    }

    /// Corrects the transform for `node`, and notes whether it lies in a popup. At this point, `self.rect` is still the
    /// parent's.
    fn correct_position(&mut self, quirks: &Quirks, node: &Basics, extents: Rect, view: &View) {
        let rect = self.transform.apply(extents);
        let is_menu = matches!(node.role, Role::Menu | Role::PopupMenu);
        let is_dropped_item = self.parent_role == Role::Menu && quirks.menu_items_hang_under_opener;
        let is_wayland = view.window.app_space.is_some_and(|space| !space.is_x11);
        if is_wayland && (node.is_popover(quirks) || (is_dropped_item && node.states.has(State::Showing))) {
            (self.in_popup, self.unplaced, self.viewport) = (true, true, rect);
        } else if let Some(parent) = self.rect.filter(|_| is_wayland && node.role == Role::DocumentWeb) {
            // The ratio of page to parent gives the scale. Docked tools shorten only one side, so the larger ratio
            // counts.
            let sides = [(rect.width(), parent.width()), (rect.height(), parent.height())];
            let ratio =
                sides.map(|(own, room)| f64::from(own) / f64::from(room.max(1))).into_iter().fold(1.0, f64::max);
            if quirks.page_counts_buffer_pixels && self.parent_role != Role::InternalFrame {
                self.transform.scale /= ratio;
            }
        } else if node.is_popover(quirks) {
            // The popover's X window is the popup that is nearest to it in size, of those above its parent's.
            let misfit = |popup: &&Window| {
                popup.rect.width().abs_diff(rect.width()) + popup.rect.height().abs_diff(rect.height())
            };
            if let Some(popup) =
                view.popups.iter().take_while(|popup| Some(popup.handle) != self.popover).min_by_key(misfit)
            {
                self.popover = Some(popup.handle);
                self.transform = self.transform.centering(extents, popup.rect);
                (self.in_popup, self.viewport) = (true, popup.rect);
            }
        } else if let Some(popup) =
            view.popups.iter().find(|popup| quirks.popups_hang_in_window && fills(rect, popup.rect))
        {
            (self.in_popup, self.viewport) = (true, popup.rect);
        } else if node.role == Role::PopupMenu && quirks.draws_popups_in_window {
            // The popup may misstate its own place, so it is not taken to clip its content.
            (self.in_popup, self.viewport) = (true, view.screen);
        } else if is_dropped_item && quirks.items_count_from_opener {
            // The menu was not found, so the item's place is not known.
            self.viewport = Rect::default();
        } else if is_dropped_item
            || (self.parent_role == Role::Menu && quirks.documents_are_pages)
            || (self.parent_role == Role::ComboBox && node.role == Role::List)
            || (is_menu && self.parent_role != Role::MenuBar)
        {
            if let Some(popup) = view.popups.iter().find(|popup| popup.rect.contains(rect.center())) {
                (self.in_popup, self.viewport) = (true, popup.rect);
            }
        } else if quirks.ignores_menu_bar_height && node.role == Role::RootPane && !self.in_popup {
            // The gap at the bottom of the window is as high as the menu bar that was ignored.
            self.transform.shift.y +=
                view.window.content.bottom.saturating_sub(rect.bottom).clamp(0, MAX_MENU_BAR_HEIGHT);
        } else if let Some(parent) = self.rect.filter(|_| quirks.ignores_menu_bar_height)
            && (parent.width(), parent.height()) == (rect.width(), rect.height())
        {
            // A native widget that fills one of the toolkit's own has the right position already.
            self.transform = self.transform.centering(extents, parent);
        }
    }
}

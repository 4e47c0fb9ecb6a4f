//! What a node inherits from its ancestors. `position` and `visibility` work out where it is and whether it shows.

use super::app::{App, Object, SELECTION, States};
use super::roles::true_role;
use super::table;
use crate::View;
use atspi_common::{Role, State};
use deskglove_model::control::toolkits::Quirks;
use deskglove_model::window::AppSpace;
use deskglove_model::{Handle, Point, Rect, Window};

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

/// Maps the app's coordinates to the screen's.
#[derive(Debug, Clone, Copy)]
pub struct Transform {
    pub scale: f64,
    pub shift: Point,
}

impl Transform {
    pub fn apply(&self, rect: Rect) -> Rect {
        let map = |at: i32, shift: i32| ((f64::from(at) * self.scale).round() as i32).saturating_add(shift);
        let Point { x, y } = self.shift;
        Rect { left: map(rect.left, x), top: map(rect.top, y), right: map(rect.right, x), bottom: map(rect.bottom, y) }
    }

    /// Returns this transform, shifted so that `extents` lands in the middle of `target`.
    pub fn centering(self, extents: Rect, target: Rect) -> Self {
        let (from, to) = (Self { shift: Point::default(), ..self }.apply(extents).center(), target.center());
        Self { shift: Point { x: to.x.saturating_sub(from.x), y: to.y.saturating_sub(from.y) }, ..self }
    }
}

/// A node's position and visibility, which it inherits from its ancestors and hands on to its children.
#[derive(Debug, Clone)]
pub struct Place {
    pub transform: Transform,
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
    /// The nearest dialog around the node that is no window of its own.
    pub inner_dialog: Option<Object>,
    pub in_date: bool,
    pub in_spin_box: bool,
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
    pub popover: Option<Handle>,
    /// The selected child of a tab list whose tabs do not tell.
    current_tab: Option<Object>,
    /// The node's open menu, with the transform for its items, where that differs from the node's own.
    pub open_menu: Option<(Rect, Transform)>,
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
            inner_dialog: None,
            in_date: false,
            in_spin_box: false,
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
        let node = &Basics { role: true_role(app, node, self).await, states, ..node.clone() };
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
            in_spin_box: self.in_spin_box || self.role == Role::SpinButton,
            in_list_box: self.role == Role::ListBox
                || (self.in_list_box && matches!(self.role, Role::Panel | Role::Section)),
            in_dialog: self.in_dialog || matches!(node.role, Role::Dialog | Role::Alert),
            depth: self.depth + 1,
            ..self.clone()
        };
        if node.role == Role::Dialog && self.depth > 0 {
            place.inner_dialog = Some(node.object.clone());
        }
        place.id = match &self.rows_of {
            Some(holder) => table::row_id(app, holder, node, self.in_sheet).await,
            None => None,
        };
        let has_passing_rows =
            (self.in_sheet && node.role == Role::Table) || quirks.passing_rows_in.contains(&node.role.name());
        place.rows_of = has_passing_rows.then(|| place.id.clone().unwrap_or_else(|| node.object.id()));
        place.current_tab = match node.role == Role::PageTabList && quirks.only_tab_lists_know_selection {
            true => app.related(&node.object, SELECTION, "GetSelectedChild", (0,)).await,
            false => None,
        };
        place.locate(app, node, self, view).await;
        place.judge_visibility(app, node, self).await;
        place
    }
}

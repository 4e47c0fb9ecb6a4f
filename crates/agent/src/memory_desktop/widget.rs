//! A widget: the app's side of what the agent sees as a control.

use super::text_field::TextField;
use deskglove_model::{Handle, Rect};

#[derive(Debug)]
pub enum Kind {
    Label,
    Button,
    CheckBox {
        checked: bool,
    },
    Edit(TextField),
    /// Its children are the items of its drop-down list.
    ComboBox {
        chosen: String,
    },
    /// An entry of a menu bar. Its children are the items of its menu.
    Menu,
    MenuItem,
    Slider {
        value: f64,
        range: (f64, f64),
    },
    /// Its children are its rows, of which the first `scrolled_rows` lie above its top edge.
    List {
        scrolled_rows: i32,
    },
    ListItem {
        selected: bool,
    },
    TreeItem {
        expanded: bool,
    },
}

#[derive(Debug)]
pub struct Widget {
    /// The id is unique on the desktop. It is the widget's first name, unless `with_id` gave it another.
    pub id: String,
    pub name: String,
    pub kind: Kind,
    pub window: Handle,
    pub parent: Option<String>,
    /// The place within the window. A widget that has none when it is added goes below the one before it.
    pub rect: Option<Rect>,
    pub enabled: bool,
    pub hidden: bool,
    pub focusable: bool,
    /// The toolkit performs this widget's actions through accessibility, so they need no real input.
    pub native: bool,
    /// The app takes input and actions for this widget, and then does nothing.
    pub inert: bool,
    /// The popup that shows the children of a combo box or a menu, while it is open.
    pub popup: Option<Handle>,
    /// How often the app's handler for this widget has run.
    pub activations: usize,
    pub double_clicks: usize,
    /// The ids of the widgets that were dragged onto this one.
    pub drops: Vec<String>,
    /// The items that `World::add` adds as this widget's children.
    pub(super) items: Vec<Widget>,
}

impl Widget {
    fn new(name: &str, kind: Kind) -> Self {
        Self {
            id: name.into(),
            name: name.into(),
            focusable: !matches!(kind, Kind::Label | Kind::Menu | Kind::MenuItem),
            kind,
            window: 0,
            parent: None,
            rect: None,
            enabled: true,
            hidden: false,
            native: false,
            inert: false,
            popup: None,
            activations: 0,
            double_clicks: 0,
            drops: Vec::new(),
            items: Vec::new(),
        }
    }

    pub fn label(name: &str) -> Self {
        Self::new(name, Kind::Label)
    }

    pub fn button(name: &str) -> Self {
        Self::new(name, Kind::Button)
    }

    pub fn check_box(name: &str) -> Self {
        Self::new(name, Kind::CheckBox { checked: false })
    }

    pub fn edit(name: &str, text: &str) -> Self {
        Self::new(name, Kind::Edit(TextField::default())).with_field(|field| field.set_text(text))
    }

    pub fn password(name: &str) -> Self {
        Self::edit(name, "").with_field(|field| field.password = true)
    }

    /// The first item is the chosen one.
    pub fn combo_box(name: &str, items: &[&str]) -> Self {
        let combo_box = Self::new(name, Kind::ComboBox { chosen: items[0].into() });
        Self { items: items.iter().map(|item| Self::list_item(item)).collect(), ..combo_box }
    }

    pub fn menu(name: &str, items: &[&str]) -> Self {
        let items = items.iter().map(|item| Self::new(item, Kind::MenuItem)).collect();
        Self { items, ..Self::new(name, Kind::Menu) }
    }

    /// The slider starts at its least value.
    pub fn slider(name: &str, least: f64, greatest: f64) -> Self {
        Self::new(name, Kind::Slider { value: least, range: (least, greatest) })
    }

    /// The rows are named "Row 0", "Row 1" and so on.
    pub fn list(name: &str, rows: usize) -> Self {
        let items = (0..rows).map(|row| Self::list_item(&format!("Row {row}"))).collect();
        Self { items, ..Self::new(name, Kind::List { scrolled_rows: 0 }) }
    }

    fn list_item(name: &str) -> Self {
        Self::new(name, Kind::ListItem { selected: false })
    }

    pub fn tree_item(name: &str) -> Self {
        Self::new(name, Kind::TreeItem { expanded: false })
    }

    pub fn with_id(self, id: &str) -> Self {
        Self { id: id.into(), ..self }
    }

    pub fn with_field(mut self, change: impl FnOnce(&mut TextField)) -> Self {
        let Kind::Edit(field) = &mut self.kind else { panic!("{} is not an edit control", self.id) };
        change(field);
        self
    }

    pub fn at(self, rect: Rect) -> Self {
        Self { rect: Some(rect), ..self }
    }

    pub fn disabled(self) -> Self {
        Self { enabled: false, ..self }
    }

    pub fn hidden(self) -> Self {
        Self { hidden: true, ..self }
    }

    pub fn native(self) -> Self {
        Self { native: true, items: self.items.into_iter().map(Self::native).collect(), ..self }
    }

    pub fn inert(self) -> Self {
        Self { inert: true, ..self }
    }

    /// The value that the app holds, even that of a password.
    pub fn value(&self) -> Option<String> {
        match &self.kind {
            Kind::Edit(field) => Some(field.text()),
            Kind::ComboBox { chosen } => Some(chosen.clone()),
            Kind::Slider { value, .. } => Some(value.to_string()),
            _ => None,
        }
    }

    /// Whether the widget is checked, selected, expanded or open, whichever of these it can be.
    pub fn is_on(&self) -> bool {
        match self.kind {
            Kind::CheckBox { checked: on } | Kind::ListItem { selected: on } | Kind::TreeItem { expanded: on } => on,
            _ => self.popup.is_some(),
        }
    }

    pub fn reacts(&self) -> bool {
        self.enabled && !self.inert
    }
}

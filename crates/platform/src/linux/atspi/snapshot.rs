//! `Cache.GetItems`: most of an app's nodes in one reply. It is never trusted to be complete.

use super::app::{App, Object, Reference, States, Toolkit, role_from};
use atspi_common::Role;
use std::collections::HashMap;
use zbus::zvariant::ObjectPath;

/// Object, app, parent, index in parent, child count, interfaces, name, role, description, states.
type Row = (Reference, Reference, Reference, i32, i32, Vec<String>, String, u32, String, Vec<u32>);

pub struct Item {
    pub role: Role,
    pub name: String,
    pub description: String,
    pub states: States,
    pub child_count: i32,
}

#[derive(Default)]
pub struct Snapshot {
    items: HashMap<Object, Item>,
    children: HashMap<Object, Vec<(i32, Object)>>,
}

impl Snapshot {
    /// Empty for the toolkits whose cache holds little or nothing.
    pub async fn take(app: &App) -> Self {
        let mut snapshot = Self::default();
        if app.toolkit != Toolkit::Gtk3 {
            return snapshot;
        }
        let cache = app.root.sibling(ObjectPath::from_static_str_unchecked("/org/a11y/atspi/cache"));
        let rows: Vec<Row> = app.call(&cache, "org.a11y.atspi.Cache", "GetItems", ()).await.unwrap_or_default();
        for (object, _, parent, index, child_count, _, name, role, description, states) in rows {
            let item =
                Item { role: role_from(role), name, description, states: States::from_words(&states), child_count };
            snapshot.children.entry(parent.into()).or_default().push((index, object.clone().into()));
            snapshot.items.insert(object.into(), item);
        }
        snapshot.children.values_mut().for_each(|children| children.sort_by_key(|(index, _)| *index));
        snapshot
    }

    pub fn item(&self, object: &Object) -> Option<&Item> {
        self.items.get(object)
    }

    /// `None` unless every child is known, each at its own index.
    pub fn children(&self, object: &Object) -> Option<Vec<Object>> {
        let known = self.children.get(object).map_or(&[][..], Vec::as_slice);
        let complete =
            self.item(object)?.child_count == known.len() as i32 && (0..).zip(known).all(|(i, child)| i == child.0);
        complete.then(|| known.iter().map(|(_, child)| child.clone()).collect())
    }
}

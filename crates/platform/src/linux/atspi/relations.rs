//! The ties between nodes that the tree does not show, such as that of a label to its field.

use super::app::{ACCESSIBLE, App, Object, Reference};
use super::details::is_type_name;
use super::roots::Roots;
use super::translate::MAX_NAME_CHARS;
use crate::{Relation, View};
use atspi_common::{RelationType, Role};
use deskglove_model::Result;
use futures_util::future::join_all;

/// A field's label is looked for among at most this many of its siblings.
const MAX_SIBLINGS: usize = 100;

pub async fn targets(app: &App, object: &Object, wanted: RelationType) -> Vec<Object> {
    let relations: Vec<(u32, Vec<Reference>)> =
        app.call(object, ACCESSIBLE, "GetRelationSet", ()).await.unwrap_or_default();
    let targets = relations.into_iter().filter(|(kind, _)| *kind == wanted as u32).flat_map(|(_, targets)| targets);
    targets.filter_map(Object::unless_null).collect()
}

/// Returns the name of the label that `field` is tied to, or nothing.
pub async fn label_of(app: &App, field: &Object) -> String {
    let mut label = targets(app, field, RelationType::LabelledBy).await.into_iter().next();
    if label.is_none() && app.quirks.only_labels_know_their_field {
        label = label_among_siblings(app, field).await;
    }
    match label {
        Some(label) => Some(app.name(&label).await).filter(|name| !is_type_name(app.quirks, name)).unwrap_or_default(),
        None => String::new(),
    }
}

/// Returns the text of the label that `item` is tied to. GTK 4.18 names neither a menu's item nor that label.
pub async fn label_text_of(app: &App, item: &Object) -> String {
    let Some(label) = targets(app, item, RelationType::LabelledBy).await.into_iter().next() else {
        return String::new();
    };
    app.text(&label, MAX_NAME_CHARS).await.map(|(text, _)| text).unwrap_or_default()
}

async fn label_among_siblings(app: &App, field: &Object) -> Option<Object> {
    let mut siblings = app.children(&app.parent(field).await?).await;
    siblings.truncate(MAX_SIBLINGS);
    let named = join_all(siblings.iter().map(|sibling| targets(app, sibling, RelationType::LabelFor))).await;
    siblings.into_iter().zip(named).find(|(_, named)| named.contains(field)).map(|(label, _)| label)
}

pub async fn follow(roots: &Roots, view: &View, object: Object, relation: Relation) -> Result<Vec<Object>> {
    let app = &*roots.app;
    Ok(match relation {
        Relation::Previous => targets(app, &object, RelationType::FlowsFrom).await,
        Relation::Labelled => match (targets(app, &object, RelationType::LabelFor).await, app.parent(&object).await) {
            // In a page, the text is a child of the label.
            (named, Some(parent)) if named.is_empty() && app.role(&parent).await == Role::Label => {
                targets(app, &parent, RelationType::LabelFor).await
            }
            (named, _) => named,
        },
        Relation::Controlled if app.quirks.signals_count_as_control => Vec::new(),
        Relation::Controlled => targets(app, &object, RelationType::ControllerFor).await,
        Relation::ComboBox => Vec::from_iter(combo_box_above(roots, view, object).await?),
    })
}

async fn combo_box_above(roots: &Roots, view: &View, item: Object) -> Result<Option<Object>> {
    let app = &*roots.app;
    for (node, _) in roots.path_to(item, view).await?.iter().rev().skip(1) {
        match node.role {
            Role::ComboBox => return Ok(Some(node.object.clone())),
            Role::ListBox | Role::Tree | Role::Table => {
                for controller in targets(app, &node.object, RelationType::ControlledBy).await {
                    if app.role(&controller).await == Role::ComboBox {
                        return Ok(Some(controller));
                    }
                }
            }
            _ => {}
        }
    }
    Ok(None)
}

//! Reads a window, a subtree or one control, from the walk to the finished controls.

use super::app::{ACCESSIBLE, App, Object, Reference};
use super::reader::{Reader, Reading, WHOLE_SUBTREE};
use super::reply_cache::ReplyCache;
use super::roots::Roots;
use super::translate::Translator;
use super::{prefetch, table, text_runs};
use crate::control_is_gone;
use crate::{Budget, TreeOptions, View};
use deskglove_model::control::{Markup, Tree};
use deskglove_model::{Control, Result};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

/// How long a browser gets to build its tree after it was first asked for one.
const WAKE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_PARTS_OF_A_CONTROL: usize = 2000;
pub const MAX_FOCUS_SEARCH: usize = 5000;

pub fn translated(app: &App, Reading { tops, incomplete, .. }: Reading, options: TreeOptions) -> Result<Tree> {
    let translator = Translator { quirks: app.quirks, offscreen: options.offscreen, value_chars: options.value_chars };
    let mut controls = Vec::new();
    for node in tops {
        // A menu may also hang under the control that opened it, which leaves its own window empty.
        if controls.is_empty() || node.has_content() {
            translator.flatten(&node, u32::from(!controls.is_empty()), &mut controls);
        }
    }
    app.ensure_connected().map(|()| Tree { controls, incomplete })
}

pub async fn read_window(Roots { app, tops, .. }: &Roots, reader: Reader<'_>) -> Reading {
    let walk = reader.read_all(tops.clone(), WHOLE_SUBTREE);
    tracing::debug!(prefetches = !app.quirks.bulk_read_is_sparse, "walking a window's tree");
    if app.quirks.bulk_read_is_sparse {
        return walk.await;
    }
    let cache = Arc::<ReplyCache>::default();
    prefetch::fill(&cache, app).await;
    cache.serving(walk).await
}

/// Reads the window, or else `root` and `levels` levels below it.
pub async fn read_tree(
    roots: &Roots,
    view: &View,
    root: Option<Object>,
    options: TreeOptions,
    levels: u32,
    budget: &Budget,
) -> Result<Tree> {
    let (app, reader) = (&*roots.app, Reader::new(&roots.app, view, options, budget));
    let reading = match root {
        Some(root) => reader.read_all(roots.path_to(root, view).await?.pop().into_iter().collect(), levels).await,
        None => read_window(roots, reader).await,
    };
    translated(app, reading, options)
}

/// Reads the control with this id, and `levels` levels below it.
pub async fn read_by_id(
    roots: &Roots,
    view: &View,
    id: &str,
    options: TreeOptions,
    levels: u32,
    budget: &Budget,
) -> Result<Tree> {
    let object = Some(table::object_of(&roots.app, id).await?);
    if text_runs::holder_of(id).is_none() {
        return read_tree(roots, view, object, options, levels, budget).await;
    }
    let holder = read_tree(roots, view, object, TreeOptions { offscreen: true, ..options }, 1, budget).await?;
    let run = holder.controls.into_iter().find(|run| run.id == id).ok_or_else(control_is_gone)?;
    Ok(Tree { controls: vec![Control { depth: 0, ..run }], incomplete: None })
}

pub async fn read_control(
    roots: &Roots,
    view: &View,
    id: &str,
    value_chars: usize,
    budget: &Budget,
) -> Result<Control> {
    let options =
        TreeOptions { offscreen: false, max_visited: MAX_PARTS_OF_A_CONTROL, value_chars, ..Default::default() };
    read_by_id(roots, view, id, options, 0, budget).await?.controls.into_iter().next().ok_or_else(control_is_gone)
}

/// Asks a screen reader's questions until the app has built a page's tree, if it builds that only on demand.
pub async fn wake(roots: &Roots, view: &View, budget: &Budget) -> Result<()> {
    let app = &*roots.app;
    if !app.quirks.builds_tree_on_demand || app.woken.load(Ordering::Relaxed) {
        return Ok(());
    }
    tracing::debug!("waking an app that builds its tree on demand");
    let patience = budget.within(WAKE_TIMEOUT);
    let options = TreeOptions { offscreen: false, max_visited: MAX_FOCUS_SEARCH, value_chars: 0, ..Default::default() };
    while !patience.expired() {
        for object in [&app.root, &roots.tops[0].0.object] {
            tokio::join!(
                app.attributes(object),
                app.call::<Vec<(u32, Vec<Reference>)>>(object, ACCESSIBLE, "GetRelationSet", ())
            );
        }
        let controls = read_tree(roots, view, None, options, WHOLE_SUBTREE, &patience).await?.controls;
        if controls
            .windows(2)
            .any(|pair| pair[0].internal.markup == Some(Markup::Page) && pair[1].depth > pair[0].depth)
        {
            break;
        }
        tokio::time::sleep(Budget::SLICE * 4).await;
    }
    app.woken.store(true, Ordering::Relaxed);
    Ok(())
}

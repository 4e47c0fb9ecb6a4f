//! Actions through the accessibility interfaces.

use super::app::{ACTION, App, COMPONENT, EDITABLE_TEXT, Object, SELECTION, Toolkit, gone};
use super::reader::Reader;
use super::roots::Roots;
use super::snapshot::Snapshot;
use crate::{Budget, TreeOptions, View};
use atspi_common::{Role, State};
use deskglove_model::{Error, Rect, Result};
use futures_util::future::join_all;

const SCROLL_ANYWHERE: u32 = 6;
const MAX_ACTIONS: i32 = 8;

pub enum Step {
    Activate,
    ExpandOrCollapse,
    ScrollIntoView,
    SetText(String),
    SetNumber(f64),
    Pick(Object),
}

pub async fn perform(roots: &Roots, view: &View, object: Object, step: Step, budget: &Budget) -> Result<()> {
    let app = &*roots.app;
    let act = async |object: &Object, index: i32| app.call::<bool>(object, ACTION, "DoAction", (index,)).await;
    let accepted = match step {
        Step::Activate => act(&object, 0).await,
        Step::ExpandOrCollapse => {
            let names =
                join_all((0..MAX_ACTIONS).map(|index| app.call::<String>(&object, ACTION, "GetName", (index,)))).await;
            let index = names.iter().position(|name| name.as_ref().is_some_and(|name| name.contains("expand")));
            act(&object, index.unwrap_or(0) as i32).await
        }
        Step::ScrollIntoView if matches!(app.toolkit, Toolkit::Gtk3 | Toolkit::Gtk4) => {
            return move_scroll_bars(roots, view, object, budget).await;
        }
        Step::ScrollIntoView => app.call(&object, COMPONENT, "ScrollTo", (SCROLL_ANYWHERE,)).await,
        Step::SetText(text) => app.call(&object, EDITABLE_TEXT, "SetTextContents", (text,)).await,
        Step::SetNumber(number) => app.set_number(&object, number).await.map(|()| true),
        Step::Pick(item) if app.toolkit == Toolkit::Chromium => act(&item, 0).await,
        Step::Pick(item) => {
            app.call(&object, SELECTION, "SelectChild", (app.index_in_parent(&item).await.ok_or_else(gone)?,)).await
        }
    };
    // An app that quits in its handler sends no reply.
    if accepted == Some(true) || app.ensure_connected().is_err() {
        Ok(())
    } else {
        Err(Error::failed("the app refused the action"))
    }
}

/// GTK does not implement `ScrollTo`, but its scroll bars count in pixels. Moves the innermost pane that needs it.
async fn move_scroll_bars(roots: &Roots, view: &View, object: Object, budget: &Budget) -> Result<()> {
    let app: &App = &roots.app;
    let path = roots.path_to(object, view).await?;
    let [.., (parent, _), (target, _)] = &path[..] else { return Ok(()) };
    let options = TreeOptions { offscreen: false, max_visited: 100, value_chars: 0, markup: false };
    for (pane, above) in path.iter().rev().skip(1).filter(|(node, _)| node.role == Role::ScrollPane) {
        let node = Reader::new(app, view, options, Snapshot::default(), budget).read(pane.clone(), above, 1).await;
        let mut moved = false;
        for axis in [State::Vertical, State::Horizontal] {
            let Some((bar, number)) = node.scroll_bar(axis) else { continue };
            let span =
                |rect: Rect| if axis == State::Vertical { (rect.top, rect.bottom) } else { (rect.left, rect.right) };
            let wanted = match (target.extents.filter(|extents| !extents.is_empty()).map(span), pane.extents.map(span))
            {
                (Some((start, end)), Some((from, to))) if start < from || end > to => {
                    number.value + (f64::from(start) + f64::from(end) - f64::from(from) - f64::from(to)) / 2.0
                }
                // A row that is scrolled away has no position. At its share of the bar it is sure to show.
                (None, _) if axis == State::Vertical => {
                    let (index, count) =
                        tokio::join!(app.index_in_parent(&target.object), app.child_count(&parent.object));
                    let share = f64::from(index.unwrap_or(0)) / f64::from((count - 1).max(1));
                    number.least + share * (number.greatest - number.least)
                }
                _ => continue,
            };
            let wanted = wanted.clamp(number.least, number.greatest);
            moved |= (wanted - number.value).abs() >= 1.0 && app.set_number(&bar.basics.object, wanted).await.is_some();
        }
        if moved {
            break;
        }
    }
    Ok(())
}

//! Finding controls by their properties.

mod narrowing;
mod patience;

pub use narrowing::{Narrowing, cut_short};

use crate::Agent;
use crate::look::tree_options;
use deskglove_model::ocr::Likeness;
use deskglove_model::protocol::observe::{ControlRef, Find, Found, KnownControl, Scope};
use deskglove_model::selector::Selector;
use deskglove_model::window::WindowRef;
use deskglove_model::{Advice, Code, Control, ControlType, Error, Result, Window, WindowList};
use deskglove_platform::{Budget, TreeOptions};
use std::time::Duration;

const MAX_LISTED_MATCHES: usize = 10;

#[derive(Default)]
pub struct Search {
    /// The matching controls, each with the window that holds it.
    pub matches: Vec<(Window, Control)>,
    /// The texts in pixels that may be matches, but were read without confidence or as something that looks alike.
    pub doubtful: Vec<(Window, Control)>,
    pub near_misses: Vec<String>,
    pub visited: usize,
    /// No match was found, and pixels were searched too.
    pub has_read_pixels: bool,
    /// The reason why the search may have missed a match.
    pub incomplete: Option<String>,
    /// The reason why the app may not have all its controls yet. A match that was found is good all the same.
    pub unfinished: Option<String>,
}

/// Returns the windows to search, in two rounds. A window's dialogs come second, so that a button in one is never taken
/// for its namesake in the window that was named.
fn rounds(list: &WindowList, wanted: WindowRef) -> Result<[Vec<&Window>; 2]> {
    let named: Vec<_> = list.matching(wanted).map(|window| list.host_of(window)).collect();
    let first = named.first().ok_or_else(|| list.missing(wanted))?;
    let is_dialog =
        |window: &&Window| !window.is_transient() && !named.contains(window) && list.belongs_to(window, first);
    let dialogs = list.iter().filter(is_dialog).collect();
    Ok([named, dialogs])
}

const UNTYPED: &str = "pixels show no types, so all that is read from them is Text; leave control_type out";
const UNSEEN: &str = "the text was not seen in the window's pixels, which does not prove that it is absent";

/// Says why `control` may hold more than its tree shows.
fn unfinished(control: &Control) -> Option<String> {
    if control.is_seen() {
        return None;
    }
    let cause = control.omitted.as_deref().or(control.internal.loading.then_some("it is still loading"))?;
    Some(format!("{} was read in part: {cause}", control.describe()))
}

fn may_name_a_row(selector: &Selector) -> bool {
    use ControlType::*;
    selector.control_type.is_none_or(|wanted| matches!(wanted, ListItem | TreeItem | DataItem | Text))
}

impl Agent {
    pub(crate) fn search(
        &self,
        scope: &Scope,
        selector: &Selector,
        options: TreeOptions,
        budget: &Budget,
    ) -> Result<Search> {
        let list = self.desktop.windows.list()?;
        let (rounds, root) = match scope {
            Scope::Window(wanted) => (rounds(&list, *wanted)?, None),
            Scope::Subtree(known) => ([vec![self.window_holding(&list, known)?], Vec::new()], Some(known.address())),
        };
        let (mut search, mut seen, mut unreadable) = (Search::default(), Vec::<Control>::new(), None);
        let options = match selector.counts() && !options.offscreen {
            true => TreeOptions { offscreen: true, spares_long_lists: !may_name_a_row(selector), ..options },
            false => options,
        };
        let is_narrowed = selector.within.is_some() || selector.row.is_some();
        let mut hints = Vec::new();
        for windows in rounds {
            for window in windows {
                self.check_responding(window, budget)?;
                let view = self.view(&list, window)?;
                let read = match root {
                    None if options.offscreen && !is_narrowed => self.tree_for(&view, selector, options, budget),
                    root => self.tree(&view, root, options, budget).map(|tree| (tree, 0)),
                };
                match read {
                    Ok((tree, ruled_out)) => {
                        let mut narrowing = Narrowing::new(self, &view, budget);
                        let (area, matches) = narrowing.matches(&tree.controls, selector)?;
                        let doubtful =
                            area.iter().filter(|own| own.is_seen() && selector.fit(own) == Some(Likeness::Doubtful));
                        search.doubtful.extend(
                            doubtful.filter(|_| selector.nth.is_none()).map(|own| (window.clone(), own.clone())),
                        );
                        // What a long list lacks has no bearing on a count outside it, nor on a row that was looked up.
                        let is_sure = selector.row.is_some() || (selector.counts() && !matches.is_empty());
                        let lack = if is_sure { cut_short(&tree) } else { tree.incomplete };
                        search.incomplete = search.incomplete.or(narrowing.incomplete).or(lack);
                        let around = if area.is_empty() { &tree.controls } else { &area };
                        let is_relevant = |own: &&Control| selector.row.is_none() || own.internal.loading;
                        search.unfinished =
                            search.unfinished.or(around.iter().filter(is_relevant).find_map(unfinished));
                        search.matches.extend(matches.into_iter().map(|found| (window.clone(), found)));
                        search.visited += ruled_out + tree.controls.len();
                        hints.extend(narrowing.hints);
                        seen.extend(area);
                    }
                    Err(error) if error.code == Code::Unsupported => unreadable = Some(error),
                    Err(error) => return Err(error),
                }
            }
            if search.matches.iter().any(|(_, control)| !control.internal.hidden) {
                break;
            }
        }
        match unreadable {
            Some(error) if search.visited == 0 => return Err(error),
            Some(error) => search.incomplete = Some(error.reason),
            None => {}
        }
        // Some toolkits also list a dialog's controls under its owner. Dialogs lie on top and so were searched first,
        // which makes the first match the right one.
        let mut ids = std::collections::HashSet::new();
        search.matches.retain(|(_, control)| ids.insert(control.id.clone()));
        if search.matches.is_empty() {
            search.has_read_pixels = self.sources.ocr == Some(true) || seen.iter().any(Control::is_seen);
            let unseen = search.has_read_pixels.then(|| {
                match seen.iter().find(|own| own.is_seen()).and_then(|own| own.omitted.as_ref()) {
                    _ if selector.control_type.is_some_and(|wanted| wanted != ControlType::Text) => UNTYPED.into(),
                    Some(omitted) => format!("{UNSEEN}; left out is {omitted}"),
                    None => UNSEEN.into(),
                }
            });
            search.incomplete = search.incomplete.or(search.unfinished.clone()).or(unseen);
            let similar = selector.near_misses(seen.iter()).into_iter().map(Control::describe);
            search.near_misses = if hints.is_empty() { similar.collect() } else { hints };
        }
        Ok(search)
    }

    pub(crate) fn find(&self, request: &Find, budget: &Budget) -> Result<Found> {
        let time_limit = request.timeout_ms.map(Duration::from_millis);
        let options = TreeOptions { max_visited: request.max_visited, time_limit, ..tree_options(true) };
        let mut search = self.with_ocr(request.ocr).search(&request.scope, &request.selector, options, budget)?;
        // Beside a match, a text that may be its twin makes it one of several.
        if !search.matches.is_empty() {
            search
                .matches
                .extend(search.doubtful.into_iter().map(|(window, own)| (window, Control { doubtful: true, ..own })));
        }
        Ok(Found {
            total_matches: search.matches.len(),
            matches: search
                .matches
                .into_iter()
                .take(request.max_matches)
                .map(|(window, control)| (window.handle, control))
                .collect(),
            near_misses: search.near_misses,
            visited: search.visited,
            has_read_pixels: search.has_read_pixels,
            incomplete: search.incomplete.or(search.unfinished),
        })
    }

    /// Finds the one control that `wanted` names. Among several, those that `suits` accepts win, and then the enabled
    /// ones.
    pub(crate) fn identify(
        &self,
        wanted: &ControlRef,
        suits: impl Fn(&Control) -> bool,
        budget: &Budget,
    ) -> Result<KnownControl> {
        let (scope, selector) = match wanted {
            ControlRef::Known(known) => return Ok(known.clone()),
            ControlRef::Query { window, selector } => (Scope::Window(*window), selector),
        };
        let mut search = self.search(&scope, selector, tree_options(false), budget)?;
        let has_spared_lists = !may_name_a_row(selector) && (search.incomplete.is_some() || search.matches.is_empty());
        let looks_further = if selector.counts() { has_spared_lists } else { search.matches.is_empty() };
        if looks_further {
            search = self.search(&scope, selector, tree_options(true), budget)?;
        }
        let Search { mut matches, doubtful, near_misses, incomplete, has_read_pixels, .. } = search;
        matches.extend(doubtful);
        prefer(&mut matches, |(_, control)| !control.internal.hidden);
        prefer(&mut matches, |(_, control)| suits(control));
        // An open menu takes all input, so its item is meant and not a button of the same name.
        prefer(&mut matches, |(_, control)| {
            control.internal.in_popup && (control.control_type == ControlType::MenuItem || control.is_seen())
        });
        prefer(&mut matches, |(window, _)| window.enabled);
        prefer(&mut matches, |(_, control)| control.enabled);
        let unusable =
            |(window, control): &(Window, Control)| control.internal.hidden || !control.enabled || !window.enabled;
        match (&matches[..], incomplete) {
            ([(_, only)], _) if only.is_seen() && !selector.accepts(only) => {
                let reason = format!("only {} may have {selector}, and that reading is doubtful", only.describe());
                Err(Error::new(Code::SearchIncomplete, reason)
                    .with_near_misses(vec![only.describe()])
                    .next(Advice::SeeWhatWasRead))
            }
            // If no match is usable, the first one is returned, so that the checks can say what is wrong with it.
            ([first, rest @ ..], incomplete) if unusable(first) || (rest.is_empty() && incomplete.is_none()) => {
                Ok(KnownControl::new(first.0.handle, &first.1))
            }
            ([_, _, ..], _) => {
                matches.sort_by_key(|(_, own)| {
                    own.rect.filter(|_| !own.internal.in_page).map(|rect| (rect.top, rect.left))
                });
                Err(ambiguous(selector, &matches))
            }
            (_, Some(why)) => {
                let error =
                    Error::new(Code::SearchIncomplete, format!("cannot tell which control has {selector}: {why}"));
                Err(Error { next: has_read_pixels.then_some(Advice::SeeWhatWasRead), ..error }
                    .with_near_misses(near_misses))
            }
            (_, None) => {
                Err(Error::new(Code::NoControl, format!("no control has {selector}")).with_near_misses(near_misses))
            }
        }
    }
}

/// Keeps only the items that `good` accepts, unless that would leave none.
pub fn prefer<T>(items: &mut Vec<T>, good: impl Fn(&T) -> bool) {
    if items.iter().any(&good) {
        items.retain(good);
    }
}

pub fn ambiguous(selector: &impl std::fmt::Display, matches: &[(Window, Control)]) -> Error {
    let describe = |(window, control): &(Window, Control)| {
        let place = control.rect.map(|rect| format!(" at ({},{})", rect.left, rect.top)).unwrap_or_default();
        format!("{}{place} in window {}", control.describe(), window.handle)
    };
    let candidate = |(window, control): &(Window, Control)| (window.handle, Control { value: None, ..control.clone() });
    Error::new(Code::AmbiguousTarget, format!("{} controls have {selector}", matches.len()))
        .with_matches(matches.iter().take(MAX_LISTED_MATCHES).map(describe).collect::<Vec<_>>())
        .with_candidates(matches.iter().take(MAX_LISTED_MATCHES).map(candidate).collect::<Vec<_>>())
        .next(Advice::ChooseMatch)
}

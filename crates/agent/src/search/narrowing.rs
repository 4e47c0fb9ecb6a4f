//! The parts of a selector that say where a control lies: `within`, `row`, `column` and `nth`.

use crate::Agent;
use crate::look::tree_options;
use deskglove_model::control::{Tree, descendants};
use deskglove_model::grid::{Cells, Line, has_rows, is_table};
use deskglove_model::reading_order::in_reading_order;
use deskglove_model::selector::Selector;
use deskglove_model::text::{prefix, quoted};
use deskglove_model::{Control, ControlType, Result};
use deskglove_platform::{Budget, Crossing, View};
use std::collections::HashSet;

const MAX_HINTS: usize = 20;

/// One window's tree, as a selector narrows it.
pub struct Narrowing<'a> {
    agent: &'a Agent,
    view: &'a View,
    budget: &'a Budget,
    /// The reason why a match may have been missed or miscounted.
    pub incomplete: Option<String>,
    /// What there is in place of an ancestor, a row or a column that was not found.
    pub hints: Vec<String>,
}

/// Returns why a tree may lack controls outside of its long lists, each of which says itself what it lacks.
pub fn cut_short(Tree { controls, incomplete }: &Tree) -> Option<String> {
    let is_about_a_list =
        |why: &String| controls.iter().filter_map(|own| own.omitted.as_ref()).any(|own| why.contains(own));
    incomplete.clone().filter(|why| !is_about_a_list(why))
}

/// The matches that `nth` counts. They are the same for every tool, and whatever state the controls are in.
fn counted(mut matches: Vec<&Control>) -> Vec<&Control> {
    matches.retain(|control| !control.internal.hidden);
    // A label has the name of its field, and a cell that of the button in it.
    super::prefer(&mut matches, |control| control.control_type != ControlType::Text);
    super::prefer(&mut matches, |control| control.control_type != ControlType::DataItem);
    matches
}

/// Moves each tree of a forest up to depth 0.
fn lifted(forest: &[Control]) -> impl Iterator<Item = Control> {
    let top = forest.first().map_or(0, |first| first.depth);
    forest.iter().map(move |control| Control { depth: control.depth.saturating_sub(top), ..control.clone() })
}

/// Returns the descendants of `tops`, and with `keeps_tops` those too.
fn below(controls: &[Control], tops: &[Control], keeps_tops: bool) -> Vec<Control> {
    let ids: HashSet<_> = tops.iter().map(|top| &top.id).collect();
    let (mut kept, mut position) = (Vec::new(), 0);
    while let Some(control) = controls.get(position) {
        let length = if ids.contains(&control.id) { descendants(controls, position).len() } else { 0 };
        if ids.contains(&control.id) {
            kept.extend(lifted(&controls[position + usize::from(!keeps_tops)..position + 1 + length]));
        }
        position += 1 + length;
    }
    kept
}

impl<'a> Narrowing<'a> {
    pub fn new(agent: &'a Agent, view: &'a View, budget: &'a Budget) -> Self {
        Self { agent, view, budget, incomplete: None, hints: Vec::new() }
    }

    /// Returns the part of `controls` that lies within what `outer` names.
    pub fn inside(&mut self, controls: &[Control], outer: &Selector, keeps_tops: bool) -> Result<Vec<Control>> {
        let (area, tops) = self.matches(controls, outer)?;
        let inner = below(&area, &tops, keeps_tops);
        if inner.is_empty() && self.hints.is_empty() {
            self.hints = match tops.first() {
                Some(top) => vec![format!("within: {} holds no control", top.describe())],
                None => Vec::from_iter(
                    outer.near_misses(area.iter()).iter().map(|own| format!("within: {}", own.describe())),
                ),
            };
        }
        Ok(inner)
    }

    /// Returns what the tables in `controls` have at `at`.
    fn crossing(&mut self, controls: &[Control], at: Crossing) -> Result<Vec<Vec<Control>>> {
        let mut tables = Vec::from_iter(controls.iter().filter(|own| has_rows(own) && !own.internal.hidden));
        // A table's row is meant sooner than an item of a list beside it.
        super::prefer(&mut tables, |own| is_table(own));
        let (mut all, mut columns) = (Vec::new(), Vec::new());
        for table in &tables {
            let Cells { found, headers, incomplete } =
                self.agent.sources.rows(self.view, table, at.clone(), tree_options(true), self.budget)?;
            let has_column =
                at.column.as_ref().is_none_or(|column| headers.is_empty() || !column.among(&headers).is_empty());
            if !has_column {
                columns.extend(headers.iter().map(|header| format!("column {}", quoted(prefix(header, 80)))));
            }
            self.incomplete = self.incomplete.take().or(incomplete.filter(|_| has_column));
            all.extend(found.iter().map(|cells| lifted(cells).collect::<Vec<_>>()));
        }
        all.iter_mut().flatten().for_each(|control| self.agent.concealed.apply(control));
        if all.is_empty() && self.hints.is_empty() {
            columns.truncate(MAX_HINTS);
            self.hints = match &at.row {
                _ if tables.is_empty() => vec!["no table or list is there".into()],
                Line::Text(text) if columns.is_empty() && text.parse::<u64>().is_ok() => {
                    vec!["a row in quotes is a cell's text; a position is written 3 or \"[3]\"".into()]
                }
                _ => columns,
            };
        }
        Ok(all)
    }

    /// Returns the part of `controls` in which `selector` looks, and its matches there.
    pub fn matches(&mut self, controls: &[Control], selector: &Selector) -> Result<(Vec<Control>, Vec<Control>)> {
        let mut area = match &selector.within {
            Some(outer) => self.inside(controls, outer, selector.row.is_some())?,
            None => controls.to_vec(),
        };
        let mut cells = Vec::new();
        if let Some(row) = selector.row.clone() {
            let found = self.crossing(&area, Crossing { row, column: selector.column.clone() })?;
            cells.extend(found.iter().filter_map(|tree| tree.first().cloned()));
            area = found.concat();
        }
        if selector.nth.is_some() {
            area = in_reading_order(area);
        }
        let mut matches = if selector.describes_a_control() { selector.select(&area) } else { cells.iter().collect() };
        // A cell is named after what it holds, and that is what a name in a cell means.
        if selector.row.is_some() && selector.control_type.is_none() && selector.describes_a_control() {
            let inner = Vec::from_iter(
                area.iter()
                    .filter(|own| !own.is_row() && own.control_type != ControlType::Text && selector.accepts(own)),
            );
            matches = if inner.is_empty() { matches } else { inner };
        }
        if let Some(nth) = selector.nth {
            matches = counted(matches);
            self.check_count(&area, &matches, selector);
            if nth >= matches.len() && !matches.is_empty() {
                self.hints = vec![format!("there are {} matches, and nth counts from 0", matches.len())];
            }
            matches = Vec::from_iter(matches.get(nth).copied());
        }
        let matches = matches.into_iter().cloned().collect();
        Ok((area, matches))
    }

    /// Matches cannot be counted in a list that has made only some of its rows, nor beside a text that may be misread.
    fn check_count(&mut self, area: &[Control], matches: &[&Control], selector: &Selector) {
        let ids: HashSet<_> = matches.iter().map(|own| &own.id).collect();
        let lacking = |(position, list): (usize, &Control)| {
            let omitted =
                list.omitted.as_ref().filter(|_| !list.is_seen() && list.control_type != ControlType::Window)?;
            let holds_a_match = descendants(area, position).iter().any(|own| ids.contains(&own.id));
            holds_a_match.then(|| format!("{} was read in part: {omitted}", list.describe()))
        };
        let doubtful = area.iter().find(|own| own.is_seen() && selector.fit(own).is_some() && !selector.accepts(own));
        let doubtful = doubtful.map(|own| format!("{} may be one more match", own.describe()));
        self.incomplete = self.incomplete.take().or(area.iter().enumerate().find_map(lacking)).or(doubtful);
    }
}

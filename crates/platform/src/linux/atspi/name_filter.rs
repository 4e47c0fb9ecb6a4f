//! Speeds up a search by name in a web page or a long list. The browser lists the page's nodes in one call. Asking each for its name
//! then tells which branches are worth reading, at one call for each node in place of six.

use super::app::{App, Object};
use super::collection::below;
use super::details::{BUTTONS, FIELDS};
use super::roots::MAX_DEPTH;
use super::translate::MAX_NAME_CHARS;
use atspi_common::Role;
use deskglove_model::selector::Selector;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesOrdered;
use std::collections::{HashMap, HashSet};

/// When no name fits, this many of the most similar nodes are read, so that near misses can be reported.
const LIKE_NAMES: usize = 20;

pub struct NameFilter {
    /// The nodes that only lead to candidates, each with the children that do.
    leads: HashMap<Object, HashSet<Object>>,
    /// All nodes of the page.
    pub listed: Vec<Object>,
}

/// Returns the rows that `selector` may accept, or else those with the most similar names.
pub async fn likely_rows(app: &App, rows: &[Object], selector: &Selector) -> Vec<Object> {
    // A row with parts may have the sought name in one of those.
    let read = async |row: &Object| tokio::join!(app.name(row), app.child_count(row));
    let mut known: Vec<_> = rows.iter().zip(join_all(rows.iter().map(read)).await).enumerate().collect();
    let is_candidate = |(name, parts): &(String, i32)| *parts != 0 || name.is_empty() || selector.accepts_name(name);
    known
        .sort_by_cached_key(|(_, (_, row))| (!is_candidate(row), (selector.likeness_of_name(&row.0) * -1000.0) as i32));
    known.truncate(known.iter().filter(|(_, (_, row))| is_candidate(row)).count().max(LIKE_NAMES));
    known.sort_by_key(|(position, _)| *position);
    known.into_iter().map(|(_, (row, _))| row.clone()).collect()
}

impl NameFilter {
    /// A filter that narrows nothing, and only counts `listed` as seen.
    pub fn without_leads(listed: Vec<Object>) -> Self {
        Self { leads: HashMap::new(), listed }
    }

    /// Returns `None` if the whole page has to be read.
    pub async fn of(app: &App, page: &Object, selector: &Selector, most: usize) -> Option<Self> {
        let nodes = below(app, page, &[], most).await.filter(|nodes| (1..most).contains(&nodes.len()))?;
        let labelled: HashSet<_> =
            below(app, page, &[&FIELDS[..], &BUTTONS].concat(), most).await?.into_iter().collect();
        let combo_boxes = below(app, page, &[Role::ComboBox], most).await?;
        let names: Vec<_> = nodes.iter().map(|node| app.name(node)).collect::<FuturesOrdered<_>>().collect().await;
        let mut named: Vec<_> = nodes.iter().zip(&names).collect();

        // These nodes end up with a label's name or a shortened one, so their own name rules nothing out.
        let renamed = named
            .iter()
            .filter(|(node, name)| (name.is_empty() && labelled.contains(node)) || name.len() > MAX_NAME_CHARS);
        let mut candidates: HashSet<_> = renamed.map(|(node, _)| (*node).clone()).chain(combo_boxes).collect();
        if names.iter().any(|name| selector.accepts_name(name)) {
            named.retain(|(_, name)| selector.accepts_name(name));
        } else {
            named.sort_by_cached_key(|(_, name)| (selector.likeness_of_name(name) * -1000.0) as i32);
            named.truncate(LIKE_NAMES);
        }
        candidates.extend(named.into_iter().map(|(node, _)| node.clone()));
        Some(Self { leads: leads_to(app, page, &candidates).await?, listed: nodes })
    }

    /// Drops the children of `parent` that lead to no candidate.
    pub fn narrow(&self, parent: &Object, children: &mut Vec<Object>) {
        if let Some(leading) = self.leads.get(parent) {
            children.retain(|child| leading.contains(child));
        }
    }
}

/// Finds the paths from `page` to the candidates. What lies below a candidate is part of it, and so is not narrowed.
async fn leads_to(app: &App, page: &Object, candidates: &HashSet<Object>) -> Option<HashMap<Object, HashSet<Object>>> {
    let mut families = HashMap::from([(page.clone(), HashSet::new())]);
    let (mut level, mut steps): (Vec<_>, _) = (candidates.iter().cloned().collect(), 0..MAX_DEPTH);
    while !level.is_empty() {
        steps.next()?;
        let parents = join_all(level.iter().map(|node| app.parent(node))).await;
        for (node, parent) in std::mem::take(&mut level).into_iter().zip(parents) {
            let parent = parent?;
            level.extend((!families.contains_key(&parent)).then(|| parent.clone()));
            families.entry(parent).or_default().insert(node);
        }
    }
    let (mut leads, mut reached) = (HashMap::new(), vec![page.clone()]);
    while let Some(node) = reached.pop() {
        if let Some(children) = families.remove(&node).filter(|_| !candidates.contains(&node)) {
            reached.extend(children.iter().cloned());
            leads.insert(node, children);
        }
    }
    Some(leads)
}

//! Naming controls by their properties.

use crate::grid::Line;
use crate::ocr::Likeness;
use crate::text::{as_it_looks, likeness, looks_the_same, quoted};
use crate::{Control, ControlType};
use serde::{Deserialize, Serialize};
use std::fmt;

const NEAR_MISSES: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Selector {
    pub automation_id: Option<String>,
    pub name: Option<String>,
    /// This part is matched without regard to case.
    pub name_contains: Option<String>,
    pub control_type: Option<ControlType>,
    // The rest say where a match lies, which one control cannot tell by itself. So only a search applies them.
    /// One of the control's ancestors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<Box<Selector>>,
    /// Which of the matches is meant, from 0 and in reading order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nth: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub row: Option<Line>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<Line>,
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it says anything of the control itself, and not only where that lies.
    pub fn describes_a_control(&self) -> bool {
        let texts = [&self.automation_id, &self.name, &self.name_contains];
        self.control_type.is_some() || texts.into_iter().any(Option::is_some)
    }

    /// Whether it or an ancestor's selector counts controls, for which those off screen must be read too.
    pub fn counts(&self) -> bool {
        self.nth.is_some() || self.within.as_ref().is_some_and(|outer| outer.counts())
    }

    pub fn accepts(&self, control: &Control) -> bool {
        self.fit(control) == Some(Likeness::Sure)
    }

    /// Only a control that was recognised in pixels can be a doubtful fit.
    pub fn fit(&self, control: &Control) -> Option<Likeness> {
        // A window's title is often the caption of its main button too, and pixels tell no button from a window.
        let is_bare_window = control.is_seen() && control.control_type == ControlType::Window;
        let is_of_its_kind = self.control_type.map_or(!is_bare_window, |wanted| wanted == control.control_type)
            && self.automation_id.as_ref().is_none_or(|wanted| *wanted == control.automation_id);
        let Some(phrase) = control.internal.phrase.as_ref().filter(|_| is_of_its_kind) else {
            return (is_of_its_kind && self.accepts_name(&control.name)).then_some(Likeness::Sure);
        };
        let as_whole = self.name.as_ref().map_or(Some(Likeness::Sure), |name| phrase.is_named(name))?;
        let best_part = |part: &String| phrase.find(part).into_iter().map(|(likeness, _)| likeness).max();
        Some(as_whole.min(self.name_contains.as_ref().map_or(Some(Likeness::Sure), best_part)?))
    }

    pub fn accepts_name(&self, name: &str) -> bool {
        let contains = |part: &str| as_it_looks(name).to_lowercase().contains(&as_it_looks(part).to_lowercase());
        self.name.as_ref().is_none_or(|wanted| looks_the_same(wanted, name))
            && self.name_contains.as_deref().is_none_or(contains)
    }

    pub fn likeness_of_name(&self, name: &str) -> f64 {
        self.name.iter().chain(&self.name_contains).map(|wanted| likeness(wanted, name)).fold(0.0, f64::max)
    }

    /// Returns the matches in a tree. A caption or button inside a match of the same name is part of that match, and
    /// not a second one.
    pub fn select<'a>(&self, controls: &'a [Control]) -> Vec<&'a Control> {
        let mut matches = Vec::new();
        let mut enclosing: Vec<&Control> = Vec::new();
        for control in controls {
            enclosing.retain(|outer| outer.depth < control.depth);
            let is_part_of = |outer: &&Control| match control.control_type {
                ControlType::Text | ControlType::Menu | ControlType::DataItem => true,
                ControlType::Button => outer.control_type == ControlType::Button,
                _ => false,
            };
            let has_its_name = |outer: &&Control| outer.name.trim() == control.name.trim() && !outer.name.is_empty();
            let is_caption = enclosing.iter().any(|outer| is_part_of(outer) && has_its_name(outer));
            if self.accepts(control) && !is_caption {
                matches.push(control);
                if !matches!(control.control_type, ControlType::Window | ControlType::Document) {
                    enclosing.push(control);
                }
            }
        }
        matches
    }

    /// Returns the controls that the caller most likely meant, best first.
    pub fn near_misses<'a>(&self, controls: impl Iterator<Item = &'a Control>) -> Vec<&'a Control> {
        let score = |control: &Control| {
            let by_id = self.automation_id.iter().map(|id| likeness(id, &control.automation_id));
            let same_type = self.control_type == Some(control.control_type);
            let by_look = self.fit(control).map(|_| 2.0);
            by_id.chain(by_look).fold(self.likeness_of_name(&control.name), f64::max)
                + if same_type { 0.3 } else { 0.0 }
        };
        let mut scored: Vec<_> =
            controls.map(|control| (score(control), control)).filter(|pair| pair.0 >= 0.5).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut described = std::collections::HashSet::new();
        let controls = scored.into_iter().map(|(_, control)| control);
        controls.filter(|control| described.insert(control.describe())).take(NEAR_MISSES).collect()
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.control_type.map(|control_type| format!("control_type {control_type:?}")),
            self.name.as_ref().map(|name| format!("control_name {}", quoted(name))),
            self.name_contains.as_ref().map(|part| format!("name_contains {}", quoted(part))),
            self.automation_id.as_ref().map(|id| format!("automation_id {}", quoted(id))),
            self.row.as_ref().map(|row| format!("row {row}")),
            self.column.as_ref().map(|column| format!("column {column}")),
            self.nth.map(|nth| format!("nth {nth}")),
            self.within.as_ref().map(|outer| format!("within ({outer})")),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ControlType::*;
    use crate::control::sample;

    fn named(name: &str) -> Selector {
        Selector { name: Some(name.into()), ..Selector::default() }
    }

    #[test]
    fn a_caption_is_not_a_second_match_but_a_sibling_is() {
        let tree = [sample(0, Button, "Save"), sample(1, Text, "Save"), sample(0, Text, "Save")];
        let depths: Vec<_> =
            named("Save").select(&tree).iter().map(|found| (found.control_type, found.depth)).collect();
        assert_eq!(depths, [(Button, 0), (Text, 0)]);
    }

    #[test]
    fn a_button_within_a_button_of_its_name_is_no_second_match() {
        let count = |outer| named("Menu").select(&[sample(0, outer, "Menu"), sample(1, Button, "Menu")]).len();
        assert_eq!((count(Button), count(ListItem)), (1, 2));
    }

    #[test]
    fn near_misses_lead_with_the_closest_name() {
        let tree = [sample(0, Button, "Quit"), sample(0, Button, "Save As…"), sample(0, Button, "Save")];
        let names: Vec<_> = named("save").near_misses(tree.iter()).iter().map(|miss| miss.name.as_str()).collect();
        assert_eq!(names, ["Save", "Save As…"]);
    }
}

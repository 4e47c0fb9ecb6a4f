//! Tells the items of a list among its controls, and finds one by its text.

use deskglove_model::text::looks_the_same;
use deskglove_model::{Advice, Control, ControlType, Error};

const MAX_LISTED_CHOICES: usize = 50;

pub fn is_item(control: &Control) -> bool {
    (control.is_row() || control.control_type == ControlType::MenuItem) && !control.name.is_empty()
}

pub fn items(controls: &[Control]) -> impl Iterator<Item = &Control> + Clone {
    controls.iter().filter(|control| is_item(control))
}

pub fn find_item<'a>(controls: &'a [Control], text: &str) -> Option<&'a Control> {
    items(controls)
        .find(|item| item.name == text)
        .or_else(|| items(controls).find(|item| looks_the_same(&item.name.to_lowercase(), &text.to_lowercase())))
}

pub fn no_such_item(controls: &[Control]) -> Error {
    Error::invalid("value", "is not an item of that combo box")
        .with_choices(items(controls).take(MAX_LISTED_CHOICES).map(|item| item.name.clone()).collect::<Vec<_>>())
        .next(Advice::ChooseListedValue)
}

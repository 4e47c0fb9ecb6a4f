//! A browser's date field, which is a box of three spin buttons and has no value of its own.

use deskglove_model::control::descendants;
use deskglove_model::{Control, ControlType, Error, Result};

/// Each part's word in English, and its greatest value, by which it is told in any language.
const PARTS: [(&str, Option<f64>); 3] = [("year", None), ("month", Some(12.0)), ("day", Some(31.0))];

fn is_part(control: &Control, (word, most): (&str, Option<f64>)) -> bool {
    match control.range.map(|(_, greatest)| greatest) {
        Some(greatest) if greatest > 0.0 => most.map_or(greatest > 999.0, |most| most == greatest),
        _ => control.name.to_lowercase().split_whitespace().next() == Some(word),
    }
}

/// Returns the year, month and day of the control at `position`, each with its share of `value`, if that is a date field.
pub fn parts<'a>(form: &'a [Control], position: usize, value: &'a str) -> Result<Option<Vec<(&'a Control, &'a str)>>> {
    let inner = descendants(form, position).iter();
    let spinners = Vec::from_iter(inner.filter(|own| own.control_type == ControlType::Spinner && own.internal.in_page));
    let found = PARTS.map(|part| spinners.iter().copied().find(|own| is_part(own, part)));
    let ([Some(year), Some(month), Some(day)], 3) = (found, spinners.len()) else { return Ok(None) };
    let numbers = Vec::from_iter(value.trim().split('-'));
    let is_date =
        numbers.iter().map(|number| number.len()).eq([4, 2, 2]) && value.trim().parse::<jiff::civil::Date>().is_ok();
    match is_date {
        true => Ok(Some([year, month, day].into_iter().zip(numbers).collect())),
        false => Err(Error::invalid("value", "must be a date such as 2031-07-19")),
    }
}

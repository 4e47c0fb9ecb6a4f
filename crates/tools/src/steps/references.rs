//! `${step.path}`: a value from an earlier step's result.

use deskglove_model::{Code, Error, Result};
use serde_json::Value;

/// A few references to a large result could otherwise make a step's arguments huge.
const MAX_INSERTED_BYTES: usize = 4 << 20;

#[derive(Debug, PartialEq)]
pub enum Part<'a> {
    Text(&'a str),
    Reference { step: &'a str, path: &'a str },
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

/// `a.b.0` and `a.b[0]` are the same.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split(['.', '[']).map(|segment| segment.strip_suffix(']').unwrap_or(segment))
}

pub fn is_path(path: &str) -> bool {
    segments(path).all(is_name) && path.matches('[').count() == path.matches(']').count()
}

pub fn lookup<'a>(root: &'a Value, path: &str) -> Option<&'a Value> {
    segments(path).try_fold(root, |value, segment| match value {
        Value::Array(items) => items.get(segment.parse::<usize>().ok()?),
        _ => value.get(segment),
    })
}

fn reference_at(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix("${")?;
    let length = inside.find(['}', '$']).filter(|end| inside[*end..].starts_with('}'))?;
    inside[..length].split_once('.').filter(|(step, path)| is_name(step) && is_path(path))
}

/// Returns the string that resolves to exactly `text`.
pub fn escaped(text: &str) -> String {
    let piece = |(at, c)| reference_at(&text[at..]).map(|_| '$').into_iter().chain([c]);
    text.char_indices().flat_map(piece).collect()
}

/// What does not have the form of a reference stays text, as a shell's `${HOME}` must. `$${a.b}` is the text `${a.b}`.
pub fn parse(text: &str) -> Vec<Part<'_>> {
    let (mut parts, mut taken) = (Vec::new(), 0);
    for (start, _) in text.match_indices("${") {
        let Some((step, path)) = reference_at(&text[start..]) else { continue };
        if let Some(before) = text[taken..start].strip_suffix('$') {
            parts.push(Part::Text(before));
            taken = start;
        } else {
            parts.extend([Part::Text(&text[taken..start]), Part::Reference { step, path }]);
            taken = start + "${.}".len() + step.len() + path.len();
        }
    }
    parts.push(Part::Text(&text[taken..]));
    parts.retain(|part| *part != Part::Text(""));
    parts
}

/// Returns the step and the path of each reference in a value.
pub fn found_in(value: &Value) -> Vec<(&str, &str)> {
    match value {
        Value::String(text) => parse(text)
            .into_iter()
            .filter_map(|part| if let Part::Reference { step, path } = part { Some((step, path)) } else { None })
            .collect(),
        Value::Array(items) => items.iter().flat_map(found_in).collect(),
        Value::Object(fields) => fields.values().flat_map(found_in).collect(),
        _ => Vec::new(),
    }
}

pub struct Resolver<'a, F: Fn(&str) -> Option<&'a Value>> {
    result_of: F,
    inserted_bytes: usize,
}

impl<'a, F: Fn(&str) -> Option<&'a Value>> Resolver<'a, F> {
    pub fn new(result_of: F) -> Self {
        Self { result_of, inserted_bytes: 0 }
    }

    fn value_of(&mut self, step: &str, path: &str) -> Result<&'a Value> {
        // Null would make the argument absent, and a targeted action an unchecked one.
        let found = (self.result_of)(step).and_then(|result| lookup(result, path)).filter(|value| !value.is_null());
        let value = found
            .ok_or_else(|| Error::invalid("args", format_args!("refers to ${{{step}.{path}}}, which has no value")))?;
        self.inserted_bytes += value.to_string().len();
        if self.inserted_bytes > MAX_INSERTED_BYTES {
            return Err(Error::new(Code::LimitExceeded, "the references of one step insert over 4 MiB"));
        }
        Ok(value)
    }

    /// A string that is one reference takes its value's type. What is inserted is never searched for references.
    pub fn resolve(&mut self, value: &mut Value) -> Result<()> {
        match value {
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.resolve(item))?,
            Value::Object(fields) => fields.values_mut().try_for_each(|field| self.resolve(field))?,
            Value::String(text) => {
                *value = match parse(text)[..] {
                    [Part::Reference { step, path }] => self.value_of(step, path)?.clone(),
                    ref parts => {
                        let as_text = |part: &Part| match *part {
                            Part::Text(text) => Ok(text.to_owned()),
                            Part::Reference { step, path } => self
                                .value_of(step, path)
                                .map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)),
                        };
                        parts.iter().map(as_text).collect::<Result<String>>()?.into()
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    fn resolved(text: &str, result: &Value) -> Result<Value> {
        let mut value = Value::from(text);
        Resolver::new(|step| (step == "s").then_some(result)).resolve(&mut value).map(|()| value)
    }

    #[test]
    fn a_shells_expansions_stay_and_a_missing_value_is_refused() {
        let result = json!({"a": [{"b": 5}], "none": null});
        for text in ["${HOME}", "${f%.txt}", "${x:-a.b}", "$${HOME}", "${s.}", "${s.a"] {
            assert_eq!(resolved(text, &result).unwrap(), text);
        }
        assert_eq!(resolved("${s.a[0].b}", &result).unwrap(), 5);
        assert_eq!(resolved("${s.a.0.b} $${s.a}", &result).unwrap(), "5 ${s.a}");
        assert!(resolved("${s.none}", &result).is_err() && resolved("${s.a.1}", &result).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn text_without_a_reference_or_an_escape_is_untouched(text in r"(\$\{|s\.a|[${}.\[\]0é])*") {
            let outcome = resolved(&text, &json!({"a": "x"}));
            if found_in(&text.as_str().into()).is_empty() && !text.contains("$${") {
                prop_assert_eq!(outcome.unwrap(), text);
            }
        }

        #[test]
        fn escaped_text_resolves_to_itself(text in r"(\$\{|s\.a|[${}.\[\]0é])*") {
            prop_assert_eq!(resolved(&escaped(&text), &json!({"a": "x"})).unwrap(), text);
        }

        #[test]
        fn an_inserted_value_arrives_as_it_is(before in "[^$]{1,9}", inserted in r"(\$\{s\.a\}|\PC)*", after in "[^$]{0,9}") {
            let outcome = resolved(&format!("{before}${{s.a}}{after}"), &json!({"a": inserted}));
            prop_assert_eq!(outcome.unwrap(), format!("{before}{inserted}{after}"));
        }
    }
}

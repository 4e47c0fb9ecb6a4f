//! The short form of a result, for the argument `brief`. It only leaves fields out, and only as a result leaves the
//! server, so the journal, assertions and references all see the whole.

use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// These tell how something was done, or repeat the call.
const DETAILS: [&str; 12] = [
    "ok",
    "method",
    "action",
    "point",
    "drop_point",
    "applied_chars",
    "total_chars",
    "combinations",
    "class",
    "found_by",
    "elapsed_ms",
    "launcher_pid",
];

pub fn is_asked_for(arguments: &Value) -> bool {
    arguments["brief"] == true
}

fn keep(object: Option<&mut Value>, is_kept: impl Fn(&str, &Value) -> bool) {
    if let Some(Value::Object(fields)) = object {
        fields.retain(|name, value| is_kept(name, value));
    }
}

fn is_empty(value: &Value) -> bool {
    [json!([]), json!({})].contains(value)
}

fn shorten_observation(observation: &mut Object, known_window: &Value) {
    keep(observation.get_mut("window"), |name, value| match name {
        "handle" | "title" => true,
        "enabled" => *value == false,
        "minimized" | "modal" => *value == true,
        _ => false,
    });
    let has_whole_tree =
        observation.contains_key("controls") && observation.get("controls_truncated") == Some(&false.into());
    observation.retain(|name, value| match name.as_str() {
        "window" => value["handle"] != *known_window || value.as_object().is_some_and(|fields| fields.len() > 2),
        "focused" => !value.is_null() && !has_whole_tree,
        "controls_truncated" => *value == true,
        _ => name != "age_ms",
    });
}

fn shorten_action(action: &mut Object) {
    let (window, verified) = (action.shift_remove("window").unwrap_or_default(), action["verified"].as_bool());
    let opened = action["effect"]["opened"].as_array().cloned().unwrap_or_default();
    keep(action.get_mut("effect"), |name, value| match name {
        "foreground" => !opened.contains(value) && ["handle", "title"].iter().any(|own| value[own] != window[own]),
        _ => !is_empty(value),
    });
    keep(action.get_mut("state"), |name, _| !["offscreen", "read_only"].contains(&name));
    if let Some(Value::Array(fields)) = action.get_mut("fields") {
        fields.retain(|field| field["verified"] != true || field.get("warning").is_some());
    }
    action.retain(|name, value| match name.as_str() {
        "control" => verified == Some(false),
        "value" | "value_truncated" | "expect" => verified != Some(true),
        _ => !is_empty(value),
    });
}

/// `result` is that of an action, a launch or an observation.
pub fn shorten(result: &mut Value) {
    let known_window = result.get("handle").unwrap_or(&result["window"]["handle"]).clone();
    let Value::Object(fields) = result else { return };
    if let Some(Value::Object(after)) = fields.get_mut("after") {
        shorten_observation(after, &known_window);
    }
    if fields.contains_key("observation_id") {
        shorten_observation(fields, &Value::Null);
    } else if fields.contains_key("verified") && fields.contains_key("effect") {
        shorten_action(fields);
    }
    fields.retain(|name, _| !DETAILS.contains(&name.as_str()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_went_wrong_or_is_unknown_stays() {
        let window = json!({"handle": 1, "title": "Form"});
        let told = json!({
            "verified": false,
            "effect": {"changed": true, "closed": [{"handle": 2}], "traceback": "Boom"},
            "fields": [{"name": "Code", "verified": false, "value": "ab"}, {"name": "Pin", "verified": null}],
            "control": {"name": "Code"}, "value": "ab", "expected": "abc", "warning": "slow", "next": "read fields",
        });
        let mut result = told.clone();
        (result["ok"], result["window"]) = (true.into(), window.clone());
        (result["effect"]["opened"], result["effect"]["foreground"]) = (json!([]), window);
        result["fields"].as_array_mut().unwrap().push(json!({"name": "City", "verified": true}));
        shorten(&mut result);
        assert_eq!(result, told);
    }
}

//! Tests of the shared code that need real tools.

use crate::schema::normalise;
use crate::types::*;
use crate::{Outcome, Redactor, Tool, arguments_for, journal, read_outcome};
use deskglove_engine::Secrets;
use deskglove_engine::journal::CallRecord;
use deskglove_model::{Code, Dispatched, Error, Result};
use serde_json::{Value, json};

fn read(tool: &str, given: Value) -> Result<Value> {
    normalise(given, &Tool::named(tool).unwrap().arguments, "")
}

#[test]
fn loose_forms_equal_the_typed_ones() {
    let typed = json!({"vm": "a", "from": {"x": 100, "y": 200}, "to": {"x": 1, "y": 2}, "modifiers": ["ctrl"], "activate": true});
    for (from, to) in [(json!("[100, 200]"), json!([1, "2"])), (json!("100,200"), json!("{\"x\": 1.2, \"y\": 2}"))] {
        let loose =
            json!({"vm": "a", "from": from, "to": to, "modifiers": "CTRL", "activate": "True", "settle_ms": null});
        assert_eq!(read("vm_drag", loose).unwrap(), typed);
    }
}

#[test]
fn each_refusal_names_its_argument() {
    let cases = [
        ("vm_click", json!({"vm": "a", "cuont": 2}), "cuont"),
        ("vm_click", json!({"vm": "a", "count": 4}), "count"),
        ("vm_click", json!({"vm": "a", "handle": 1.5}), "handle"),
        ("vm_click", json!({"vm": "a", "x": 1e12}), "x"),
        ("vm_click", json!({"vm": "a", "expect": {"kind": "nap"}}), "expect.kind"),
        ("vm_drag", json!({"vm": "a", "from": [1, 2, 3], "to": [1, 2]}), "from"),
        ("vm_launch", json!({"vm": "a", "path": "x", "args": "-a -b"}), "args"),
        ("vm_type", json!({"vm": "a"}), "text"),
    ];
    for (tool, given, argument) in cases {
        assert_eq!(read(tool, given).unwrap_err().details.argument.unwrap(), argument);
    }
}

fn shown(secret: &str, tool: &str, mut json: Value) -> Value {
    let secrets = Secrets::default();
    secrets.add(secret);
    Redactor::for_results(&secrets).result(tool, &mut json);
    json
}

#[test]
fn in_an_outline_only_the_apps_texts_are_replaced() {
    let line = |text: &str| {
        format!("[7] Edit \"a \\\" {text}\" id={text} (7,7 7x7) password value=\"{text}\"\n[8] Text id={text}")
    };
    let observed = shown("password", "vm_observe", json!({ "controls": line("password") }));
    assert_eq!(observed["controls"], line("[redacted]"));
}

#[test]
fn no_name_of_a_field_exempts_what_an_app_puts_there() {
    let node = |text: &str| json!({ "key": "cafe", "attributes": { "action": text, "key": text, text: "" } });
    let changes = shown("cafe", "vm_tree_changes", json!({ "cursor": "cafe", "events": [node("cafe")] }));
    assert_eq!(changes, json!({ "cursor": "cafe", "events": [node("[redacted]")] }));
}

#[test]
fn an_error_keeps_its_host_path_and_loses_the_desktops_name_for_a_file() {
    let folder = std::env::temp_dir().join("admin").join("out");
    let error = |name: &str| json!({ "error": "failed", "disposition": "terminal", "host_path": folder, "reason": format!("cannot write {:?}", folder.join(name)) });
    assert_eq!(shown("admin", "vm_pull", error("admin")), error("[redacted]"));
}

#[test]
fn each_step_of_a_batch_is_treated_as_its_tool() {
    let steps = |text: &str| {
        json!({ "results": [
            { "id": "admin", "tool": "vm_checkpoint", "result": { "label": "admin" } },
            { "id": null, "tool": "vm_read", "result": { "text": text }, "assertions": [{ "actual": text }] },
        ] })
    };
    assert_eq!(shown("admin", "vm_batch", steps("admin")), steps("[redacted]"));
}

#[test]
fn a_field_or_a_tool_that_no_type_knows_is_redacted() {
    let launched = |text: &str| json!({ "found_by": "ancestry", "title": text, "later": { "next": text } });
    assert_eq!(shown("ancestry", "vm_launch", launched("ancestry")), launched("[redacted]"));
    assert_eq!(shown("ancestry", "another", json!({ "found_by": "ancestry" })), json!({ "found_by": "[redacted]" }));
}

#[test]
fn our_words_stay_in_each_form_of_a_result() {
    let waited = |name: &str| json!({ "last": { "status": "hidden", "name": name } });
    assert_eq!(shown("hidden", "vm_wait", waited("hidden")), waited("[redacted]"));
    let changed = |text: &str| {
        let changes =
            json!({ "state": { "new": { "toggle": "indeterminate" } }, "attributes": { "old": { text: text } } });
        json!({ "events": [{ "moved": { "to": { "parent": "indeterminate" } }, "changes": changes }] })
    };
    assert_eq!(shown("indeterminate", "vm_tree_changes", changed("indeterminate")), changed("[redacted]"));
}

#[test]
fn the_names_of_pushed_files_are_the_hosts_and_those_of_pulled_ones_the_desktops() {
    let copied = |name: &str| json!({ "host_path": "admin", "left_out": [{ "path": name }], "followed_links": [name] });
    assert_eq!(shown("admin", "vm_push", copied("admin")), copied("admin"));
    assert_eq!(shown("admin", "vm_pull", copied("admin")), copied("[redacted]"));
}

/// The arguments that the journal keeps of a call that was refused.
fn kept(tool: &str, arguments: Value) -> Value {
    let record = CallRecord { tool: tool.into(), arguments, is_error: true, ..CallRecord::default() };
    journal::fit_to_keep(crate::definitions::table(), record, &Secrets::default()).arguments
}

#[test]
fn an_argument_that_can_hold_a_secret_is_kept_by_its_length() {
    assert_eq!(kept("vm_type", json!({ "vm": "a", "text": "abc" })), json!({ "text": { "chars": 3 } }));
    assert_eq!(kept("vm_exec", json!({ "env": { "A": "bc" } })), json!({ "env": { "A": { "chars": 2 } } }));
    assert_eq!(kept("vm_key", json!({ "sequence": ["a", "tab"] })), json!({ "sequence": [{ "chars": 1 }, "tab"] }));
}

#[test]
fn typed_arguments_are_sent_without_their_defaults() {
    let typing = TypeText { target: Target::window(7), clear: true, ..Default::default() };
    assert_eq!(Value::from(arguments_for("a", typing)), json!({ "vm": "a", "text": "", "handle": 7, "clear": true }));
    assert_eq!(Value::from(arguments_for("a", EndTurn::default())), json!({}));
    assert_eq!(Launch::default().wait_window_ms, 60_000);
}

#[test]
fn an_error_is_read_back_with_its_details() {
    let json = crate::describe_failure(Error::new(Code::NoWindow, "none").with_pid(7), "run", true);
    let failure = read_outcome::<Launch>(&Outcome { is_error: true, ..json.into() }).unwrap_err();
    assert_eq!((failure.code, failure.details.pid), (Code::NoWindow, Some(Some(7))));
    assert_eq!(failure.details.dispatched, Some(Dispatched::No));
}

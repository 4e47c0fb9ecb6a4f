//! The agent's rules on a console, judged by what a VM's keeper is sent.

use crate::console_devices::ConsoleDevices;
use async_trait::async_trait;
use deskglove_agent::ConsoleAgent;
use deskglove_machines::hypervisor::Input;
use deskglove_machines::{Console, Identity, Machine, Power, State, Stream};
use deskglove_model::health::Check;
use deskglove_model::image::Bitmap;
use deskglove_model::protocol::act::{Act, Acted, Action, Button, Target};
use deskglove_model::protocol::wait::{Condition, Wait};
use deskglove_model::{Budget, Code, Dispatched, Error, Point, Rect, Result};
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;

#[derive(Default)]
struct Vm {
    identity: Identity,
    batches: Mutex<Vec<Vec<Input>>>,
    /// The connection breaks in the batch at this position.
    breaks_at: Option<usize>,
    powers_off_at_any_input: bool,
}

#[async_trait]
impl Machine for Vm {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    async fn state(&self) -> Result<State> {
        Ok(Power::Running.into())
    }

    async fn start(&self) -> Result<()> {
        unreachable!("a console starts nothing")
    }

    async fn connect(&self) -> Result<Stream> {
        unreachable!("a console needs no agent")
    }

    async fn diagnose(&self) -> Vec<Check> {
        Vec::new()
    }

    fn as_console(&self) -> Option<&dyn Console> {
        Some(self)
    }
}

#[async_trait]
impl Console for Vm {
    async fn screenshot(&self) -> Result<Bitmap> {
        if self.powers_off_at_any_input && !self.batches.lock().is_empty() {
            return Err(Error::new(Code::VmNotRunning, "the VM is off"));
        }
        Ok(Bitmap::new(Rect::at(0, 0, 200, 100), vec![0; 200 * 100 * 4]).unwrap())
    }

    async fn send_input(&self, inputs: Vec<Input>) -> Result<()> {
        let mut batches = self.batches.lock();
        if self.breaks_at == Some(batches.len()) {
            return Err(Error::failed("the keeper closed the connection").or_dispatched(Dispatched::Unknown));
        }
        batches.push(inputs);
        Ok(())
    }
}

/// Returns the outcome, and the batches of input that the VM got.
fn act(vm: Vm, point: Option<Point>, action: Action, expect: Option<Wait>) -> (Result<Acted>, Vec<Vec<Input>>) {
    let (runtime, vm) = (tokio::runtime::Runtime::new().unwrap(), Arc::new(vm));
    let devices = runtime.block_on(async { ConsoleDevices::of(vm.clone()) });
    let agent = ConsoleAgent::new(devices, None);
    let target = Target::Raw(point);
    let request = Act {
        target,
        action,
        activate: true,
        timeout_ms: Some(0),
        dialog_tree: None,
        settle_ms: Some(0),
        expect,
        screenshot: None,
        tree: None,
        ocr: None,
    };
    let outcome = agent.act(request, &|_| unreachable!("the console can judge"), &Budget::new(Duration::from_secs(60)));
    (outcome.map(|(acted, _)| acted), std::mem::take(&mut *vm.batches.lock()))
}

fn typing(text: &str) -> Action {
    Action::Type { text: text.into(), clear: false, secret: false }
}

#[test]
fn a_double_click_reaches_the_keeper_whole_and_after_the_pointer_has_arrived() {
    let click = Action::Click { button: Button::Left, count: 2, modifiers: Vec::new(), hold_ms: 0 };
    let (_, batches) = act(Vm::default(), Some(Point { x: 5, y: 6 }), click, None);
    let [batch] = &batches[..] else { panic!("{batches:?}") };
    let [Input::Move { to: Point { x: 5, y: 6 }, .. }, Input::Pause { ms: 30.. }, buttons @ ..] = &batch[..] else {
        panic!("{batch:?}")
    };
    let is_down = buttons.iter().map(|input| matches!(input, Input::Button { down: true, .. }));
    assert_eq!(is_down.collect::<Vec<_>>(), [true, false, true, false]);
}

#[test]
fn a_drag_takes_its_time_in_the_keeper_and_ends_where_it_was_aimed() {
    let to = Target::Raw(Some(Point { x: 150, y: 80 }));
    let drag = Action::Drag { via: Vec::new(), to, button: Button::Left, modifiers: Vec::new(), duration_ms: 1000 };
    let (_, batches) = act(Vm::default(), Some(Point { x: 5, y: 6 }), drag, None);
    let [batch] = &batches[..] else { panic!("{batches:?}") };
    assert!(matches!(
        batch[..],
        [.., Input::Move { to: Point { x: 150, y: 80 }, .. }, Input::Pause { .. }, Input::Button { down: false, .. }]
    ));
    let pauses = batch.iter().filter_map(|input| if let Input::Pause { ms } = input { Some(*ms) } else { None });
    assert!(pauses.sum::<u64>() >= 1000, "{batch:?}");
    let is_hasty =
        |pair: &[Input]| matches!(pair, [Input::Move { .. }, Input::Move { .. } | Input::Pause { ms: ..25 }]);
    assert!(!batch.windows(2).any(is_hasty), "{batch:?}");
}

#[test]
fn each_key_is_sent_once_and_a_broken_batch_is_not_counted_as_known() {
    let (_, batches) = act(Vm::default(), None, typing("abcdefghij"), None);
    let key = |input: &Input| if let Input::Press(chord) = input { chord.character() } else { None };
    assert_eq!(batches.concat().iter().filter_map(key).collect::<String>(), "abcdefghij");

    let stopped_in =
        |batch| act(Vm { breaks_at: Some(batch), ..Vm::default() }, None, typing("abcdefghij"), None).0.unwrap_err();
    let (first, second) = (stopped_in(0), stopped_in(1));
    assert_eq!((first.details.dispatched, first.details.applied_chars), (Some(Dispatched::Unknown), Some(None)));
    assert_eq!((second.code, second.details.applied_chars), (Code::PartialInput, Some(Some(8))));
    assert!(second.reason.starts_with("stopped after at least 8"));
}

#[test]
fn keys_that_power_the_guest_off_give_a_warning_and_no_error() {
    let sleep = Wait { condition: Condition::Sleep { duration_ms: 1 }, timeout_ms: 1000 };
    for (expect, verified) in [(None, None), (Some(sleep), Some(true))] {
        let (acted, batches) = act(Vm { powers_off_at_any_input: true, ..Vm::default() }, None, typing("\n"), expect);
        let acted = acted.unwrap();
        assert_eq!((acted.verified, acted.warning.is_some(), batches.len()), (verified, true, 1));
    }
}

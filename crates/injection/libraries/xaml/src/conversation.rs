//! Answers the requests of one agent. The thread ends when that agent closes the pipe.

use crate::diagnostics::Handle;
use crate::identity::id_of;
use crate::pipe::Pipe;
use crate::properties::Property;
use crate::protocol::{Answer, Code, Message, Method, Refusal, Request, Result};
use crate::runtime::{Runtime, lock};
use crate::subscription::Subscription;
use crate::tree::TreeReader;
use crate::ui_thread::{self, Window};
use std::collections::{BTreeMap, HashMap};

struct Conversation {
    subscription: Subscription,
    /// The nodes of the last tree, by id. A request can name no others.
    elements: HashMap<String, (Handle, Window)>,
}

fn stale() -> Refusal {
    Refusal::new(Code::StaleElement, "the element is no longer in its window")
}

impl Conversation {
    fn tree(&mut self, request: &Request) -> Result<Answer> {
        let mut by_thread = BTreeMap::<u32, Vec<Window>>::new();
        for window in request.window.natives.iter().map(|native| Window::new(*native)) {
            if let Some(thread) = window.thread() {
                by_thread.entry(thread).or_default().push(window);
            }
        }
        let Subscription { runtime, diagnostics, .. } = self.subscription;
        by_thread.retain(|thread, _| !lock(&runtime.mirror).roots_of(*thread).is_empty());
        let mut reader = TreeReader::new(runtime, diagnostics, request.fast);
        for (thread, windows) in by_thread {
            self.subscription.window = Some(windows[0]);
            reader = ui_thread::run(windows[0], move || Ok(reader.add(thread, &windows)))?;
        }
        self.elements = reader.elements;
        Ok(Answer::Nodes(reader.nodes))
    }

    fn on_node(&self, request: Request) -> Result<Answer> {
        let (handle, window) = *self.elements.get(&request.node).ok_or_else(stale)?;
        let Subscription { runtime, diagnostics, .. } = self.subscription;
        ui_thread::run(window, move || {
            let element = lock(&runtime.mirror).get(handle).ok_or_else(stale)?;
            diagnostics.object(handle).filter(|object| id_of(handle, object) == request.node).ok_or_else(stale)?;
            let properties = || match Property::all(runtime, diagnostics, handle) {
                // A root is a window, which is no dependency object and so has no properties to list.
                Err(_) if element.is_root() => Ok(Vec::new()),
                listed => listed,
            };
            let wanted = || {
                let found = properties()?.into_iter().find(|own| own.id == request.property && !own.is_read_only);
                found.ok_or_else(|| Refusal::new(Code::InvalidArgument, "it has no such property to change"))
            };
            match request.method {
                Method::Properties => Ok(Answer::Properties(properties()?.iter().map(Property::describe).collect())),
                Method::Clear => wanted()?.clear(diagnostics, handle).map(|()| Answer::Verified(None)),
                Method::Set => {
                    let property = wanted()?;
                    property.set(diagnostics, handle, request.value_as_markup().as_deref())?;
                    let is_in_effect = || wanted().ok().map(|now| now.is_local());
                    Ok(Answer::Verified(property.may_read_back_differently().then(is_in_effect).flatten()))
                }
                Method::Tree | Method::Unknown => Err(Refusal::new(Code::Unsupported, "it has no such method")),
            }
        })
    }
}

pub fn serve(runtime: &'static Runtime, pipe: Pipe) {
    // A failed write needs no handling, since the next read then fails too.
    let send = |message: Message| _ = message.to_line().and_then(|line| pipe.send(&line));
    let next_request = || serde_json::from_str::<Request>(&pipe.next_line(|| send(Message::CHANGED))?).ok();
    let begin = || {
        let subscription = Subscription::begin(runtime, &pipe.changed)?;
        Ok(Conversation { subscription, elements: HashMap::new() })
    };
    // The first request begins the conversation, so that a failure to join the diagnostics has a reply to travel in.
    let mut conversation = None;
    while let Some(request) = next_request() {
        let id = request.id;
        let answer = conversation.take().map_or_else(begin, Ok).and_then(|begun| {
            let begun = conversation.insert(begun);
            if request.method == Method::Tree { begun.tree(&request) } else { begun.on_node(request) }
        });
        send(Message::Reply { id, persistent: true, answer: answer.unwrap_or_else(Answer::Error) });
    }
}

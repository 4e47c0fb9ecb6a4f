//! Reads and edits the properties of a node, whatever its source.

use super::keys::{LISTED_MARK, Origin};
use super::{Inspector, Sessions};
use crate::effect::SETTLE_LIMIT;
use crate::sources::blame;
use crate::{Agent, RequestContext, not_dispatched};
use deskglove_model::control::{SourceId, holds_the_value};
use deskglove_model::live::{Edit, Editor, LiveTreeSpec, Property, TreeView};
use deskglove_model::protocol::inspect::{EditProperty, Edited, ReadProperties};
use deskglove_model::protocol::observe::KnownControl;
use deskglove_model::text::{did_you_mean, prefix, quoted, truncate};
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use deskglove_platform::{Budget, ControlSource, View};
use serde_json::Value;
use std::time::Instant;

const MAX_VALUE_CHARS: usize = 100_000;
/// The properties by which a password field could be made to show its text.
const UNMASKING: [&str; 7] = [
    "attribute.type",
    "style.-webkit-text-security",
    "Multiline",
    "PasswordChar",
    "PasswordRevealMode",
    "RevealPassword",
    "UseSystemPasswordChar",
];

fn stale() -> Error {
    Error::new(Code::StaleElement, "no node of this window has that key: it is gone, or was another window's")
        .next(Advice::GetNodeKey)
}

/// Rewords an error about a control that has gone as one about its key.
fn stale_key(error: Error) -> Error {
    if error.code == Code::StaleElement { stale() } else { error }
}

/// Shortens a long value, and keeps a password from being read or unmasked.
fn fit_to_show(mut property: Property, is_password: bool) -> Property {
    if let Value::String(text) = &mut property.value {
        property.value_truncated |= truncate(text, MAX_VALUE_CHARS);
    }
    let is_secret = is_password && holds_the_value(&property.id);
    if is_secret {
        (property.value, property.value_truncated) = (Value::Null, false);
    }
    let is_guarded = is_secret || (is_password && UNMASKING.iter().any(|id| id.eq_ignore_ascii_case(&property.id)));
    property.read_only_if(is_guarded, "it is a password's; enter one by typing or by setting the control's value")
}

fn named(properties: Vec<Property>, id: &str) -> Result<Property> {
    let nearly = |own: &&Property| own.id.eq_ignore_ascii_case(id.trim());
    let found = properties.iter().find(|own| own.id == id).or_else(|| properties.iter().find(nearly));
    found.cloned().ok_or_else(|| {
        let suggestion = did_you_mean(id, properties.iter().map(|own| &*own.id));
        Error::invalid("property", format_args!("{} is none of this node's{suggestion}", quoted(prefix(id, 100))))
            .next(Advice::ListProperties)
    })
}

impl Inspector<'_> {
    /// Looks up what a key stands for. A key that no stream knows may come from an earlier agent, so the trees are read
    /// for it.
    fn origin(&self, key: &str) -> Result<Origin> {
        let known = || {
            let streams = self.session.streams.lock();
            streams.iter().find_map(|(_, stream)| stream.state().latest.as_ref()?.origins.get(key).cloned())
        };
        let view = if key.starts_with(LISTED_MARK) { TreeView::Accessibility } else { TreeView::Visual };
        for offscreen in [false, true] {
            if known().is_none() {
                let stream = self
                    .session
                    .stream(self.subject, LiveTreeSpec { view, fast: true, raw: true, offscreen, ocr: None });
                self.refresh(&stream, Instant::now())?;
            }
        }
        known().ok_or_else(stale)
    }

    /// Runs `work` on the source of a node that is not listed, and tells it whether the node is a password's.
    fn through_source<T>(
        &self,
        view: &View,
        origin: &Origin,
        work: impl FnOnce(&dyn ControlSource, &View, bool) -> Result<T>,
    ) -> Result<T> {
        let (Agent { sources, concealed, .. }, KnownControl { source: name, id, .. }) = (self.agent, &origin.control);
        let route = self.with_permission(view, |permission| sources.route(view, name, Some(permission), self.budget));
        let (source, view) = route.map_err(stale_key)?;
        // The platform's own source checks an id itself, and reports its errors in our words.
        if *name == SourceId::NativeWindows {
            return work(&*source, &view, origin.is_password || concealed.hides(id));
        }
        // Another program is asked only about a node that a fresh read of its tree still has.
        let now = source.control(&view, id, 0, self.budget).map_err(|error| error.with_dispatched(Dispatched::No));
        let outcome = now.and_then(|mut control| {
            concealed.apply(&mut control);
            work(&*source, &view, control.password)
        });
        outcome.map_err(|error| stale_key(blame(name, error)))
    }

    fn properties(&self, origin: &Origin, wanted: Option<&str>) -> Result<Vec<Property>> {
        let view = self.view()?;
        let read = if origin.is_listed {
            let control = self.agent.relocate(&view, &origin.control, MAX_VALUE_CHARS, self.budget);
            control.and_then(|control| Ok((self.properties_of_control(&view, &control)?, control.password)))
        } else {
            self.through_source(&view, origin, |source, view, is_password| {
                Ok((source.properties(view, &origin.control.id, wanted, self.budget)?, is_password))
            })
        };
        let (properties, is_password) = read.map_err(stale_key)?;
        Ok(properties.into_iter().map(|property| fit_to_show(property, is_password)).collect())
    }

    /// Makes the change, and brings `origin` up to date. Returns whether it took effect, if the source can tell.
    fn apply(
        &self,
        view: &View,
        origin: &mut Origin,
        property: &Property,
        edit: &Edit,
        context: &RequestContext,
    ) -> Result<Option<bool>> {
        let (agent, budget) = (self.agent, self.budget);
        if let (true, Edit::Set(value)) = (origin.is_listed, edit) {
            let acted = self.set_on_control(&origin.control, property, value, context)?;
            let (verified, control) = acted.map_or((None, None), |acted| (acted.verified, acted.control));
            control.into_iter().for_each(|control| *origin = Origin::new(self.subject.handle, &control, true));
            return Ok(verified.filter(|_| property.editor == Editor::Command));
        }
        let _input =
            agent.check_integrity(&view.window).and_then(|()| agent.take_input(budget)).map_err(not_dispatched)?;
        let before = agent.scene(Some(&view.window)).map_err(not_dispatched)?;
        let outcome = agent.frames.outdated_by(|| {
            self.through_source(view, origin, |source, view, _| {
                let outcome = source.edit(view, &origin.control.id, &property.id, edit, budget);
                outcome.map_err(|error| error.or_dispatched(Dispatched::Unknown))
            })
        })?;
        if let Some(id) = outcome.new_id {
            origin.control.id = id;
        }
        let settled = agent.settle(Some(&view.window), &before, SETTLE_LIMIT, budget);
        settled.map(|()| outcome.verified).map_err(|error| error.or_dispatched(Dispatched::Yes))
    }
}

impl Agent {
    pub(crate) fn read_properties(
        &self,
        sessions: &Sessions,
        request: &ReadProperties,
        budget: &Budget,
    ) -> Result<Vec<Property>> {
        let inspector = self.inspector(sessions, &request.subject, budget)?;
        let properties = inspector.properties(&inspector.origin(&request.key)?, request.only.as_deref())?;
        match &request.only {
            Some(id) => Ok(vec![named(properties, id)?]),
            None => Ok(properties),
        }
    }

    pub(crate) fn edit_property(
        &self,
        sessions: &Sessions,
        request: &EditProperty,
        context: &RequestContext,
    ) -> Result<Edited> {
        let read =
            |inspector: &Inspector, origin: &Origin, id: &str| named(inspector.properties(origin, Some(id))?, id);
        let check = || {
            let inspector = self.inspector(sessions, &request.subject, &context.budget)?;
            let origin = inspector.origin(&request.key)?;
            let property = read(&inspector, &origin, &request.property)?;
            let (edit, view) = (property.accept(&request.edit)?, inspector.view()?);
            Ok((self.scene(Some(&view.window))?, inspector, origin, property, edit, view))
        };
        let (before, inspector, mut origin, property, edit, view) =
            check().map_err(|error: Error| error.with_dispatched(Dispatched::No))?;
        let applied = inspector.apply(&view, &mut origin, &property, &edit, context);
        inspector.session.connections.hints.note();
        let verdict = applied?;

        let unread = |error: Error| {
            Error { reason: format!("the change was sent, but could not be read back: {}", error.reason), ..error }
                .with_dispatched(Dispatched::Yes)
        };
        let now = match read(&inspector, &origin, &property.id) {
            Err(_) if property.editor == Editor::Command => None,
            now => Some(now.map_err(unread)?),
        };
        let mut effect = self.scene(Some(&view.window)).map_err(unread)?.effect_since(&before);
        effect.changed |= now.as_ref().is_some_and(|now| now.value != property.value);
        let shown = now.as_ref().and_then(|now| now.shows(&edit));
        // A source vouches for a value that reads back in another form, but not for one that the app has since undone.
        let is_undone = now.as_ref().is_some_and(|now| {
            now.value == property.value && now.editor != Editor::String && now.editor != Editor::Enum
        });
        let verified = if is_undone { shown.or(verdict) } else { verdict.or(shown) };
        Ok(Edited { key: origin.key(), property: now, verified, effect })
    }
}

//! Reads and edits the properties of a node, whatever its source.

use super::trees::{CONTROL_MARK, Origin, Source};
use super::{Inspector, Sessions};
use crate::effect::SETTLE_LIMIT;
use crate::{Agent, RequestContext, not_dispatched};
use deskglove_model::live::{Edit, Editor, Lens, Property, TreeView, holds_the_value};
use deskglove_model::protocol::inspect::{EditProperty, Edited, ReadProperties};
use deskglove_model::text::{did_you_mean, prefix, quoted, truncate};
use deskglove_model::{Advice, Code, Dispatched, Error, Result};
use deskglove_platform::{Budget, View};
use deskglove_providers::{Provider, Scene};
use serde_json::Value;
use std::time::Instant;

const MAX_VALUE_CHARS: usize = 100_000;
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
    /// A key that no stream knows may be from an agent before this one, so the trees are read for it.
    fn origin(&self, key: &str) -> Result<Origin> {
        let known = || {
            let streams = self.session.streams.lock();
            streams.iter().find_map(|(_, stream)| stream.state().latest.as_ref()?.origins.get(key).cloned())
        };
        let view = if key.starts_with(CONTROL_MARK) { TreeView::Accessibility } else { TreeView::Visual };
        for offscreen in [false, true] {
            if known().is_none() {
                let stream = self.session.stream(self.subject, Lens { view, fast: true, raw: true, offscreen });
                self.refresh(&stream, Instant::now())?;
            }
        }
        known().ok_or_else(stale)
    }

    /// Only if a fresh read of its tree has the node. `work` is told whether that is a password field.
    fn through_provider<T>(
        &self,
        view: &View,
        origin: &Origin,
        work: impl FnOnce(&mut dyn Provider, &Scene, bool) -> Result<T>,
    ) -> Result<T> {
        let lens = Lens { view: TreeView::Visual, fast: true, ..Lens::default() };
        let native = self.agent.desktop.inspection.tree(view, lens, self.budget).map_err(not_dispatched)?;
        let mut slots = self.slots(&view.window, &native).into_iter();
        let (name, slot) =
            slots.find(|(name, _)| origin.source == Source::Provider((*name).into())).ok_or_else(stale)?;
        let outcome = self.agent.in_scene(view, &native.windows, self.budget, |scene| {
            let slot = slot?;
            let mut provider = slot.provider.lock();
            let grafts =
                provider.tree(scene, true, self.budget).map_err(|error| error.with_dispatched(Dispatched::No))?;
            let entry = grafts.into_iter().flat_map(|graft| graft.entries).find(|entry| entry.key == origin.id);
            work(&mut **provider, scene, self.with_origin(&origin.source, entry.ok_or_else(stale)?).0.is_password)
        });
        outcome.map_err(|error| match error.code {
            Code::StaleElement => stale(),
            _ => Error { reason: format!("{name}: {}", error.reason), ..error },
        })
    }

    fn properties(&self, origin: &Origin, wanted: Option<&str>) -> Result<Vec<Property>> {
        let (view, id) = (self.view()?, &origin.id);
        let read = match (&origin.control, &origin.source) {
            (Some(known), _) => self
                .agent
                .relocate(&view, known, MAX_VALUE_CHARS, self.budget)
                .and_then(|control| Ok((self.properties_of_control(&view, &control)?, control.password))),
            (None, Source::Native) => {
                let properties = self.agent.desktop.inspection.properties(&view, id, self.budget);
                properties.map(|properties| (properties, origin.is_password || self.agent.concealed.hides(id)))
            }
            (None, _) => self.through_provider(&view, origin, |provider, scene, is_password| {
                Ok((provider.properties(scene, id, wanted, self.budget)?, is_password))
            }),
        };
        let (properties, is_password) =
            read.map_err(|error| if error.code == Code::StaleElement { stale() } else { error })?;
        Ok(properties.into_iter().map(|property| fit_to_show(property, is_password)).collect())
    }

    /// Brings `origin` up to date, and says whether it took effect if its source can tell.
    fn apply(
        &self,
        view: &View,
        origin: &mut Origin,
        property: &Property,
        edit: &Edit,
        context: &RequestContext,
    ) -> Result<Option<bool>> {
        let (agent, budget) = (self.agent, self.budget);
        if let (Some(known), Edit::Set(value)) = (&origin.control, edit) {
            let acted = self.set_on_control(known, property, value, context)?;
            let (verified, control) = acted.map_or((None, None), |acted| (acted.verified, acted.control));
            control.into_iter().for_each(|control| *origin = Origin::of_control(self.subject.handle, &control));
            return Ok(verified.filter(|_| property.editor == Editor::Command));
        }
        let _input =
            agent.check_integrity(&view.window).and_then(|()| agent.take_input(budget)).map_err(not_dispatched)?;
        let before = agent.scene(Some(&view.window)).map_err(not_dispatched)?;
        let verified = agent.frames.outdated_by(|| match (&origin.source, edit) {
            (Source::Native, Edit::Set(value)) => {
                let set = agent.desktop.inspection.set(view, &origin.id, &property.id, value, budget);
                origin.id = set.map_err(|error| error.or_dispatched(Dispatched::Unknown))?;
                Ok(None)
            }
            _ => self.through_provider(view, origin, |provider, scene, _| {
                provider.edit(scene, &origin.id, &property.id, edit, budget)
            }),
        })?;
        let settled = agent.settle(Some(&view.window), &before, SETTLE_LIMIT, budget);
        settled.map(|()| verified).map_err(|error| error.or_dispatched(Dispatched::Yes))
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
        inspector.session.hints.note();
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
        Ok(Edited { key: origin.key(request.subject.handle), property: now, verified, effect })
    }
}

//! Handles, indexes and pixels hold for one run only. This replaces them by what finds the same thing in any run.

use super::draft::Draft;
use crate::json::peek;
use crate::steps::references::escaped;
use deskglove_engine::journal::CallRecord;
use deskglove_engine::observations::Description;
use deskglove_model::image::Placement;
use deskglove_model::protocol::act::Effect;
use deskglove_model::text::quoted;
use deskglove_model::window::CONSOLE;
use deskglove_model::{ControlType, Handle, Point, WindowKind};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use std::collections::{HashMap, HashSet};

/// An earlier step's result gave the value of these arguments, under the same name.
const PASSED_ON: [&str; 5] = ["handle", "pid", "job_id", "plan_id", "id"];

/// The arguments that say where a call, an end of its drag or its `expect` is aimed.
#[derive(Default, Deserialize)]
struct Aim {
    handle: Option<Handle>,
    pid: Option<u64>,
    observation_id: Option<String>,
    index: Option<u64>,
    x: Option<f64>,
    y: Option<f64>,
    region: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Way {
    observation_id: Option<String>,
    from: Aim,
    to: Aim,
    via: Vec<Point>,
}

/// Any object in a result that describes a window.
#[derive(Default, Deserialize)]
struct SeenWindow {
    handle: Option<Handle>,
    title: Option<String>,
    pid: Option<u64>,
    kind: Option<Value>,
}

/// The fields of an observation, or of an action's output, that say what was seen and where.
#[derive(Default, Deserialize)]
struct Sight {
    observation_id: Option<String>,
    window: Option<SeenWindow>,
    screenshot: Option<Placement>,
    after: Option<Box<Sight>>,
    effect: Option<Effect>,
    /// Only an action has this field.
    method: Option<IgnoredAny>,
    unchecked: Option<IgnoredAny>,
}

impl Sight {
    fn handle(&self) -> Option<Handle> {
        self.window.as_ref()?.handle
    }
}

struct Look {
    window: Option<Handle>,
    /// Where the observation's image lay on the screen, and at what scale.
    image: Option<Placement>,
}

#[derive(Default)]
pub struct Places {
    /// For an argument's name and value, the step and the path in its result that give this value.
    origins: HashMap<(&'static str, String), (usize, String)>,
    /// The title that each window was last seen with.
    titles: HashMap<Handle, String>,
    tray_icons: HashSet<Handle>,
    windows_of_processes: HashMap<u64, Handle>,
    /// The observations by their ids.
    looks: HashMap<String, Look>,
    /// The placement of each window's last whole image.
    whole_images: HashMap<Handle, Placement>,
}

impl Places {
    fn learn_window(&mut self, window: SeenWindow) {
        if let SeenWindow { handle: Some(handle), title: Some(title), pid, kind } = window {
            self.tray_icons.extend((kind == Some(json!(WindowKind::TrayIcon))).then_some(handle));
            self.titles.insert(handle, title);
            pid.map(|pid| self.windows_of_processes.entry(pid).or_insert(handle));
        }
    }

    fn learn_windows(&mut self, value: &Value) {
        self.learn_window(peek(value));
        let inner =
            value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|own| own.values()));
        inner.for_each(|inner| self.learn_windows(inner));
    }

    /// Learns the windows and observations of any call, also of one that is not replayed.
    pub fn learn(&mut self, CallRecord { arguments, result, .. }: &CallRecord) {
        self.learn_windows(result);
        let (aim, sight): (Aim, Sight) = (peek(arguments), peek(result));
        let is_whole_screen = aim.handle.is_none() && aim.pid.is_none() && sight.method.is_none();
        for seen in std::iter::once(&sight).chain(sight.after.as_deref()) {
            let Some(id) = &seen.observation_id else { continue };
            let window = seen.handle().or(aim.handle);
            self.whole_images.extend(window.zip(seen.screenshot).filter(|_| !is_whole_screen && aim.region.is_none()));
            self.looks.insert(id.clone(), Look { window, image: seen.screenshot });
        }
    }

    /// Learns which values later steps can take from the result of this one.
    pub fn learn_origins(&mut self, CallRecord { result, .. }: &CallRecord, step: usize) {
        for name in PASSED_ON {
            if let Some(value) = result.get(name).filter(|value| !value.is_null()) {
                self.origins.entry((name, value.to_string())).or_insert((step, name.into()));
            }
        }
        // A window that has a title is better awaited by that title, since it may open late. No wait finds an icon's menu.
        let sight: Sight = peek(result);
        let is_of_an_icon = sight.handle().is_some_and(|handle| self.tray_icons.contains(&handle));
        let opened = sight.effect.into_iter().flat_map(|effect| effect.opened).enumerate();
        for (place, window) in opened.filter(|(_, window)| window.title.is_empty() || is_of_an_icon) {
            let path = format!("effect.opened.{place}.handle");
            self.origins.entry(("handle", window.handle.to_string())).or_insert((step, path));
        }
    }

    fn passed_on(&mut self, name: &'static str, value: &Value, draft: &mut Draft) -> Value {
        if name == "handle" && *value == CONSOLE {
            return value.clone();
        }
        let key = (name, value.to_string());
        let window = value.as_u64().and_then(|number| match name {
            "pid" => self.windows_of_processes.get(&number).copied(),
            _ => Some(number),
        });
        let title = window.and_then(|window| self.titles.get(&window)).filter(|title| !title.is_empty());
        if let Some(title) = title.filter(|_| !self.origins.contains_key(&key)) {
            if !draft.starts_programs {
                draft.warn(format!("no step starts the program of {}, so it needs a [[setup]]", quoted(title)));
            }
            let is_icon = window.is_some_and(|window| self.tray_icons.contains(&window));
            let kind = if is_icon { "tray_icon_exists" } else { "window_exists" };
            let step = draft.add_step("vm_wait", json!({ "kind": kind, "title_contains": escaped(title) }));
            self.origins.insert(key.clone(), (step, format!("last.windows.0.{name}")));
        }
        match self.origins.get(&key) {
            Some((step, path)) => draft.reference(*step, path),
            None => {
                draft.warn(format!("the {name} {value} came from outside the task, and will not hold"));
                value.clone()
            }
        }
    }

    /// A reference to the job of the launch that returned this process.
    pub fn job_of(&self, pid: u32, draft: &mut Draft) -> Option<Value> {
        let (step, _) = self.origins.get(&("pid", pid.to_string()))?;
        let has_job = self.origins.iter().any(|((name, _), (origin, _))| *name == "job_id" && origin == step);
        has_job.then(|| draft.reference(*step, "job_id"))
    }

    fn handle(&mut self, window: Handle, draft: &mut Draft) -> Value {
        self.passed_on("handle", &window.into(), draft)
    }

    fn by_selector(&mut self, control: Description, draft: &mut Draft) -> Value {
        let Description { window, selector, among_twins, is_seen } = control;
        let text = |text: Option<String>| text.as_deref().map(escaped);
        let named = json!({
            "handle": self.handle(window, draft),
            "control_type": selector.control_type,
            "control_name": text(selector.name),
            "name_contains": text(selector.name_contains),
            "automation_id": text(selector.automation_id),
            "ocr": is_seen.then_some(true),
            "max_matches": among_twins.map(|place| place + 1),
        });
        let Some(place) = among_twins else { return named };
        let control_type = json!(selector.control_type.unwrap_or(ControlType::Text));
        draft.warn(format!("no selector tells one {control_type} from its twins, so it is found by its place"));
        let step = draft.add_step("vm_find_controls", named);
        let index = draft.reference(step, &format!("matches.{place}.index"));
        json!({ "observation_id": draft.reference(step, "observation_id"), "index": index })
    }

    /// Counts pixels of the observation `id` from the corner of the window that they hit, where that corner is known.
    /// Returns them with a reference to the observation in which they lie then.
    fn by_pixels(
        &mut self,
        pixels: &[[f64; 2]],
        id: &str,
        hit: Option<Handle>,
        draft: &mut Draft,
    ) -> Option<(Value, Vec<[i64; 2]>)> {
        let &Look { window, image } = self.looks.get(id)?;
        let window = [hit, window].into_iter().flatten().find(|window| self.whole_images.contains_key(window));
        if window.is_none() {
            draft.warn("a pixel is counted from the screen's corner, since its window was not observed alone".into());
        }
        let origin =
            |image: Option<Placement>| image.map_or([0, 0], |image| [image.origin_x, image.origin_y]).map(f64::from);
        let (corner, scale) =
            (origin(window.map(|window| self.whole_images[&window])), image.map_or(1.0, |image| image.scale));
        let counted = |pixel: &[f64; 2]| {
            [0, 1].map(|axis| (origin(image)[axis] + pixel[axis] / scale - corner[axis]).round() as i64)
        };
        let look = json!({ "handle": window.map(|window| self.handle(window, draft)), "max_size": 0 });
        let step = draft.add_step("vm_observe", look);
        Some((draft.reference(step, "observation_id"), pixels.iter().map(counted).collect()))
    }

    fn by_pixel(&mut self, aim: &Aim, id: &str, hit: Option<Handle>, draft: &mut Draft) -> Value {
        let counted = self.by_pixels(&[[aim.x, aim.y].map(Option::unwrap_or_default)], id, hit, draft);
        counted
            .map_or(Value::Null, |(id, pixels)| json!({ "observation_id": id, "x": pixels[0][0], "y": pixels[0][1] }))
    }

    /// Returns the arguments that give a drag's `via`, if those are pixels of an observation.
    fn by_way(&mut self, drag: &Value, record: &CallRecord, draft: &mut Draft) -> Option<Map<String, Value>> {
        let Way { observation_id, from, to, via } = peek(drag);
        let of_an_end = [from, to].into_iter().find_map(|end| end.observation_id.filter(|_| end.x.is_some()));
        let id = observation_id.or(of_an_end).filter(|_| !via.is_empty())?;
        let pixels = Vec::from_iter(via.iter().map(|pixel| [pixel.x, pixel.y].map(f64::from)));
        let (id, pixels) = self.by_pixels(&pixels, &id, peek::<Sight>(&record.result).handle(), draft)?;
        Some([("observation_id".into(), id), ("via".into(), json!(pixels))].into_iter().collect())
    }

    /// `outer_id` is the observation that a drag names for both its ends.
    fn replace(&mut self, part: &mut Value, outer_id: Option<&str>, record: &CallRecord, draft: &mut Draft) {
        let (aim, sight): (Aim, Sight) = (peek(part), peek(&record.result));
        let id = aim.observation_id.as_deref().or(outer_id).filter(|_| aim.handle.is_none() || outer_id.is_none());
        let lasting = match (id, aim.index) {
            (Some(_), Some(index)) => Description::deserialize(&record.indexes[index.to_string()])
                .map_or(Value::Null, |control| self.by_selector(control, draft)),
            (Some(id), None) if aim.x.is_some() => self.by_pixel(&aim, id, sight.handle(), draft),
            (Some(id), None) => {
                let window = self.looks.get(id).and_then(|look| look.window);
                json!({ "handle": window.map(|window| self.handle(window, draft)) })
            }
            (None, _) => Value::Null,
        };
        if id.is_none() && aim.x.is_some() && sight.unchecked.is_some() {
            draft.warn(format!("call {} ({}) names a pixel of the screen", record.number, record.tool));
        }
        let Some(fields) = part.as_object_mut() else { return };
        if let Value::Object(mut lasting) = lasting {
            lasting.retain(|_, value| !value.is_null());
            fields.retain(|name, _| !["observation_id", "index", "handle", "pid"].contains(&name.as_str()));
            fields.retain(|name, _| !lasting.contains_key(name));
            lasting.append(fields);
            *fields = lasting;
            return;
        }
        for name in PASSED_ON {
            if let Some(value) = fields.get_mut(name) {
                *value = self.passed_on(name, value, draft);
            }
        }
    }

    pub fn make_lasting(&mut self, arguments: &mut Value, record: &CallRecord, draft: &mut Draft) {
        self.learn_window(peek::<Sight>(&record.result).window.unwrap_or_default());
        let is_drag = arguments["from"].is_object();
        let way = self.by_way(arguments, record, draft);
        let shared = arguments.as_object_mut().filter(|_| is_drag).and_then(|own| own.shift_remove("observation_id"));
        for name in ["from", "to", "expect"] {
            if let Some(part) = arguments.get_mut(name).filter(|part| part.is_object()) {
                let outer_id = shared.as_ref().and_then(Value::as_str).filter(|_| name != "expect");
                self.replace(part, outer_id, record, draft);
            }
        }
        self.replace(arguments, None, record, draft);
        arguments.as_object_mut().into_iter().zip(way).for_each(|(fields, way)| fields.extend(way));
    }
}

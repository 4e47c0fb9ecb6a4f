//! One `[vm.NAME]` table of the config, and the checks of values that several kinds share.

use crate::settings::{Display, SCALES, USUAL_SCREEN, parse_screen};
use crate::toml_file::Problem;
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer};
use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};
use toml::Spanned;
use toml::de::DeValue;

/// A value that the table may leave out. It knows its place in the file, so that a complaint can name the line.
pub type Key<T> = Option<Spanned<T>>;

pub struct Table<'a> {
    pub name: &'a Spanned<String>,
    /// The folder of the config file, from which relative paths count.
    pub folder: &'a Path,
    pub(crate) content: &'a Spanned<DeValue<'a>>,
}

impl Table<'_> {
    /// Reads the table into a structure that has one [`Key`] for each setting.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        Ok(T::deserialize(self.content.clone().into_deserializer())?)
    }

    /// The complaint for a table that lacks a required setting.
    pub fn lacks(&self, what: &str) -> Problem {
        Problem(self.name.span(), format!("`{}` needs {what}", self.name.get_ref()))
    }

    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        resolve(self.folder, path)
    }
}

/// Makes a path absolute. A leading `~` stands for the home folder, and no `..` is left.
pub fn resolve(folder: &Path, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    let in_home = path.strip_prefix("~").ok().zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
    let mut resolved = PathBuf::new();
    for component in in_home.unwrap_or_else(|| folder.join(path)).components() {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            other => resolved.push(other),
        }
    }
    resolved
}

pub fn value<T>(key: Key<T>) -> Option<T> {
    key.map(Spanned::into_inner)
}

pub fn within(name: &str, number: Key<u32>, range: RangeInclusive<u32>) -> Result<Option<u32>, Problem> {
    match number {
        Some(number) if !range.contains(number.get_ref()) => {
            Err(Problem(number.span(), format!("{name} must be from {} to {}", range.start(), range.end())))
        }
        number => Ok(value(number)),
    }
}

pub fn screen(text: Key<String>) -> Result<(u16, u16), Problem> {
    let Some(text) = text else { return Ok(USUAL_SCREEN) };
    parse_screen(text.get_ref()).map_err(|problem| Problem(text.span(), format!("screen {problem}")))
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DisplayName {
    X11,
    Wayland,
}

pub fn display(name: Key<DisplayName>, scale: Key<f64>) -> Result<Display, Problem> {
    let is_wayland = matches!(value(name), Some(DisplayName::Wayland));
    match scale {
        None if is_wayland => Ok(Display::Wayland { scale: 1.0 }),
        None => Ok(Display::X11),
        Some(scale) if !is_wayland => Err(Problem(scale.span(), "scale needs `display = \"wayland\"`".into())),
        Some(scale) if SCALES.contains(scale.get_ref()) => Ok(Display::Wayland { scale: scale.into_inner() }),
        Some(scale) => Err(Problem(scale.span(), format!("scale must be from {} to {}", SCALES.start(), SCALES.end()))),
    }
}

/// The names of the fields of `T`, so that a kind declares each key of its table only once.
pub fn keys_of<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut keys: &[&str] = &[];
    let _ = T::deserialize(FieldNames(&mut keys));
    keys
}

/// Serde tells a deserializer which fields a structure has. This one notes them, and then gives up.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there are no values to read"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

pub fn ports(key: Key<Vec<i64>>) -> Result<Vec<u16>, Problem> {
    let Some(listed) = key else { return Ok(Vec::new()) };
    let ports = listed.get_ref().iter().map(|port| crate::grants::parse_port(&port.to_string()));
    ports.collect::<Result<_, _>>().map_err(|problem| Problem(listed.span(), problem))
}

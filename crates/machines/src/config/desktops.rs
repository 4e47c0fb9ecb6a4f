//! The config's `[vm.NAME]` tables. This checks which keys a table has, and its kind then reads the values.

use crate::driver::{Kind, Settings, Table};
use crate::kinds;
use crate::toml_file::Problem;
use serde::Deserialize;
use serde::de::Error as _;
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use toml::Spanned;

const KIND_KEY: &str = "kind";

static KIND_NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| kinds::ALL.iter().map(|kind| kind.name).collect());

static ALL_KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut all = vec![KIND_KEY];
    for key in kinds::ALL.iter().flat_map(|kind| (kind.keys)()) {
        if !all.contains(key) {
            all.push(key);
        }
    }
    all
});

/// The part of a table that every kind has.
#[derive(Deserialize)]
#[serde(expecting = "a table such as [vm.work]")]
struct Header {
    kind: Option<Spanned<String>>,
}

fn problem_at(span: Range<usize>, error: toml::de::Error) -> Problem {
    Problem(span, Problem::from(error).1)
}

/// Names the kinds that have `key`. It uses their noun, such as "a VM", where every kind with that noun has the key.
fn owners_of(key: &str) -> String {
    let has_key = |kind: &&Kind| (kind.keys)().contains(&key);
    let (mut phrases, mut names) = (Vec::new(), Vec::new());
    for kind in kinds::ALL.iter().copied().filter(has_key) {
        let all_alike_have_it = kinds::ALL.iter().filter(|other| other.noun == kind.noun).all(has_key);
        match kind.noun.filter(|_| all_alike_have_it).map(String::from) {
            Some(noun) if phrases.contains(&noun) => {}
            Some(noun) => phrases.push(noun),
            None => names.push(format!("`{}`", kind.name)),
        }
    }
    phrases.extend((!names.is_empty()).then(|| format!("the kind {}", names.join(" or "))));
    phrases.join(" or ")
}

pub fn read(table: &Table) -> Result<Arc<dyn Settings>, Problem> {
    use toml::de::Error;
    let Header { kind } = table.read()?;
    let keys = table.content.get_ref().as_table().into_iter().flat_map(|entries| entries.keys());
    let mut keys: Vec<(&str, _)> = keys.map(|key| (key.get_ref().as_ref(), key.span())).collect();
    keys.sort_by_key(|(_, span)| span.start);
    if let Some((key, span)) = keys.iter().find(|(key, _)| !ALL_KEYS.contains(key)) {
        return Err(problem_at(span.clone(), Error::unknown_field(key, &ALL_KEYS)));
    }
    let name = kind.ok_or_else(|| problem_at(table.content.span(), Error::missing_field(KIND_KEY)))?;
    let kind = kinds::named(name.get_ref())
        .ok_or_else(|| problem_at(name.span(), Error::unknown_variant(name.get_ref(), &KIND_NAMES)))?;
    if let Some((key, span)) = keys.iter().find(|(key, _)| *key != KIND_KEY && !(kind.keys)().contains(key)) {
        return Err(Problem(span.clone(), format!("only {} has this setting", owners_of(key))));
    }
    let absent = |system| Problem(table.name.span(), format!("this kind exists only on {system}"));
    kind.driver.map_err(absent)?.read_config(table)
}

#[cfg(test)]
mod tests {
    use super::owners_of;

    #[test]
    fn a_stray_key_is_blamed_on_the_kinds_that_have_it() {
        assert_eq!(owners_of("mounts"), "a sandbox");
        assert_eq!(owners_of("scale"), "a sandbox or the kind `kubernetes`");
        assert_eq!(owners_of("screen"), "a sandbox or the kind `qemu` or `kubernetes`");
        assert_eq!(owners_of("cpus"), "the kind `qemu` or `kubernetes`");
        assert_eq!(owners_of("uri"), "the kind `libvirt`");
        assert_eq!(owners_of("agent"), "a VM");
    }
}

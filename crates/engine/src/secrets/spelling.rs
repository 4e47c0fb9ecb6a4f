//! Finds a secret also where an app has escaped it for a URL, a page, JSON, Markdown or a log.

use deskglove_model::keys::SOME_SYMBOL;
use deskglove_model::protocol::Secret;
use deskglove_model::text::quoted;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

/// A longer secret is a key or a token. It is looked for only as it stands and in quotes.
const LONGEST_SPELT_CHARS: usize = 256;
/// Common keyboard layouts have these symbols on shifted keys, besides ASCII.
const OTHER_SHIFTED_SYMBOLS: &str = "£§°µ¬¿·ç№¤";
const NAMED_ENTITIES: [(char, &str); 5] =
    [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&apos;")];

type Ways = Cow<'static, [String]>;

/// The ways to write a symbol that is not known, as from a shifted digit. There are hundreds, so all secrets share them.
static ANY_SYMBOL: LazyLock<Vec<String>> = LazyLock::new(|| ways_to_write(SOME_SYMBOL));

pub struct Spellings {
    pub secret: Secret,
    /// The desktop has had this secret before, so its next agent may be told.
    pub is_from_an_agent: bool,
    /// The secret as it stands between the quotes of an outline or a message.
    pub in_quotes: String,
    /// The ways to write each of its characters. This is empty if none of them is ever escaped.
    characters: Vec<Ways>,
}

fn between_quotes(text: &str) -> String {
    let quoted = quoted(text);
    quoted[1..quoted.len() - 1].to_owned()
}

/// The longest ways come first, so that `%` does not pass for `%25`.
fn ways_to_write(character: char) -> Vec<String> {
    let symbols = || ('!'..='~').filter(|c| !c.is_ascii_alphabetic()).chain(OTHER_SHIFTED_SYMBOLS.chars());
    let mut ways =
        if character == SOME_SYMBOL { symbols().flat_map(escapes_of).collect() } else { escapes_of(character) };
    ways.sort_by(|one, other| (other.len(), one).cmp(&(one.len(), other)));
    ways.dedup();
    ways
}

fn escapes_of(character: char) -> Vec<String> {
    let (plain, code) = (character.to_string(), u32::from(character));
    if character.is_ascii_alphanumeric() {
        return vec![plain];
    }
    let in_url: String = plain.bytes().map(|byte| format!("%{byte:02X}")).collect();
    let in_json: String = plain.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
    let mut ways = vec![in_url.to_lowercase(), in_url, in_json, format!("&#{code};"), format!("&#x{code:x};")];
    ways.extend(NAMED_ENTITIES.iter().filter(|(own, _)| *own == character).map(|(_, entity)| entity.to_string()));
    if !character.is_ascii() {
        // Python and C print bytes and characters in these ways.
        ways.push(plain.bytes().map(|byte| format!("\\x{byte:02x}")).collect());
        ways.push(plain.bytes().map(|byte| format!("\\{byte:o}")).collect());
        ways.push(if code <= 0xFF { format!("\\x{code:02x}") } else { format!("\\U{code:08x}") });
    }
    ways.push(plain.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect());
    ways.extend((character == ' ').then(|| "+".into()));
    ways.extend([format!("\\{plain}"), plain]);
    ways.extend(ways.iter().map(|way| between_quotes(way)).collect::<Vec<_>>());
    ways
}

impl Spellings {
    pub fn of(secret: Secret, is_from_an_agent: bool) -> Self {
        let text = &secret.text;
        let is_spelt = text.chars().count() <= LONGEST_SPELT_CHARS && !text.chars().all(|c| c.is_ascii_alphanumeric());
        let ways = |c| if c == SOME_SYMBOL { Cow::Borrowed(&ANY_SYMBOL[..]) } else { ways_to_write(c).into() };
        let characters = if is_spelt { text.chars().map(ways).collect() } else { Vec::new() };
        Self { in_quotes: between_quotes(text), characters, secret, is_from_an_agent }
    }

    /// Where the secret ends, if it starts at `start`.
    fn end_from(&self, text: &str, start: usize) -> Option<usize> {
        let skip = |end: usize, ways: &Ways| {
            ways.iter().find(|way| text[end..].starts_with(way.as_str())).map(|way| end + way.len())
        };
        self.characters.iter().try_fold(start, skip)
    }

    /// The two forms that a cut is looked for in.
    pub fn forms(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&*self.secret.text).chain((self.in_quotes != self.secret.text).then_some(&*self.in_quotes))
    }

    pub fn find_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> {
        let whole = self.forms().flat_map(|form| text.match_indices(form));
        let starts = self
            .characters
            .first()
            .into_iter()
            .flat_map(|ways| ways.iter())
            .flat_map(|way| text.match_indices(way.as_str()));
        let escaped = starts.filter_map(|(start, _)| Some(start..self.end_from(text, start)?));
        whole.map(|(start, form)| start..start + form.len()).chain(escaped)
    }
}

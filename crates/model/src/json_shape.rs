//! Measures JSON without parsing it, so that what is too big or too deep can be refused before it costs memory.

pub const MAX_REQUEST_BYTES: usize = 16 << 20;
const MAX_NESTING: usize = 32;
const MAX_VALUES: usize = 100_000;
const MAX_ID_BYTES: usize = 256;

#[derive(Default)]
pub struct Shape {
    pub bytes: usize,
    pub deepest: usize,
    /// Roughly how many values the JSON holds.
    pub values: usize,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The start of the outermost object's current member.
    member: Vec<u8>,
    id: Option<serde_json::Value>,
}

impl Shape {
    pub fn of(json: &[u8]) -> Self {
        let mut shape = Self::default();
        shape.feed(json);
        shape
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len();
        for &byte in bytes {
            let was_outermost = self.depth == 1;
            match (self.in_string, byte) {
                (true, _) if self.escaped => self.escaped = false,
                (true, b'\\') => self.escaped = true,
                (_, b'"') => self.in_string = !self.in_string,
                (false, b'{' | b'[') => {
                    (self.depth, self.values) = (self.depth + 1, self.values + 1);
                    self.deepest = self.deepest.max(self.depth);
                }
                (false, b'}' | b']' | b',') => {
                    if byte == b',' {
                        self.values += 1;
                    } else {
                        self.depth = self.depth.saturating_sub(1);
                    }
                    if was_outermost {
                        self.end_member();
                        continue;
                    }
                }
                _ => {}
            }
            if was_outermost && self.member.len() < MAX_ID_BYTES {
                self.member.push(byte);
            }
        }
    }

    fn end_member(&mut self) {
        let value =
            self.member.trim_ascii().strip_prefix(b"\"id\"").and_then(|rest| rest.trim_ascii().strip_prefix(b":"));
        self.id = value.and_then(|value| serde_json::from_slice(value).ok()).or(self.id.take());
        self.member.clear();
    }

    /// Says which limit of a request the JSON exceeds, if any.
    pub fn excess(&self) -> Option<String> {
        let limits = [
            (self.bytes, MAX_REQUEST_BYTES, "bytes"),
            (self.deepest, MAX_NESTING, "levels"),
            (self.values, MAX_VALUES, "values"),
        ];
        let (_, limit, unit) = limits.into_iter().find(|(count, limit, _)| count > limit)?;
        Some(format!("the request is over the limit of {limit} {unit}"))
    }

    /// The outermost object's `id`, which a refusal must repeat.
    pub fn id(&self) -> Option<&serde_json::Value> {
        self.id.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_hide_their_brackets_and_only_the_outer_id_counts() {
        let shape = Shape::of(br#"{"params": {"id": 1, "a": [["\"[[[,"]]}, "id" : "x,}", "b": 2}"#);
        assert_eq!((shape.deepest, shape.values, shape.id()), (4, 7, Some(&"x,}".into())));
    }
}

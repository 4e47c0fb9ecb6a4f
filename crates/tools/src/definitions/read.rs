use crate::parts::paging::{Page, fit};
use crate::parts::target::{Named, Target, window_required};
use crate::prelude::*;
use deskglove_model::cells::CellRange;
use deskglove_model::control::SourceId;
use deskglove_model::protocol::act::USUAL_PATIENCE_MS;
use deskglove_model::protocol::observe::{self, Content, Elements, Source};

/// Read a control's whole text, or a window's: its main document, a browser page as Markdown, or else all that it shows. With
/// range, the cells of a table or sheet.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Read {
    #[serde(flatten)]
    pub target: Target,
    /// Such as "A1:C10"; at most 10,000 cells.
    pub range: Option<String>,
    /// In a browser launched with inspect: a CSS selector. Each match gives its text or value on a line.
    #[schemars(length(max = 2000))]
    pub css: Option<String>,
    /// With css: read this attribute instead.
    pub attribute: Option<String>,
    /// As in vm_observe.
    pub ocr: Option<bool>,
    /// The next_offset of the call before.
    #[serde(default)]
    pub offset: usize,
    #[serde(default = "default_max_chars")]
    #[schemars(range(min = 1, max = 4_000_000))]
    pub max_chars: usize,
    /// Wait for a selector's match; default 5,000.
    #[schemars(range(max = 600_000))]
    pub timeout_ms: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ReadOutput {
    /// One page of the text.
    Text {
        #[serde(flatten)]
        page: Page,
        /// What the text was read from. It is `pixels` if some or all of it was [recognised](sight.md).
        source: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        incomplete_because: Option<String>,
    },
    /// With `range`, the cells.
    Cells {
        /// The range is cut to the table's size.
        rows: Vec<Vec<String>>,
        #[serde(default, skip_serializing_if = "is_false")]
        truncated: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        next: Option<OwnText>,
    },
}

impl ReadOutput {
    /// The text as a scenario's check sees it. Cells have tabs between them, and each row is a line.
    pub fn into_text(self) -> String {
        match self {
            Self::Text { page, .. } => page.text,
            Self::Cells { rows, .. } => rows.iter().map(|row| row.join("\t")).collect::<Vec<_>>().join("\n"),
        }
    }
}

impl Definition for Read {
    type Output = ReadOutput;
    const NAME: &str = "vm_read";
    const TITLE: &str = "Read text";
    const ACCESS: Access = Access::Looks;

    fn check(&self) -> Result<()> {
        match &self.css {
            None if self.attribute.is_some() => Err(Error::invalid("css", "is required with attribute")),
            Some(_) if self.target.names_control() || self.range.is_some() => {
                Err(Error::invalid("css", "takes a window alone, with no control and no range"))
            }
            _ => Ok(()),
        }
    }

    fn reading(call: &CallRecord) -> Option<Reading> {
        call.output::<ReadOutput>().map(|output| Reading::Control(output.into_text()))
    }
}

impl DesktopTool for Read {
    async fn run(mut self, context: &Context<'_>) -> Result<Self::Output> {
        let source = match self.target.resolve(context)? {
            Named::Window(window) => Source::Window(window),
            Named::Control(control) => Source::Control(control),
            Named::Nothing | Named::Selector(_) => return Err(window_required()),
        };
        let range = self.range.as_deref().map(CellRange::parse).transpose()?;
        if range.is_some() && self.offset > 0 {
            return Err(Error::invalid("offset", "does not go with range"));
        }
        let elements = self.css.map(|css| Elements { css, attribute: self.attribute });
        let (content, _) = context
            .ask(
                observe::Read { source, range, elements, timeout_ms: self.timeout_ms, ocr: self.ocr },
                self.timeout_ms.unwrap_or(USUAL_PATIENCE_MS),
            )
            .await?;
        Ok(match content {
            Content::Text { text, source, incomplete } => {
                let page = Page::of::<Self>(context, text, self.offset, self.max_chars);
                ReadOutput::Text { page, source, incomplete_because: incomplete }
            }
            Content::Seen { text, incomplete } => {
                let page = Page::of::<Self>(context, text, self.offset, self.max_chars);
                ReadOutput::Text { page, source: SourceId::Pixels.name().into(), incomplete_because: Some(incomplete) }
            }
            Content::Cells { range, mut rows } => {
                let truncated = fit(&mut rows, &mut self.max_chars, json_chars);
                let first_left = range.rows.start().saturating_add(rows.len() as i32);
                let rest = CellRange { rows: first_left..=*range.rows.end(), ..range };
                let next = format!("call vm_read with range \"{rest}\", or a larger max_chars, for the rest");
                ReadOutput::Cells { rows, truncated, next: truncated.then(|| next.into()) }
            }
        })
    }
}

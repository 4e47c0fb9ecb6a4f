use crate::parts::target::{Named, Selector, Target, window_required};
use crate::prelude::*;
use deskglove_engine::blocking;
use deskglove_files::{Folder, Staged, open_regular, read_up_to};
use deskglove_model::error::IoContext;
use deskglove_model::image::{Bitmap, Comparison};
use deskglove_model::protocol::observe::{Picture, Pictured, Source};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const MAX_PNG_BYTES: usize = 64 << 20;
/// An update waits only this long for the stored picture to come true after all.
const TIME_BEFORE_AN_UPDATE: Duration = Duration::from_secs(2);

/// Wait until a window or control is still and looks like a PNG on the host, or with update store that PNG. A mismatch is
/// satisfied false, with the actual picture, the expected one and their difference.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct LooksLike {
    #[serde(flatten)]
    pub target: Target,
    /// A .png under a host dir.
    pub host_path: HostPath,
    /// The share of pixels that may differ: 0.01 is 1%.
    #[serde(default)]
    pub tolerance: f64,
    /// Controls that are left out, such as a clock. Each selector may match any number.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub mask: Vec<Selector>,
    /// Write the PNG if it is missing or does not match.
    #[serde(default)]
    pub update: bool,
    #[serde(default = "default_of::<5000>")]
    #[schemars(range(max = 600_000))]
    pub timeout_ms: u64,
}

/// How the pictures compare. See [picture checks](scenarios.md#pictures).
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct LooksLikeOutput {
    pub satisfied: bool,
    /// Why it is not satisfied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<OwnText>,
    pub host_path: OwnText,
    /// Null where nothing was compared.
    pub different_pixels: Option<u64>,
    /// How many controls the masks matched.
    pub masked: usize,
    /// The PNG was written.
    pub updated: bool,
    /// What the PNGs before these fields show: `actual`, `expected` and `difference`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<OwnText>,
}

impl Definition for LooksLike {
    type Output = LooksLikeOutput;
    const NAME: &str = "vm_looks_like";
    const TITLE: &str = "Compare with a picture";
    const ACCESS: Access = Access::Exports;
    const SET: Set = Set::Inspect;

    fn check(&self) -> Result<()> {
        if !self.host_path.to_lowercase().ends_with(".png") {
            return Err(Error::invalid("host_path", "must end in .png"));
        }
        if !(0.0..1.0).contains(&self.tolerance) {
            return Err(Error::invalid("tolerance", "is a share of the pixels, from 0 to below 1; 0.01 is 1%"));
        }
        self.mask.iter().try_for_each(Selector::check)?;
        if self.mask.iter().any(|selector| selector.for_agent().is_empty()) {
            return Err(Error::invalid("mask", "has a selector that names no control"));
        }
        self.target.check()
    }

    fn is_an_assertion(_: &CallRecord) -> bool {
        true
    }

    fn reading(_: &CallRecord) -> Option<Reading> {
        Some(Reading::Picture)
    }
}

/// A file that is no picture is an error even for an update, which would otherwise replace it.
fn stored_picture(path: &Path) -> Result<Option<Bitmap>> {
    if !path.exists() {
        return Ok(None);
    }
    let png = read_up_to(open_regular(path)?, MAX_PNG_BYTES).doing(format_args!("cannot read {path:?}"))?;
    let no_png =
        |_| Error::invalid("host_path", format_args!("{path:?} is no PNG that can be read; mend or remove it"));
    Bitmap::decode(&png).map(Some).map_err(no_png)
}

fn store(path: PathBuf, png: &[u8]) -> Result<()> {
    Folder(path.parent().unwrap_or(&path).into()).make_folder("")?;
    let mut staged = Staged::beside(&path)?;
    staged.append(png).and_then(|()| staged.put_in_place())
}

/// Says how the pictures differ, unless they are alike.
fn mismatch(expected: &Bitmap, actual: &Bitmap, comparison: &Comparison, tolerance: f64) -> Option<String> {
    let size = |picture: &Bitmap| format!("{}x{}", picture.rect().width(), picture.rect().height());
    let &Comparison { different, compared, .. } = comparison;
    let share = different as f64 / compared.max(1) as f64;
    match compared {
        _ if size(expected) != size(actual) => Some(format!("its size is {}, not {}", size(actual), size(expected))),
        0 => Some("all of it is masked, so nothing could be compared".into()),
        _ => (share > tolerance).then(|| {
            format!("{different} pixels differ ({:.2}%), and the tolerance is {:.2}%", 100.0 * share, 100.0 * tolerance)
        }),
    }
}

impl DesktopTool for LooksLike {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let path = context.caller.host_dirs.resolve(&*self.host_path)?;
        if self.update {
            context.caller.host_dirs.check_writable(&path)?;
        }
        let to_read = path.clone();
        let expected = blocking(move |_| stored_picture(&to_read)).await?;
        let (began, timeout) = (Instant::now(), Duration::from_millis(self.timeout_ms));
        let patience = if self.update { timeout.min(TIME_BEFORE_AN_UPDATE) } else { timeout };
        loop {
            let source = match self.target.resolve(context)? {
                Named::Window(window) => Source::Window(window),
                Named::Control(control) => Source::Control(control),
                Named::Nothing | Named::Selector(_) => return Err(window_required()),
            };
            let timeout_ms = timeout.saturating_sub(began.elapsed()).as_millis() as u64;
            let request = Picture { source, masks: self.mask.iter().map(Selector::for_agent).collect(), timeout_ms };
            let (Pictured { is_still, masked }, png) = context.ask(request, timeout_ms).await?;
            let idle_mask = masked
                .iter()
                .position(|count| *count == 0)
                .map(|position| format!("; mask {} matches no control", position + 1));
            let masked = masked.into_iter().fold(0, usize::saturating_add);
            let (actual, stored) = (Bitmap::decode(&png)?, expected.clone());
            let (actual, comparison) = blocking(move |_| {
                let comparison = stored.map(|stored| Comparison::of(&stored, &actual));
                Ok((actual, comparison))
            })
            .await?;
            let compared = expected.as_ref().zip(comparison.as_ref());
            let reason = match compared {
                _ if !is_still => Some("it does not come to rest; mask the controls that keep changing".into()),
                Some((expected, comparison)) => mismatch(expected, &actual, comparison, self.tolerance),
                None => Some("there is no such picture yet; write it with update, or --update-screenshots".into()),
            };
            // A caret blinks, and an app may only just have been told to change, so a later picture may match.
            if reason.is_some() && compared.is_some() && began.elapsed() < patience {
                continue;
            }
            let (host_path, different_pixels) =
                (path.to_string_lossy().as_ref().into(), comparison.as_ref().map(|it| it.different));
            let mut output =
                LooksLikeOutput { satisfied: true, host_path, different_pixels, masked, ..Default::default() };
            if reason.is_some() && self.update && is_still {
                blocking(move |_| store(path, &png)).await?;
                output.updated = true;
            } else if let Some(reason) = reason {
                (output.satisfied, output.reason, output.images) =
                    (false, Some((reason + &idle_mask.unwrap_or_default()).into()), vec!["actual".into()]);
                context.attach_image(png);
                for (name, picture) in [("expected", expected), ("difference", comparison.and_then(|it| it.difference))]
                {
                    let Some(picture) = picture else { continue };
                    context.attach_image(blocking(move |_| picture.to_png()).await?);
                    output.images.push(name.into());
                }
            }
            return Ok(output);
        }
    }
}

use crate::parts::after::ObserveAfter;
use crate::parts::command::Surroundings;
use crate::parts::observation::Observation;
use crate::prelude::*;
use deskglove_machines::AgentSource;
use deskglove_model::protocol::observe::{Observe, Scope};
use deskglove_model::protocol::system::{self, FoundBy};
use deskglove_model::window::WindowRef;

/// In a sandbox, a browser would otherwise wait for a password for a new keyring before it loads any page.
const WITHOUT_PROMPTS: [&str; 2] = ["--password-store=basic", "--no-first-run"];
const BROWSERS: [&str; 5] = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge"];

/// Start an app, detached, and wait for its window. No shell is involved. Its job_id gives its output and exit.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Launch {
    /// A program, an installed app's name or id in any language, a document or a URI.
    #[schemars(length(max = 8192))]
    pub path: String,
    #[serde(default)]
    #[schemars(length(max = 1000))]
    pub args: Vec<String>,
    #[serde(flatten)]
    pub surroundings: Surroundings,
    /// 0 does not wait.
    #[serde(default = "default_of::<60_000>")]
    #[schemars(range(max = 600_000))]
    pub wait_window_ms: u64,
    /// For a Chromium browser or Electron app: serve its DOM, and report its pages' errors.
    #[serde(default)]
    pub inspect: bool,
    /// Default: none. interactive saves a call of vm_observe.
    pub observe_after: Option<ObserveAfter>,
    /// Leave out of the result what repeats the call or went as usual. It saves most of its tokens.
    #[serde(default)]
    pub brief: bool,
}

/// The app's process and window. Without a window in time, the error is `no_window` with the `pid`, the `job_id` and the
/// `output` so far, and the program keeps running.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct LaunchOutput {
    /// The window's process.
    pub pid: u32,
    /// For vm_job, which gives the app's output and how it ended.
    pub job_id: OwnText,
    #[serde(flatten)]
    pub window: Option<LaunchedWindow>,
    pub elapsed_ms: u64,
    /// The process that was started, where it differs from `pid`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launcher_pid: Option<u32>,
    /// `path` was no program, so the window is that of the app which opens such files. Only Linux tells this.
    #[serde(default, skip_serializing_if = "is_false")]
    pub opened_as_document: bool,
    /// With `inspect`, the errors that its pages have had so far.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub page_errors: Vec<String>,
    /// Present where `inspect` had no effect, or the window could not be observed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<OwnText>,
    /// With `observe_after`, an observation of the window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Observation>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LaunchedWindow {
    pub handle: Handle,
    pub title: String,
    pub class: String,
    pub found_by: FoundBy,
}

impl Definition for Launch {
    type Output = LaunchOutput;
    const NAME: &str = "vm_launch";
    const TITLE: &str = "Launch an app";
    const ACCESS: Access = Access::Operates;
    const STARTS_PROGRAMS: bool = true;

    fn check(&self) -> Result<()> {
        if self.path.trim().is_empty() {
            return Err(Error::invalid("path", "is empty"));
        }
        self.surroundings.check()
    }
}

async fn observe(context: &Context<'_>, window: Handle, after: ObserveAfter) -> Result<Option<Observation>> {
    if after == ObserveAfter::None {
        return Ok(None);
    }
    let scope = Some(Scope::Window(WindowRef::Handle(window)));
    let request = Observe { scope, within: None, screenshot: after.screenshot(None), tree: after.tree(None) };
    let (observed, png) = context.ask(request, 0).await?;
    Observation::present(context, observed, png, after.style()).map(Some)
}

impl DesktopTool for Launch {
    async fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let Self { path, mut args, surroundings, wait_window_ms, inspect, observe_after, .. } = self;
        let name = path.rsplit('/').next().unwrap_or(&path).to_lowercase();
        let is_browser = inspect || BROWSERS.contains(&name.as_str());
        if is_browser && context.desktop.identity().capabilities.agent == AgentSource::StartedWithDesktop {
            let is_given = |flag: &str| args.iter().any(|arg| arg.split('=').next() == flag.split('=').next());
            args.extend(Vec::from_iter(WITHOUT_PROMPTS.into_iter().filter(|flag| !is_given(flag)).map(String::from)));
        }
        let request = system::Launch { path, args, surroundings: surroundings.for_agent(), wait_window_ms, inspect };
        let (
            system::Launched {
                pid,
                job_id,
                window,
                opens_a_document,
                page_errors,
                output,
                elapsed_ms,
                not_inspectable,
            },
            _,
        ) = context.ask(request, wait_window_ms).await?;
        let Some((window, found_by)) = window else {
            let next = format!("call vm_wait with kind \"window_exists\" and pid {pid}, or vm_windows");
            if wait_window_ms == 0 {
                let (job_id, next) = (job_id.into(), Some(next.into()));
                return Ok(LaunchOutput {
                    pid,
                    job_id,
                    elapsed_ms,
                    opened_as_document: opens_a_document,
                    next,
                    ..Default::default()
                });
            }
            let reason = format!("the program was started, but showed no window within {wait_window_ms} ms");
            let mut error = Error::new(Code::NoWindow, reason).with_pid(pid).with_job_id(job_id);
            error.details.output = Some(output).filter(|output| !output.is_empty());
            return Err(error.or_dispatched(Dispatched::Yes).next(next));
        };
        let advice = "if this is a Chromium browser, launch it with a --user-data-dir of its own in args";
        let of_an_icon = window.is_tray_icon().then(|| {
            "the app shows only a tray icon so far; click it with this handle and its title as control_name".into()
        });
        // The app has started, so a failure to observe is only a warning.
        let after = observe(context, window.handle, observe_after.unwrap_or(ObserveAfter::None)).await;
        let unobserved = after.as_ref().err().map(|error| format!("no observation after the launch: {}", error.reason));
        Ok(LaunchOutput {
            pid: window.pid.unwrap_or(pid),
            job_id: job_id.into(),
            launcher_pid: window.pid.is_some_and(|own| own != pid).then_some(pid),
            window: Some(LaunchedWindow { handle: window.handle, title: window.title, class: window.class, found_by }),
            elapsed_ms,
            opened_as_document: opens_a_document,
            page_errors,
            next: not_inspectable.is_some().then(|| advice.into()).or(of_an_icon),
            warning: not_inspectable.map(|cause| format!("inspect had no effect: {cause}")).or(unobserved),
            after: after.unwrap_or_default(),
        })
    }
}

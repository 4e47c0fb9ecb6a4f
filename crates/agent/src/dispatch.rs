//! Hands each request to the part that serves it.

use crate::inspect::Sessions;
use crate::installation::{self, Installation};
use crate::secrets::Secrets;
use crate::system::{self, Jobs};
use crate::{Agent, RequestContext, WithImage, not_dispatched, wait, witness};
use deskglove_model::health::Check;
use deskglove_model::protocol::Request;
use deskglove_model::protocol::command::JobOutput;
use deskglove_model::protocol::port::ReplaceAgent;
use deskglove_model::protocol::system::DesktopStatus;
use deskglove_model::{Code, Dispatched, Error, Result, text};
use deskglove_platform::{Desktop, Processes, guest};
use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use std::sync::Arc;

const MAX_CLIPBOARD_CHARS: usize = 4_000_001;
const TIME_TO_REPLY: std::time::Duration = std::time::Duration::from_millis(200);

pub struct Server {
    open_desktop: Box<dyn Fn() -> Result<Desktop> + Send + Sync>,
    agent: Mutex<Option<Arc<Agent>>>,
    inspections: Sessions,
    processes: Box<dyn Processes>,
    jobs: Arc<Jobs>,
    pub(crate) secrets: Arc<Secrets>,
    /// Only an agent that was installed in a VM has an installation.
    pub(crate) installation: Option<Installation>,
    /// Each running request holds this lock for reading, so whoever gets it for writing knows that the agent is idle.
    pub(crate) at_work: RwLock<()>,
}

fn with_payload((reply, payload): WithImage<impl Serialize>) -> Result<WithImage<Box<RawValue>>> {
    let reply = to_raw_value(&reply).map_err(|error| Error::failed(format!("cannot encode a reply: {error}")))?;
    Ok((reply, payload))
}

fn plain(reply: impl Serialize) -> Result<WithImage<Box<RawValue>>> {
    with_payload((reply, Vec::new()))
}

impl Server {
    /// `open_desktop` is called when a request first needs the display, and again for as long as it fails.
    /// `processes` serves commands and files, which need no display.
    pub fn with_desktop(
        open_desktop: impl Fn() -> Result<Desktop> + Send + Sync + 'static,
        processes: Box<dyn Processes>,
    ) -> Self {
        Self {
            open_desktop: Box::new(open_desktop),
            agent: Mutex::default(),
            inspections: Sessions::default(),
            processes,
            jobs: Arc::default(),
            secrets: Arc::default(),
            installation: None,
            at_work: RwLock::default(),
        }
    }

    /// A server whose desktop is open already.
    pub(crate) fn of(agent: Agent, processes: Box<dyn Processes>) -> Self {
        let server = Self::with_desktop(|| Err(Error::failed("the desktop is open already")), processes);
        Self { jobs: agent.jobs.clone(), agent: Mutex::new(Some(Arc::new(agent))), ..server }
    }

    /// Makes this the server of an agent that is installed in a VM, and so can be replaced and restarted.
    pub fn installed_in_a_vm(self) -> Result<Self> {
        Ok(Self { installation: Some(Installation::own()?), ..self })
    }

    /// Starts a VM's agent again, unless that would cut work short.
    pub fn restart_if_idle(&self) {
        if let (Some(own), Some(_idle)) = (&self.installation, self.at_work.try_write()) {
            guest::restart(&own.program)
        }
    }

    fn replace(&self, request: &ReplaceAgent, content: &[u8]) -> Result<()> {
        let own =
            self.installation.as_ref().ok_or_else(|| Error::new(Code::Unsupported, "this agent is not a VM's"))?;
        installation::put(content, &own.program, &request.installation)?;
        let program = own.program.clone();
        std::thread::spawn(move || {
            std::thread::sleep(TIME_TO_REPLY);
            guest::restart(&program)
        });
        Ok(())
    }

    /// Opens the display on first use. Commands and files work without one.
    fn agent(&self) -> Result<Arc<Agent>> {
        match &mut *self.agent.lock() {
            Some(agent) => Ok(agent.clone()),
            closed => {
                let agent = Agent { jobs: self.jobs.clone(), ..Agent::new((self.open_desktop)()?) };
                Ok(closed.insert(Arc::new(agent)).clone())
            }
        }
    }

    /// Returns once a desktop that has just started is ready for its first app.
    pub fn warm_up(&self) -> Result<()> {
        self.agent()?.warm_up()
    }

    pub(crate) fn handle(&self, request: Request, context: &RequestContext) -> Result<WithImage<Box<RawValue>>> {
        self.serve_request(request, context).map_err(|error| witness::explain_missing_window(&self.jobs, error))
    }

    fn serve_request(&self, request: Request, context: &RequestContext) -> Result<WithImage<Box<RawValue>>> {
        let (budget, processes) = (&context.budget, &*self.processes);
        let agent = || self.agent().map(|agent| agent.seeing_through(context.recognizer.clone()));
        match request {
            Request::Status(_) => plain(match self.agent() {
                Ok(agent) => agent.status()?,
                Err(error) => DesktopStatus::NoDisplay(error.reason),
            }),
            Request::Diagnose(_) => plain(match self.agent() {
                Ok(agent) => agent.diagnose(budget),
                Err(error) => vec![Check::from_error("display", error)],
            }),
            Request::Fingerprint(_) => plain(deskglove_files::own_hash()?),
            Request::ReplaceAgent(replace) => plain(self.replace(&replace, context.payload)?),

            Request::Launch(launch) => plain(self.agent()?.launch(&launch, budget)?),
            Request::ListWindows(_) => plain(self.agent()?.list_windows(budget)?),
            Request::Observe(observe) => with_payload(agent()?.observe(&observe, budget)?),
            Request::Find(find) => plain(agent()?.find(&find, budget)?),
            Request::Read(read) => plain(agent()?.with_ocr(read.ocr).read(&read, budget)?),
            Request::Picture(picture) => with_payload(agent()?.picture(&picture, budget)?),
            Request::Act(act) => with_payload(agent()?.with_ocr(act.ocr).act(&act, context)?),
            Request::Arrange(arrange) => plain(self.agent()?.arrange(&arrange, context)?),
            Request::Wait(wait) => plain(match system::wait(processes, &wait, budget)? {
                Some(waited) => waited,
                None => agent()?.wait(&wait, &wait::AfterAction::default(), budget)?,
            }),

            Request::TreeChanges(request) => plain(agent()?.tree_changes(&self.inspections, &request, budget)?),
            Request::AwaitChange(request) => plain(agent()?.await_change(&self.inspections, &request, budget)?),
            Request::ReadProperties(request) => plain(agent()?.read_properties(&self.inspections, &request, budget)?),
            Request::EditProperty(request) => plain(agent()?.edit_property(&self.inspections, &request, context)?),

            Request::WatchScreen(request) => with_payload(self.agent()?.watch_screen(&request, budget)?),
            Request::Steer(request) => plain(self.agent()?.steer(&request, context)?),

            Request::GetClipboard(_) => {
                let content = self.agent()?.desktop.services.clipboard()?;
                plain(content.as_deref().map(|content| text::prefix(content, MAX_CLIPBOARD_CHARS)))
            }
            Request::SetClipboard(set) => {
                let services = &self.agent()?.desktop.services;
                set.secret.then(|| context.secrets.add(&set.text));
                services.set_clipboard(&set.text)?;
                plain(
                    services.clipboard().map_err(|error| error.or_dispatched(Dispatched::Yes))?.unwrap_or_default()
                        == set.text,
                )
            }
            Request::Notify(notify) => plain(self.agent()?.desktop.services.notify(&notify)?),
            Request::ListApps(list) => {
                plain(system::apps(processes, &list, self.agent().and_then(|agent| agent.desktop.windows.list())))
            }
            Request::ListProcesses(_) => plain(processes.list()),
            Request::Kill(kill) => plain(system::kill(processes, &self.jobs, &kill, budget)?),
            Request::Registry(registry) => plain(processes.registry(&registry)?),
            Request::Fetch(fetch) => plain(system::fetch(&fetch, budget)?),

            Request::Exec(exec) => plain(system::exec(processes, &exec, budget).map_err(not_dispatched)?),
            Request::StartJob(start) => plain(self.jobs.start(processes, &start.0, budget)?),
            Request::ReadJob(read) => {
                let agent = read.settle.then(|| self.agent().ok()).flatten();
                let is_frozen = agent.map_or(Ok(false), |agent| agent.await_rest(&read.job_id, budget))?;
                plain(JobOutput { is_frozen, ..self.jobs.read(&read, budget)? })
            }
            Request::ListJobs(_) => plain(self.jobs.list()),

            Request::Describe(paths) => {
                plain(paths.0.iter().map(|path| system::describe(processes, path, budget)).collect::<Vec<_>>())
            }
            Request::ReadFile(read) => plain(system::read_file(processes, &read)?),
            Request::ChangeFile(change) => plain(system::change_file(processes, &change, context.payload, budget)?),
            Request::FindFiles(find) => plain(system::find_files(processes, &find, budget)?),

            Request::Locate(path) => plain(system::locate(processes, &path.0)?),
            Request::ListTree(list) => plain(system::list_tree(&list, budget)?),
            Request::ProbeFiles(probe) => plain(system::probe_files(&probe, budget)),
            Request::MakeFolders(make) => plain(system::make_folders(&make)),
            Request::UploadFiles(upload) => plain(context.uploads.receive_files(&upload, context.payload, budget)?),
            Request::Upload(upload) => plain(context.uploads.receive(&upload, context.payload)?),
            Request::EndTransfer(end) => {
                context.uploads.end(end.0);
                plain(())
            }
            Request::DownloadFiles(download) => with_payload(system::download_files(&download)),
            Request::Download(download) => with_payload(system::download(&download)?),
            Request::ApplyMirror(apply) => plain(context.uploads.apply_mirror(&apply, budget)?),
        }
    }
}

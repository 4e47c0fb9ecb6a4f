//! Pixels and input through a remote-desktop session: Mutter's own on GNOME, and the portals' elsewhere.
//!
//! A session starts when it is first needed. It ends after a while without use, but only if the next one can start
//! without asking the user.

mod input;
#[allow(unsafe_code, reason = "libxkbcommon is loaded when it is needed")]
mod layout_symbols;
mod mutter;
#[allow(unsafe_code, reason = "PipeWire is loaded when it is needed")]
mod pipewire;
mod pod;
mod portal;
mod session;

pub use input::RemoteInput;

use super::compositor::Compositor;
use super::layout::Layout;
use super::pixels::Canvas;
use super::screen::Capture;
use deskglove_model::health::Check;
use deskglove_model::{Code, Dispatched, Error, Point, Rect, Result};
use futures_util::FutureExt;
use parking_lot::Mutex;
use pipewire::Video;
use session::{CALL_TIMEOUT, Event, Session, failed};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tracing::debug;

/// How long one call waits for the user's answer, and how long the question stays.
const CONSENT_PATIENCE: Duration = Duration::from_secs(15);
const CONSENT_TIMEOUT: Duration = Duration::from_secs(600);
const IDLE_LIMIT: Duration = Duration::from_secs(60);

struct Running {
    session: Box<dyn Session>,
    /// The monitors that the session was started for. If they change, another session is needed.
    outputs: Vec<(Rect, (i32, i32))>,
    videos: Mutex<Vec<Video>>,
    used_at: Mutex<Instant>,
}

#[derive(Default)]
enum State {
    #[default]
    Stopped,
    Starting(JoinHandle<Result<Running>>),
    Running(Arc<Running>),
    /// The user said no, and is not asked again.
    Refused(Error),
}

#[derive(Clone)]
pub struct Remote {
    compositor: Arc<Compositor>,
    runtime: Arc<Runtime>,
    token_file: Option<PathBuf>,
    state: Arc<tokio::sync::Mutex<State>>,
}

fn outputs_of(layout: &Layout) -> Vec<(Rect, (i32, i32))> {
    layout.outputs.iter().map(|output| (output.logical, output.mode)).collect()
}

impl Remote {
    pub fn new(compositor: Arc<Compositor>, runtime: Arc<Runtime>, state_folder: Option<PathBuf>) -> Self {
        Self {
            compositor,
            runtime,
            token_file: state_folder.map(|folder| folder.join("portal-token")),
            state: Arc::default(),
        }
    }

    fn call<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.runtime.block_on(async { timeout(CALL_TIMEOUT, work).await }).map_err(|_| failed("it does not answer"))?
    }

    async fn start(layout: Layout, token_file: Option<PathBuf>) -> Result<Running> {
        // The session gets a connection of its own, so that it ends with that connection whatever goes wrong.
        let bus = zbus::Connection::session().await.map_err(failed)?;
        let is_mutter = mutter::is_offered(&bus).await;
        debug!(is_mutter, "starting a remote-desktop session: Mutter's own if it is on the bus, else a portal's");
        let session: Box<dyn Session> = match is_mutter {
            true => Box::new(mutter::Mutter::start(bus, &layout).await?),
            false => Box::new(portal::Portal::start(bus, &layout, token_file.as_deref()).await?),
        };
        Ok(Running { session, outputs: outputs_of(&layout), videos: Mutex::default(), used_at: Instant::now().into() })
    }

    async fn end_in_time(state: Arc<tokio::sync::Mutex<State>>, running: Arc<Running>) {
        let idle = async {
            while !running.session.starts_again_unasked() || running.used_at.lock().elapsed() < IDLE_LIMIT {
                tokio::time::sleep(IDLE_LIMIT / 10).await;
            }
        };
        tokio::select! {
            () = idle => debug!("closing the remote-desktop session, which is idle"),
            () = running.session.ended() => debug!("the remote-desktop session has ended"),
        }
        let mut state = state.lock().await;
        if matches!(&*state, State::Running(current) if Arc::ptr_eq(current, &running)) {
            *state = State::Stopped;
        }
        let _ = timeout(CALL_TIMEOUT, running.session.close()).await;
    }

    async fn running(&self, layout: Layout) -> Result<Arc<Running>> {
        let mut state = self.state.lock().await;
        if let State::Running(running) = &*state
            && running.outputs != outputs_of(&layout)
        {
            debug!("closing the remote-desktop session, since the monitors have changed");
            let _ = timeout(CALL_TIMEOUT, running.session.close()).await;
            *state = State::Stopped;
        }
        if let State::Stopped = *state {
            let starting = timeout(CONSENT_TIMEOUT, Self::start(layout, self.token_file.clone()));
            *state = State::Starting(tokio::spawn(async { starting.await.map_err(|_| failed("no one answered"))? }));
        }
        if let State::Starting(starting) = &mut *state {
            match starting.await.map_err(failed).flatten().map(Arc::new) {
                Ok(running) => {
                    tokio::spawn(Self::end_in_time(self.state.clone(), running.clone()));
                    *state = State::Running(running);
                }
                Err(error) => {
                    debug!(code = ?error.code, "the remote-desktop session did not start");
                    *state =
                        if error.code == Code::NotAllowed { State::Refused(error.clone()) } else { State::Stopped };
                    return Err(error);
                }
            }
        }
        match &*state {
            State::Running(running) => Ok(running.clone()),
            State::Refused(error) => Err(error.clone()),
            State::Stopped | State::Starting(_) => Err(failed("it did not start")),
        }
    }

    fn session(&self) -> Result<Arc<Running>> {
        let starting = self.running(self.compositor.layout()?);
        let running = self.runtime.block_on(async { timeout(CONSENT_PATIENCE, starting).await }).map_err(|_| {
            Error::new(Code::SessionUnusable, "the desktop is asking its user whether to share the screen and input")
                .next("ask the user to allow it in that dialog, then repeat the call")
        });
        running
            .flatten()
            .inspect(|running| *running.used_at.lock() = Instant::now())
            .map_err(|error| error.or_dispatched(Dispatched::No))
    }

    fn send(&self, event: Event) -> Result<()> {
        self.call(self.session()?.session.send(event))
    }

    fn move_to(&self, point: Point) -> Result<()> {
        let (running, layout) = (self.session()?, self.compositor.layout()?);
        let mut places = running.session.streams().iter().map(|stream| layout.to_screen(stream.logical)).enumerate();
        let (stream, place) = places.find(|(_, place)| place.contains(point)).ok_or_else(|| {
            Error::new(
                Code::NotAllowed,
                format!("({}, {}) lies on no monitor that the user has shared", point.x, point.y),
            )
            .or_dispatched(Dispatched::No)
        })?;
        // The pointer aims a quarter into the pixel, so that rounding either way stays in it.
        let fraction = |at: i32, length: i32| (f64::from(at) + 0.25) / f64::from(length);
        self.send(Event::Move {
            stream,
            x: fraction(point.x - place.left, place.width()),
            y: fraction(point.y - place.top, place.height()),
        })
    }

    /// Reports how a session would start. It starts none, and so asks the user nothing.
    fn diagnose_session(&self, name: &str) -> Check {
        if let Ok(State::Refused(error)) = self.state.try_lock().as_deref() {
            return Check::from_error(name, error.clone());
        }
        let way = self.call(async {
            let bus = zbus::Connection::session().await.map_err(failed)?;
            match mutter::is_offered(&bus).await {
                true => Ok("Mutter's remote desktop"),
                false => portal::describe(bus, self.token_file.as_deref()).await,
            }
        });
        way.map_or_else(|error| Check::from_error(name, error), |way| Check::ok(name, way))
    }
}

impl Capture for Remote {
    fn paint(&self, layout: &Layout, canvas: &mut Canvas) -> Result<()> {
        pipewire::check_installed()?;
        let running = self.session()?;
        let (streams, mut videos) = (running.session.streams(), running.videos.lock());
        for stream in &streams[videos.len()..] {
            videos.push(Video::connect(self.call(running.session.open_pipewire())?, stream.node)?);
        }
        let painted = streams
            .iter()
            .zip(&*videos)
            .try_for_each(|(stream, video)| video.paint(canvas, layout.to_screen(stream.logical)));
        // After a failure the session is closed, so that the next capture starts afresh in case PipeWire was restarted.
        painted.inspect_err(|_| drop(self.call(running.session.close().map(Ok))))
    }

    fn diagnose(&self) -> Check {
        pipewire::check_running()
            .map_or_else(|error| Check::from_error("capture", error), |()| self.diagnose_session("capture"))
    }
}

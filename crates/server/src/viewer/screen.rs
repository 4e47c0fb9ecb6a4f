//! Streams one desktop's picture to a page, and passes the person's input back to the desktop.

use super::state::{DesktopQuery, PageSender, Viewer};
use crate::backend::{Backend, ErrorObject};
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{Query, State, WebSocketUpgrade};
use axum::response::Response;
use deskglove_engine::viewer::Hand;
use deskglove_model::image::ScreenUpdate;
use deskglove_model::protocol::viewer::Gesture;
use deskglove_model::{Code, Error};
use futures_util::StreamExt;
use futures_util::stream::SplitStream;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::time::Duration;
use tokio::sync::{Notify, mpsc};
use tokio::time::{Instant, sleep, sleep_until};

const FRAME_TIME: Duration = Duration::from_millis(33);
const RETRY_WHEN_OFF: Duration = Duration::from_millis(500);
/// This pause is longer, since each try to reach a desktop may start a program such as ssh.
const RETRY_WHEN_BROKEN: Duration = Duration::from_secs(3);

/// The page sends no input before the last is answered, and gets no picture before it has drawn the last.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum FromPage {
    Drawn,
    Input(Vec<Gesture>),
}

#[derive(PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ToPage {
    /// The desktop shows a picture. `console` says why it comes from the console and not from the agent, if it does.
    Live {
        console: Option<String>,
    },
    Down {
        error: ErrorObject,
    },
    /// This answers an `Input`.
    Steered {
        error: Option<ErrorObject>,
    },
}

/// A frame holds the length of a JSON header as four little-endian bytes, then that header, then the PNGs.
fn frame(update: &ScreenUpdate, pngs: &[u8]) -> Message {
    let head = json!({ "screen": update.tiles.screen, "pieces": update.pieces }).to_string();
    Message::binary([&(head.len() as u32).to_le_bytes(), head.as_bytes(), pngs].concat())
}

async fn send_pictures(viewer: &Viewer, vm: &str, page: &PageSender, drawn: &Notify) -> Option<()> {
    let (mut seen, mut told) = (None, None);
    loop {
        let next_frame = Instant::now() + FRAME_TIME;
        let look = || async { viewer.server.engine.find_desktop(vm).await?.watch_screen(seen.as_ref()).await };
        let sight = match look().await {
            // A restore or a turn-off breaks the waiting request, whose error says nothing of the present state.
            Err(_) if matches!(told, Some(ToPage::Live { .. })) => look().await,
            sight => sight,
        };
        let state = match &sight {
            Ok(sight) => ToPage::Live { console: sight.console.clone() },
            Err(error) => ToPage::Down { error: viewer.server.describe_error(error.clone()) },
        };
        if told.as_ref() != Some(&state) {
            page.send_json(&state).await?;
            told = Some(state);
        }
        match sight.map(|sight| sight.update) {
            Ok(None) => {}
            Ok(Some((update, pngs))) => {
                page.send(frame(&update, &pngs)).await?;
                seen = Some(update.tiles);
                drawn.notified().await;
            }
            Err(error) => {
                sleep(if error.code == Code::VmNotRunning { RETRY_WHEN_OFF } else { RETRY_WHEN_BROKEN }).await
            }
        }
        sleep_until(next_frame).await;
    }
}

async fn read_messages(
    mut page: SplitStream<WebSocket>,
    drawn: &Notify,
    input: mpsc::Sender<Vec<Gesture>>,
) -> Option<()> {
    loop {
        let Message::Text(text) = page.next().await?.ok()? else { continue };
        match serde_json::from_str(&text).ok()? {
            FromPage::Drawn => drawn.notify_one(),
            FromPage::Input(gestures) => input.try_send(gestures).ok()?,
        }
    }
}

/// This runs on after the socket has closed, to release any button that is still down.
async fn forward_input(viewer: &Viewer, vm: &str, page: &PageSender, mut input: mpsc::Receiver<Vec<Gesture>>) {
    let (server, mut hand) = (&viewer.server, Hand::default());
    while let Some(gestures) = input.recv().await {
        let steered = async {
            if server.offer.read_only {
                return Err(Error::new(Code::NotAllowed, "this server is read-only"));
            }
            let desktop = server.engine.desktop(Some(vm))?;
            server.engine.check_may_operate(&desktop)?;
            hand.steer(&desktop, gestures).await
        };
        let error = steered.await.err().map(|error| server.describe_error(error));
        page.send_json(&ToPage::Steered { error }).await;
    }
    if let Ok(desktop) = server.engine.desktop(Some(vm)) {
        hand.let_go(&desktop).await;
    }
}

pub async fn open(
    State(viewer): State<Viewer>,
    Query(DesktopQuery { vm }): Query<DesktopQuery>,
    upgrade: WebSocketUpgrade,
) -> Response {
    viewer.open_socket(upgrade, async move |viewer, page, messages| {
        let (drawn, (input, inputs)) = (Notify::new(), mpsc::channel(1));
        let exchange = async {
            tokio::select! {
                _ = send_pictures(&viewer, &vm, &page, &drawn) => {}
                _ = read_messages(messages, &drawn, input) => {}
            }
        };
        tokio::join!(exchange, forward_input(&viewer, &vm, &page, inputs));
    })
}

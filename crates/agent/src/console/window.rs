//! A console's one window, which is its whole screen. It lets callers name the console's text as they name any control.

use super::absent::refusal;
use deskglove_model::health::Check;
use deskglove_model::protocol::act::Arrangement;
use deskglove_model::protocol::system::Session;
use deskglove_model::window::{CONSOLE, Integrity};
use deskglove_model::{Point, Result, Window, WindowList};
use deskglove_platform::{Budget, FocusToken, Response, Screen, Windows};

pub struct WholeScreen(pub Box<dyn Screen>);

impl WholeScreen {
    fn window(&self) -> Result<Window> {
        let (rect, title, bare) = (self.0.bounds()?, "console".into(), Window::default());
        Ok(Window {
            handle: CONSOLE,
            group_root: CONSOLE,
            title,
            rect,
            content: rect,
            enabled: true,
            foreground: true,
            ..bare
        })
    }
}

impl Windows for WholeScreen {
    fn list(&self) -> Result<WindowList> {
        Ok(WindowList::new(vec![self.window()?]))
    }

    fn at(&self, _: Point) -> Result<Option<Window>> {
        self.window().map(Some)
    }

    fn is_managed(&self) -> bool {
        false
    }

    /// A console takes input whatever the guest shows, a lock screen too.
    fn session(&self) -> Result<Session> {
        Ok(Session::default())
    }

    fn own_integrity(&self) -> Integrity {
        Integrity::System
    }

    fn catch_up(&self, _: &Window, _: &Budget) -> Result<Response> {
        Ok(Response::Unknown)
    }

    fn arrange(&self, _: &Window, _: Arrangement) -> Result<()> {
        refusal()
    }

    fn force_foreground(&self, _: &Window) -> Result<()> {
        refusal()
    }

    fn menu_holds_input(&self) -> Result<bool> {
        Ok(false)
    }

    fn focus_token(&self) -> Result<FocusToken> {
        Ok(FocusToken(CONSOLE, 0))
    }

    fn diagnose(&self) -> Vec<Check> {
        Vec::new()
    }
}

//! .NET's frameworks and XAML, each through a helper inside the app that speaks the plugin protocol.

use crate::peer::{Holder, Peer};
use crate::remote::Remote;
use crate::{FindContext, Offer};
use deskglove_injection::{Connection, clr, xaml};
use deskglove_platform::Activity;
use std::io::{self, Read, Write};
use std::sync::Arc;

/// Compiled from the sources beside it by `cargo xtask helper`, so that building deskglove needs no .NET.
const HELPER: &[u8] = include_bytes!("../helper/Deskglove.Helper.dll");
const DOTNET_CLASSES: [&str; 3] = ["HwndWrapper[", "WindowsForms10.", "Avalonia-"];

/// The helper lets go of the app as soon as the pipe closes, which it does once any of these is dropped.
#[derive(Clone)]
struct Pipe(Arc<Connection>);

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.0.hang_up();
    }
}

impl Holder for Pipe {
    fn why_it_ended(&mut self) -> String {
        "the app closed the helper's pipe".into()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Helper {
    DotNet,
    Xaml(xaml::Runtime),
}

impl Helper {
    /// The one for a native window of this class, and the process that it is to be loaded into.
    fn for_window(class: &str, native: u64) -> Option<(Self, u32)> {
        let is_dotnet = DOTNET_CLASSES.iter().any(|start| class.starts_with(start));
        let runtime = xaml::RUNTIMES.into_iter().find(|own| own.classes.contains(&class));
        Some((runtime.map(Self::Xaml).or(is_dotnet.then_some(Self::DotNet))?, xaml::process_of(native)?))
    }

    fn name(self) -> &'static str {
        if let Self::Xaml(runtime) = self { runtime.name } else { "dotnet" }
    }

    fn source(self, pid: u32, hints: Arc<Activity>) -> Remote {
        Remote::new(self.name(), move |budget| {
            let connection = match self {
                Self::DotNet => clr::attach(pid, HELPER, budget),
                Self::Xaml(runtime) => xaml::attach(pid, runtime, budget),
            };
            let pipe = Pipe(connection?.into());
            Peer::new(pipe.clone(), pipe.clone(), pipe, hints.clone())
        })
    }
}

/// Offers each helper that one of the window's native windows calls for.
pub fn find(FindContext { native, may_load_helper, hints, .. }: &FindContext) -> Vec<Offer> {
    let needed = native.iter().filter_map(|own| Helper::for_window(&own.class_name, own.internal.native_window?));
    let mut offers = Vec::<Offer>::new();
    for (helper, pid) in needed {
        if offers.iter().all(|offer| offer.name != helper.name()) {
            let source = may_load_helper().map(|()| helper.source(pid, Arc::clone(hints)));
            offers.push(Offer::new(helper.name(), pid, source));
        }
    }
    offers
}

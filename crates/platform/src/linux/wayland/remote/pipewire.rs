//! One video stream from PipeWire. The library is loaded at first need, so that deskglove starts without it.
//!
//! The newest buffer is held back rather than copied, so a frame that no one looks at costs nothing here.

use super::pod;
use crate::Budget;
use crate::linux::wayland::pixels::{Canvas, Format, Frame, Shape};
use deskglove_model::{Code, Error, Rect, Result};
use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::os::fd::{IntoRawFd, OwnedFd};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use std::time::Duration;

const FIRST_FRAME_TIMEOUT: Duration = Duration::from_secs(5);
const INPUT: c_int = 0;
const STATE_UNCONNECTED: c_int = 0;
/// These flags mean: connect at once, map the buffers, and take no other node if this one goes.
const STREAM_FLAGS: c_int = 1 | 1 << 2 | 1 << 7;
const CORRUPTED: i32 = 1;

type Object = *mut c_void;

#[repr(C)]
struct Chunk {
    offset: u32,
    size: u32,
    stride: i32,
    flags: i32,
}

#[repr(C)]
struct Data {
    kind: u32,
    flags: u32,
    fd: i64,
    map_offset: u32,
    max_size: u32,
    bytes: *const u8,
    chunk: *const Chunk,
}

#[repr(C)]
struct Planes {
    meta_count: u32,
    data_count: u32,
    metas: Object,
    datas: *const Data,
}

/// The start of `pw_buffer`.
#[repr(C)]
struct Buffer {
    planes: *const Planes,
}

/// Version 0 of `pw_stream_events`.
#[repr(C)]
struct Events {
    version: u32,
    destroy_state_control_and_io: [usize; 4],
    param_changed: unsafe extern "C" fn(&Shared, u32, *const u32),
    add_buffer: usize,
    remove_buffer: unsafe extern "C" fn(&Shared, *mut Buffer),
    process: unsafe extern "C" fn(&Shared),
    drained: usize,
}

macro_rules! library {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        struct Library {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _loaded: libloading::Library,
        }

        fn load() -> Result<Library, libloading::Error> {
            // SAFETY: loading runs only PipeWire's own initialisers, and each function has the type in its headers.
            unsafe {
                let loaded = libloading::Library::new("libpipewire-0.3.so.0")?;
                let library = Library { $($name: *loaded.get(stringify!($name).as_bytes())?,)* _loaded: loaded };
                (library.pw_init)(null_mut(), null_mut());
                Ok(library)
            }
        }
    };
}

library! {
    pw_init(Object, Object);
    pw_thread_loop_new(*const c_char, Object) -> Object;
    pw_thread_loop_get_loop(Object) -> Object;
    pw_thread_loop_start(Object) -> c_int;
    pw_thread_loop_lock(Object);
    pw_thread_loop_unlock(Object);
    pw_thread_loop_stop(Object);
    pw_thread_loop_destroy(Object);
    pw_context_new(Object, Object, usize) -> Object;
    pw_context_connect(Object, Object, usize) -> Object;
    pw_context_connect_fd(Object, c_int, Object, usize) -> Object;
    pw_context_destroy(Object);
    pw_properties_new_string(*const c_char) -> Object;
    pw_stream_new(Object, *const c_char, Object) -> Object;
    pw_stream_add_listener(Object, Object, &'static Events, *const Shared);
    pw_stream_connect(Object, c_int, u32, c_int, *const *const u64, u32) -> c_int;
    pw_stream_update_params(Object, *const *const u64, u32) -> c_int;
    pw_stream_get_state(Object, *mut *const c_char) -> c_int;
    pw_stream_dequeue_buffer(Object) -> *mut Buffer;
    pw_stream_queue_buffer(Object, *mut Buffer) -> c_int;
    pw_stream_destroy(Object);
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Unsupported, format!("screenshots on this compositor need PipeWire, but {cause}")).next(
        "ask the user to install pipewire and wireplumber, and to run `systemctl --user start pipewire wireplumber`",
    )
}

fn library() -> Result<&'static Library> {
    static LIBRARY: LazyLock<Result<Library, libloading::Error>> = LazyLock::new(load);
    LIBRARY.as_ref().map_err(|error| unavailable(format_args!("its library cannot be loaded ({error})")))
}

pub fn check_installed() -> Result<()> {
    library().map(drop)
}

pub fn check_running() -> Result<()> {
    Video::open(None).map(drop)
}

/// The state that the callbacks share. It is touched only while the loop is locked, as it is in each callback.
struct Shared {
    library: &'static Library,
    stream: Cell<Object>,
    format: Cell<Option<(Format, usize, usize)>>,
    newest: Cell<*mut Buffer>,
    /// Room for a `spa_hook`.
    hook: Cell<[usize; 8]>,
}

static EVENTS: Events = Events {
    version: 0,
    destroy_state_control_and_io: [0; 4],
    param_changed,
    add_buffer: 0,
    remove_buffer,
    process,
    drained: 0,
};

unsafe extern "C" fn param_changed(shared: &Shared, purpose: u32, pod: *const u32) {
    if purpose == pod::CHOSEN_FORMAT && !pod.is_null() {
        let buffers = pod::wanted_buffers();
        // SAFETY: a POD is aligned, and starts with the size of the body that follows its two words. The stream copies `buffers`.
        unsafe {
            shared.format.set(pod::chosen_format(std::slice::from_raw_parts(pod.add(2), *pod as usize / 4)));
            (shared.library.pw_stream_update_params)(shared.stream.get(), &buffers.as_ptr(), 1);
        }
    }
}

unsafe extern "C" fn remove_buffer(shared: &Shared, buffer: *mut Buffer) {
    if shared.newest.get() == buffer {
        shared.newest.set(null_mut());
    }
}

unsafe extern "C" fn process(Shared { library, stream, newest, .. }: &Shared) {
    // SAFETY: the stream lives while it calls back, and each buffer that is taken from it is given back once.
    unsafe {
        while let Some(buffer) = (library.pw_stream_dequeue_buffer)(stream.get()).as_mut() {
            let spare = if image_in(buffer).is_some() { newest.replace(buffer) } else { buffer };
            if !spare.is_null() {
                (library.pw_stream_queue_buffer)(stream.get(), spare);
            }
        }
    }
}

/// Returns the bytes and stride of a buffer's image. A buffer that only reports the pointer has none.
///
/// # Safety
/// The buffer must have been taken from a stream, and not given back.
unsafe fn image_in(buffer: &Buffer) -> Option<(&[u8], usize)> {
    // SAFETY: such a buffer's pointers are valid or null, and `max_size` bytes of it are mapped.
    unsafe {
        let data = buffer.planes.as_ref().filter(|planes| planes.data_count > 0)?.datas.as_ref()?;
        let chunk = data
            .chunk
            .as_ref()
            .filter(|chunk| chunk.size > 0 && chunk.flags & CORRUPTED == 0 && !data.bytes.is_null())?;
        Some((
            std::slice::from_raw_parts(data.bytes, data.max_size as usize).get(chunk.offset as usize..)?,
            chunk.stride.try_into().ok()?,
        ))
    }
}

pub struct Video {
    thread: Object,
    context: Object,
    core: Object,
    shared: Box<Shared>,
}

// SAFETY: PipeWire's objects may be used from any thread that holds the loop's lock, or has stopped the loop.
unsafe impl Send for Video {}

impl Video {
    /// Connects to PipeWire, without starting the loop.
    fn open(socket: Option<OwnedFd>) -> Result<Self> {
        let library = library()?;
        let shared = Shared {
            library,
            stream: null_mut::<c_void>().into(),
            format: None.into(),
            newest: Cell::new(null_mut()),
            hook: Cell::default(),
        };
        let mut video = Self { thread: null_mut(), context: null_mut(), core: null_mut(), shared: Box::new(shared) };
        let made = |object: Object, cause: &str| if object.is_null() { Err(unavailable(cause)) } else { Ok(object) };
        // SAFETY: each object is checked before it is used, and `drop` frees those that were made. PipeWire takes the socket over.
        unsafe {
            video.thread =
                made((library.pw_thread_loop_new)(c"pipewire".as_ptr(), null_mut()), "its plugins are missing")?;
            let context = (library.pw_context_new)((library.pw_thread_loop_get_loop)(video.thread), null_mut(), 0);
            video.context = made(context, "its modules or settings are missing")?;
            let core = match socket {
                Some(socket) => (library.pw_context_connect_fd)(context, socket.into_raw_fd(), null_mut(), 0),
                None => (library.pw_context_connect)(context, null_mut(), 0),
            };
            video.core = made(core, "it does not run")?;
        }
        Ok(video)
    }

    pub fn connect(socket: Option<OwnedFd>, node: u32) -> Result<Self> {
        let (video, formats) = (Self::open(socket)?, pod::offered_formats());
        let shared @ Shared { library, .. } = &*video.shared;
        // SAFETY: no other thread runs before the last call. `shared` is boxed and outlives the stream, which takes the
        // properties over and copies `formats`.
        let is_started = unsafe {
            let properties = (library.pw_properties_new_string)(
                c"media.type=Video media.category=Capture media.role=Screen".as_ptr(),
            );
            let stream = (library.pw_stream_new)(video.core, c"deskglove".as_ptr(), properties);
            shared.stream.set(stream);
            !stream.is_null() && {
                (library.pw_stream_add_listener)(stream, shared.hook.as_ptr().cast(), &EVENTS, shared);
                (library.pw_stream_connect)(stream, INPUT, node, STREAM_FLAGS, &formats.as_ptr(), 1) >= 0
                    && (library.pw_thread_loop_start)(video.thread) >= 0
            }
        };
        if is_started { Ok(video) } else { Err(unavailable("it refused the stream")) }
    }

    /// Returns `None` while no frame has come.
    fn paint_newest(&self, canvas: &mut Canvas, place: Rect) -> Option<Result<()>> {
        let Shared { library, stream, format, newest, .. } = &*self.shared;
        // SAFETY: while the loop is locked no callback runs, so the newest buffer stays ours.
        unsafe {
            (library.pw_thread_loop_lock)(self.thread);
            let mut error = null();
            let painted = match (library.pw_stream_get_state)(stream.get(), &mut error) {
                ..=STATE_UNCONNECTED => Some(Err(unavailable("its stream of the screen has ended"))),
                _ => newest.get().as_ref().and_then(|buffer| image_in(buffer)).zip(format.get()).map(
                    |((bytes, stride), (format, width, height))| {
                        let shape = Shape { width, height, stride, format };
                        canvas.paint(&Frame { bytes, shape, turn: 0, bottom_row_first: false }, place)
                    },
                ),
            };
            (library.pw_thread_loop_unlock)(self.thread);
            painted
        }
    }

    pub fn paint(&self, canvas: &mut Canvas, place: Rect) -> Result<()> {
        let patience = Budget::new(FIRST_FRAME_TIMEOUT);
        while !patience.expired() {
            if let Some(painted) = self.paint_newest(canvas, place) {
                return painted;
            }
            patience.sleep(Budget::SLICE / 5)?;
        }
        Err(unavailable("it delivers no image, as when no session manager runs"))
    }
}

impl Drop for Video {
    fn drop(&mut self) {
        let (library, stream) = (self.shared.library, self.shared.stream.get());
        let steps = [
            (library.pw_thread_loop_stop, self.thread),
            (library.pw_stream_destroy, stream),
            (library.pw_context_destroy, self.context),
            (library.pw_thread_loop_destroy, self.thread),
        ];
        for (step, object) in steps.into_iter().filter(|(_, object)| !object.is_null()) {
            // SAFETY: the loop stops first, and each object is freed once, before the one that it was made from.
            unsafe { step(object) };
        }
    }
}

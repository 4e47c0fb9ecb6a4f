//! glibc keeps freed memory for reuse, so one large tree or screenshot would stay resident for good.

use std::sync::LazyLock;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

const REST: Duration = Duration::from_secs(5);

/// Gives free memory back to the system, once this has not been called for a while.
pub fn trim_heap_at_rest() {
    static WORKED: LazyLock<SyncSender<()>> = LazyLock::new(|| {
        let (worked, heard) = sync_channel(1);
        let _ = std::thread::Builder::new().spawn(move || {
            while heard.recv().is_ok() {
                while heard.recv_timeout(REST).is_ok() {}
                trim();
            }
        });
        worked
    });
    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        let _ = WORKED.try_send(());
    }
}

#[allow(unsafe_code)]
fn trim() {
    // SAFETY: it takes the allocator's own locks, and touches only what is free.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    let _ = unsafe { libc::malloc_trim(0) };
}

/// From now on, a large block goes back to the system as soon as it is freed. Otherwise each thread keeps the largest
/// blocks that it ever used, and the peak grows with the number of cores.
#[allow(unsafe_code)]
pub fn free_large_blocks_at_once() {
    // SAFETY: it takes the allocator's lock, and both limits only steer later choices. Every block knows its own kind.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        const LARGE: libc::c_int = 4 << 20;
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGE);
    }
}

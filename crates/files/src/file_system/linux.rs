//! Linux flushes a file system with `syncfs`.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

/// These are the magic numbers of ext4, XFS, Btrfs and F2FS. Others may not pass the call on, as FUSE does not, or may
/// hide a failed write, as overlayfs does.
const FLUSHED_WHOLE: [u32; 4] = [0xEF53, 0x5846_5342, 0x9123_683E, 0xF2F5_2010];
/// Before this version, `syncfs` succeeded even if a write had failed.
const LEAST_KERNEL: (u32, u32) = (5, 8);

fn reports_failures(release: &str) -> bool {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().ok());
    numbers.next().flatten().zip(numbers.next().flatten()).is_some_and(|version| version >= LEAST_KERNEL)
}

/// A number that the files of one file system share.
pub fn device_of(file: &File) -> Option<u64> {
    file.metadata().ok().map(|metadata| metadata.dev())
}

/// Returns whether all that was written to the file's file system since the file was opened is now on the disk.
pub fn flush(file: &File) -> bool {
    reports_failures(&rustix::system::uname().release().to_string_lossy())
        && rustix::fs::fstatfs(file).is_ok_and(|system| FLUSHED_WHOLE.contains(&(system.f_type as u32)))
        && rustix::fs::syncfs(file).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_or_unknown_kernel_is_not_relied_on() {
        assert!(["5.8.0", "5.15.0-91-generic", "6.1-rc2", "10.0"].into_iter().all(reports_failures));
        assert!(!["5.7.19", "4.19.0-26-amd64", "6", "", "new"].into_iter().any(reports_failures));
    }
}

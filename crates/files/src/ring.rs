//! Keeps the newest bytes of an endless stream, in a file that vanishes with its process.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

pub struct Ring {
    file: File,
    capacity: u64,
    end: u64,
}

impl Ring {
    pub fn new(folder: &Path, capacity: u64) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(folder)?, capacity, end: 0 })
    }

    /// The position of the oldest byte that is kept.
    pub fn start(&self) -> u64 {
        self.end.saturating_sub(self.capacity)
    }

    pub fn end(&self) -> u64 {
        self.end
    }

    /// Moves to `position`, and returns how much of `length` fits before the file wraps.
    fn seek(&mut self, position: u64, length: usize) -> io::Result<usize> {
        let offset = self.file.seek(SeekFrom::Start(position % self.capacity))?;
        Ok((self.capacity - offset).min(length as u64) as usize)
    }

    pub fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(self.seek(self.end, bytes.len())?);
            self.file.write_all(now)?;
            (self.end, bytes) = (self.end + now.len() as u64, later);
        }
        Ok(())
    }

    pub fn read(&mut self, from: u64, most: usize) -> io::Result<Vec<u8>> {
        if from < self.start() {
            return Err(io::Error::other("it is no longer kept"));
        }
        let mut bytes = vec![0; self.end.saturating_sub(from).min(most as u64) as usize];
        let mut done = 0;
        while done < bytes.len() {
            let length = self.seek(from + done as u64, bytes.len() - done)?;
            self.file.read_exact(&mut bytes[done..done + length])?;
            done += length;
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_newest_bytes_are_kept() {
        let mut ring = Ring::new(&std::env::temp_dir(), 5).unwrap();
        ring.append(b"abc").and_then(|()| ring.append(b"defghijkl")).unwrap();
        assert_eq!((ring.read(7, 99).unwrap(), ring.read(99, 1).unwrap()), (b"hijkl".to_vec(), Vec::new()));
        assert!(ring.read(6, 1).is_err());
        assert_eq!(ring.file.metadata().unwrap().len(), 5);
    }
}

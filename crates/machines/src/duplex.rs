//! A blocking stream in three parts, so that one thread can read it, another write to it, and a third close it.

use std::io::{self, Read, Write};
use std::sync::Arc;

pub struct Duplex {
    pub reader: Box<dyn Read + Send>,
    pub writer: Box<dyn Write + Send>,
    /// Dropping this closes the stream, which also ends the reads and writes of other threads.
    pub closer: Box<dyn Send>,
}

impl Duplex {
    pub fn over<T: Send + Sync + 'static>(stream: T, hang_up: fn(&T)) -> Self
    where
        for<'a> &'a T: Read + Write,
    {
        let stream = Arc::new(stream);
        Self {
            reader: Box::new(Shared(stream.clone())),
            writer: Box::new(Shared(stream.clone())),
            closer: Box::new(Closer(stream, hang_up)),
        }
    }

    #[cfg(unix)]
    pub fn over_unix(stream: std::os::unix::net::UnixStream) -> Self {
        Self::over(stream, |stream| _ = stream.shutdown(std::net::Shutdown::Both))
    }
}

struct Closer<T>(Arc<T>, fn(&T));

impl<T> Drop for Closer<T> {
    fn drop(&mut self) {
        self.1(&self.0)
    }
}

struct Shared<T>(Arc<T>);

impl<T> Read for Shared<T>
where
    for<'a> &'a T: Read,
{
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&*self.0).read(buffer)
    }
}

impl<T> Write for Shared<T>
where
    for<'a> &'a T: Write,
{
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

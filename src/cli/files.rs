//! Reading inputs and writing outputs, where `-` is a standard stream.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::failure::Failure;

pub fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// The name of an input in messages.
pub fn name(path: &Path) -> String {
    if is_stream(path) { "<stdin>".into() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    let read = if is_stream(path) { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { std::fs::read(path) };
    read.map_err(|error| Failure::new(format!("cannot read {}: {error}", name(path))))
}

/// The same, but a large file on two threads: mapping the memory for it is a good part of a parallel compilation.
pub fn read_in_halves(path: &Path) -> Result<Vec<u8>, Failure> {
    let size = path.metadata().map_or(0, |file| if file.is_file() { file.len() } else { 0 });
    if is_stream(path) || !(1 << 19..1 << 30).contains(&size) {
        return read(path);
    }
    let part = |start: u64, bytes: &mut [u8]| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(bytes)
    };
    let mut bytes = vec![0; size as usize];
    let (first, second) = bytes.split_at_mut(size as usize / 2);
    let is_read = std::thread::scope(|scope| {
        let other = std::thread::Builder::new().spawn_scoped(scope, || part(size / 2, second));
        part(0, first).is_ok() & other.is_ok_and(|other| matches!(other.join(), Ok(Ok(()))))
    });
    if is_read { Ok(bytes) } else { read(path) }
}

pub fn read_text(path: &Path) -> Result<String, Failure> {
    String::from_utf8(read(path)?).map_err(|error| Failure::new(format!("{} is not UTF-8 text: {error}", name(path))))
}

/// Writes all of `bytes`, or leaves an existing file as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    let written = if is_stream(path) { io::stdout().write_all(bytes) } else { replace(path, bytes) };
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot write {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A new file has nothing to lose, and a device such as /dev/null must not be renamed over.
    let Some(old) = path.metadata().ok().filter(|old| old.is_file()) else { return std::fs::write(path, bytes) };
    let path = path.canonicalize()?;
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(bytes)?;
    new.as_file().set_permissions(old.permissions())?;
    new.persist(&path)?;
    Ok(())
}

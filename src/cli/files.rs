//! Reading inputs and writing outputs, where `-` is a standard stream.

use std::io::{self, ErrorKind, Read, Write};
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

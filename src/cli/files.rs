//! Reading inputs and writing outputs, where `-` is a standard stream.

use std::collections::HashSet;
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::failure::Failure;
use crate::Page;

pub fn is_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// Whether a second write would replace the first, as it does not for a stream or a device.
pub fn is_ordinary(path: &Path) -> bool {
    !is_stream(path) && !path.starts_with("/dev")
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

/// The text of a file that debug information names, if it is an ordinary file of a size that source code has.
fn source_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && (1..=1 << 24).contains(&file.len()))?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}

/// The HTML of a page. The source files that it shows are inputs too, so the output may be none of them.
pub fn html(page: &Page, output: Option<&Path>) -> Result<String, Failure> {
    let mut sources = Vec::new();
    let html = page.html(|path| source_text(path).inspect(|_| sources.push(path.to_owned())));
    refuse_overwrite(sources, output)?;
    html.map_err(Failure::new)
}

/// Fails if writing one of the outputs would destroy one of the inputs.
pub fn refuse_overwrite(
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
    outputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<(), Failure> {
    let real = |path: &Path| (!is_stream(path) && path.is_file()).then(|| path.canonicalize().ok()).flatten();
    let outputs: HashSet<PathBuf> = outputs.into_iter().filter_map(|output| real(output.as_ref())).collect();
    match inputs.into_iter().find(|input| real(input.as_ref()).is_some_and(|input| outputs.contains(&input))) {
        Some(input) => Err(Failure::usage(format!("{} would be written over itself", input.as_ref().display()))),
        None => Ok(()),
    }
}

/// Writes all of `bytes`, or leaves the path as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    let written = if is_stream(path) { write_stdout(bytes) } else { write_path(path, bytes) };
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot write {}: {error}", path.display())))
        }
        _ => Ok(()),
    }
}

/// Flushes too, because nothing else does when the process is not a Rust program.
fn write_stdout(bytes: &[u8]) -> io::Result<()> {
    io::stdout().write_all(bytes)?;
    io::stdout().flush()
}

fn write_path(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match path.metadata() {
        // A device or a pipe must not be renamed over.
        Ok(old) if !old.is_file() => std::fs::write(path, bytes),
        // Nor must the file behind an open descriptor, such as a redirected /dev/stdout.
        Ok(_) if path.is_symlink() && Handle::from_path(path).ok() == Some(Handle::stdout()?) => write_stdout(bytes),
        Ok(_) if path.is_symlink() && (path.starts_with("/dev") || path.starts_with("/proc")) => {
            File::options().append(true).open(path)?.write_all(bytes)
        }
        Ok(old) => replace(&path.canonicalize()?, bytes, Some(old.permissions())),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        Err(_) => match path.read_link() {
            Ok(target) => write_path(&path.with_file_name(target), bytes),
            Err(_) => replace(path, bytes, None),
        },
    }
}

fn replace(path: &Path, bytes: &[u8], permissions: Option<Permissions>) -> io::Result<()> {
    // A temporary file would otherwise be private to its owner.
    let mut new = tempfile::Builder::new().make_in(path.parent().unwrap_or(path), |name| File::create_new(name))?;
    new.as_file_mut().write_all(bytes)?;
    permissions.map_or(Ok(()), |it| new.as_file().set_permissions(it))?;
    new.persist(path)?;
    Ok(())
}

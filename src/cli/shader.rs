//! The options of `compile` and `run` that only shaders have.

use crate::Options;

#[derive(clap::Args)]
#[command(next_help_heading = "Shaders")]
pub struct ShaderOptions {
    /// Give a specialisation constant or an override a value, such as 0=64, gain=1.5 or is_masked=true
    #[arg(long = "set", value_name = "ID_OR_NAME=VALUE", value_parser = setting)]
    constants: Vec<(String, String)>,
    /// Let SPIR-V's accesses go outside their buffers
    #[arg(long)]
    no_robust_buffer_access: bool,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected an id or a name, `=` and a value, such as 0=64")?;
    Ok((key.into(), value.into()))
}

impl ShaderOptions {
    pub fn are_given(&self) -> bool {
        !self.constants.is_empty() || self.no_robust_buffer_access
    }

    /// The default options, but for these.
    pub fn options(&self) -> Options {
        let (constants, robust_buffer_access) = (self.constants.clone(), !self.no_robust_buffer_access);
        Options { constants, robust_buffer_access, ..Options::default() }
    }
}

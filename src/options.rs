//! What a compiler can be told.

use std::collections::BTreeSet;

use smallvec::SmallVec;
use wavelift_ir::{Func, Function, Module, Role};
use wavelift_mc::Target;
use wavelift_regalloc::Budget;

use crate::{Error, ErrorKind, Library, Pass};

/// The settings of a [`Compiler`](crate::Compiler). Only the first eight change the code.
#[derive(Clone, Debug)]
pub struct Options {
    /// The GPU to compile for. Without one, the module must name it.
    pub target: Option<Target>,
    /// Waves of 64 lanes on a GPU that also has waves of 32, whatever the module asks for.
    pub wave64: bool,
    /// The most registers that a kernel may use. Small budgets force spills, for testing.
    pub budget: Budget,
    /// The [optional](Pass::is_optional) passes to leave out, so as to find the one that breaks a kernel.
    pub skip: Vec<Pass>,
    /// The kernels to compile; all of them if this is empty. Of LLVM IR, only what they refer to is read.
    pub kernels: Vec<String>,
    /// Values for a shader's specialisation constants or overrides: each one's id or name, then its value as text.
    /// [`Options::set`] adds one. They apply when a source is read, and it must have them all.
    pub constants: Vec<(String, String)>,
    /// In SPIR-V, a load outside a buffer gives zero and a store there does nothing. On by default.
    pub robust_buffer_access: bool,
    /// Where to find the functions and variables that a module uses and does not define.
    pub libraries: Vec<Library>,
    /// Keep source lines, as `-g` does: in the object as DWARF, and in [`Compiled::lines`](crate::Compiled::lines).
    /// It needs the Cargo feature `debug-info`.
    pub debug_info: bool,
    /// The path that debug information gives for source text that does not name a file of its own.
    pub source_path: String,
    /// The most threads that compile the kernels of one module. The default, 1, starts none.
    pub jobs: usize,
    /// Check the compiler's own work after each pass, register allocation included. On in debug builds.
    pub self_check: bool,
    /// The passes after which each kernel is printed to [`Report::listing`](crate::Report::listing).
    pub print_after: Vec<Pass>,
    /// Fill in [`Report::times`](crate::Report::times).
    pub time_passes: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            target: None,
            wave64: false,
            budget: Budget::default(),
            skip: Vec::new(),
            kernels: Vec::new(),
            constants: Vec::new(),
            robust_buffer_access: true,
            libraries: Vec::new(),
            debug_info: false,
            source_path: String::new(),
            jobs: 1,
            self_check: cfg!(debug_assertions),
            print_after: Vec::new(),
            time_passes: false,
        }
    }
}

impl Options {
    /// Gives a shader's constant a value: a boolean, an integer or a float. It replaces any earlier one.
    ///
    /// ```
    /// let mut options = wavelift::Options::default();
    /// options.set(0, 64).set("gain", 1.5).set("is_masked", true);
    /// ```
    pub fn set(&mut self, id_or_name: impl ToString, value: impl ToString) -> &mut Options {
        let key = id_or_name.to_string();
        self.constants.retain(|(earlier, _)| *earlier != key);
        self.constants.push((key, value.to_string()));
        self
    }

    /// Whether to keep source lines. Without the feature this is a constant, so that the code for them is left out.
    pub(crate) fn has_lines(&self) -> bool {
        cfg!(feature = "debug-info") && self.debug_info
    }

    pub(crate) fn check_skips(&self) -> Result<(), Error> {
        let Some(required) = self.skip.iter().find(|pass| !pass.is_optional()) else { return Ok(()) };
        let optional: Vec<_> = Pass::ALL.iter().filter(|pass| pass.is_optional()).map(|pass| pass.name()).collect();
        let (required, optional) = (required.name(), optional.join(", "));
        Err(Error::new(
            ErrorKind::Invalid,
            format_args!("the pass `{required}` cannot be skipped; these can: {optional}"),
        ))
    }

    /// The kernels to compile, in the order of the module. Constructors and destructors always stay.
    pub(crate) fn kernels_of(&self, module: &Module) -> Result<SmallVec<[Func; 4]>, Error> {
        let kernels = module.functions.iter().filter(|(_, function)| function.kernel.is_some());
        if self.kernels.is_empty() {
            return Ok(kernels.map(|(func, _)| func).collect());
        }
        let is_for_runtime = |function: &Function| function.kernel.as_ref().is_some_and(|it| it.role != Role::Normal);
        let mut missing = BTreeSet::new();
        missing.extend(self.kernels.iter().map(String::as_str));
        let chosen = kernels
            .filter(|(_, function)| missing.remove(function.name.as_str()) || is_for_runtime(function))
            .map(|(func, _)| func)
            .collect();
        let unknown = |name| Error::new(ErrorKind::Invalid, format_args!("there is no kernel called `{name}`"));
        missing.into_iter().map(unknown).reduce(Error::and).map_or(Ok(chosen), Err)
    }

    /// The target for a module: what is set here wins over what the module says.
    pub(crate) fn target_for(&self, module: &Module) -> Result<Target, Error> {
        let target = match (self.target, &module.processor) {
            (Some(target), _) => target,
            (None, Some(name)) => Target::parse(name)?,
            (None, None) => {
                return Err(Error::new(ErrorKind::Invalid, "no target was given, and the input names none"));
            }
        };
        let target = target.with_modes(module.xnack, module.sramecc);
        let is_forced = self.wave64 || target.has_wave32() && target.wave_size() == 64;
        let target = match if is_forced { Some(64) } else { module.wave_size } {
            Some(lanes) => target.with_wave_size(lanes)?,
            None => target,
        };
        check_fixed_target(module, "the input", target).map(|()| target)
    }
}

/// Refuses a target other than the one that a module is bound to, if it is. `name` is what the error calls the module.
pub(crate) fn check_fixed_target(module: &Module, name: &str, target: Target) -> Result<(), Error> {
    let given @ (processor, lanes) = (target.name(), target.wave_size());
    let own @ (own_processor, own_lanes) =
        (module.processor.as_deref().unwrap_or(processor), module.wave_size.unwrap_or(lanes));
    if !module.fixed_target || own == given {
        return Ok(());
    }
    let message = format_args!(
        "{name} is right only for {own_processor} with waves of {own_lanes}, not for {processor} with waves of {lanes}; \
         make it from its source again"
    );
    Err(Error::new(ErrorKind::Invalid, message))
}

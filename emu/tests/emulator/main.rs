//! Small assembly kernels with known results, and with known faults.

mod arithmetic;
mod lanes;
mod launch;
mod matrices;
mod memory;
mod packet;
mod strictness;
mod threads;

use wavelift_emu::{Arg, Error, Launch, Report, Rule};
use wavelift_mc::{Family, Target};

/// A kernel whose one argument is a buffer. `s[4:7]` is a resource for it, `s8` is 0, `v0` is the work-item's id and
/// `v1` four times that. It may use `s0` to `s31` and `v0` to `v47`.
#[derive(Clone)]
struct Kernel {
    target: Target,
    body: String,
    /// Without `.amdhsa_`.
    directives: Vec<&'static str>,
    launch: Launch,
    buffer: Vec<u32>,
}

impl Kernel {
    /// `mcpu` may end in `/64` for wave64. A `;` separates the lines of `body`.
    fn new(mcpu: &str, body: &str) -> Kernel {
        let target = match mcpu.strip_suffix("/64") {
            Some(name) => Target::parse(name).unwrap().with_wave_size(64).unwrap(),
            None => Target::parse(mcpu).unwrap(),
        };
        let launch = Launch::new("k", &[target.wave_size()], &[target.wave_size()]);
        Kernel { target, body: body.replace(';', "\n"), directives: Vec::new(), launch, buffer: vec![0; 256] }
    }

    fn with(mut self, directive: &'static str) -> Kernel {
        self.directives.push(directive);
        self
    }

    fn sized(mut self, grid: u32, block: u32) -> Kernel {
        (self.launch.grid, self.launch.block) = (vec![grid], vec![block]);
        self
    }

    /// Goes on to store a register at each work-item's place in the buffer.
    fn storing(mut self, reg: &str) -> Kernel {
        self.body +=
            &format!("\ns_waitcnt 0\ns_nop 7\ns_nop 7\ns_nop 7\nbuffer_store_dword {reg}, v1, s[4:7], s8 offen");
        self
    }

    fn code_object(&self) -> Vec<u8> {
        let mut directives = vec!["next_free_vgpr 48", "next_free_sgpr 32", "user_sgpr_kernarg_segment_ptr 1"];
        directives.extend(self.target.has_unified_vgpr_file().then_some("accum_offset 48"));
        directives.extend((self.target.min_initial_sgprs() > 0).then_some("user_sgpr_count 15"));
        directives.extend(
            self.target
                .has_wave32()
                .then(|| ["wavefront_size32 1", "wavefront_size32 0"][self.target.wave_size() as usize / 64]),
        );
        let directives: String =
            directives.iter().chain(&self.directives).map(|line| format!(".amdhsa_{line}\n")).collect();
        // The private resource, if there is one, comes before the pointer to the arguments.
        let kernarg = if directives.contains("private_segment_buffer") { "s[4:5]" } else { "s[0:1]" };
        let format = if self.target.family() < Family::Gfx10_1 { 0x2_7000 } else { 0x3101_6000 };
        let source = format!(
            ".text\n.globl k\n.p2align 8\nk:\ns_load_dwordx2 s[4:5], {kernarg}, 0\ns_mov_b32 s30, s6\ns_mov_b32 s31, s7\n\
             s_mov_b32 s6, {}\ns_mov_b32 s7, {format}\ns_mov_b32 s8, 0\nv_lshlrev_b32 v1, 2, v0\ns_waitcnt 0\ns_nop 4\n\
             {}\ns_endpgm\n.rodata\n.p2align 6\n.amdhsa_kernel k\n{directives}.end_amdhsa_kernel\n",
            4 * self.buffer.len(),
            self.body
        );
        wavelift_mc::assemble(&source, Some(self.target)).unwrap_or_else(|errors| panic!("{errors:?} in\n{source}"))
    }

    fn try_run(&self) -> Result<(Vec<u32>, Report), Error> {
        let mut args = [Arg::buffer(&self.buffer)];
        self.launch.run(&self.code_object(), &mut args).map(|report| (args[0].to_vec(), report))
    }

    /// The buffer after a run with no fault or warning.
    #[track_caller]
    fn run(&self) -> Vec<u32> {
        let (buffer, report) = self.try_run().unwrap_or_else(|error| panic!("{}: {error}\n{}", self.target, self.body));
        assert!(report.warnings.is_empty(), "{}: {}\n{}", self.target, report.warnings[0], self.body);
        buffer
    }

    fn outcome(&self) -> Outcome {
        match self.try_run() {
            Ok((_, report)) => report.warnings.first().map_or(Outcome::Clean, |warning| Outcome::Warns(warning.rule)),
            Err(Error::Fault(finding)) => Outcome::Stops(finding.rule),
            Err(error) => panic!("{error}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Clean,
    Warns(Rule),
    Stops(Rule),
}

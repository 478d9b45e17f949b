//! What describes a launch, and what it reports.

use bytemuck::Pod;

use crate::error::{Finding, Rule};
use crate::printed::Printed;

/// A kernel argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arg {
    /// Global memory. The kernel gets its address, and the run leaves its results here.
    Buffer(Vec<u8>),
    /// The bytes of a scalar, a vector or a structure.
    Value(Vec<u8>),
    /// So many bytes of LDS in each work-group. The kernel gets their address.
    Local(u32),
}

impl Arg {
    /// A buffer that holds a copy of `elements`.
    pub fn buffer<T: Pod>(elements: &[T]) -> Arg {
        Arg::Buffer(bytemuck::cast_slice(elements).to_vec())
    }

    /// An argument that is passed by value.
    pub fn value<T: Pod>(value: T) -> Arg {
        Arg::Value(bytemuck::bytes_of(&value).to_vec())
    }

    /// The bytes of a buffer or a value. Local memory has none.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Arg::Buffer(bytes) | Arg::Value(bytes) => bytes,
            Arg::Local(_) => &[],
        }
    }

    /// A copy of the bytes as elements of type `T`.
    pub fn to_vec<T: Pod>(&self) -> Vec<T> {
        bytemuck::pod_collect_to_vec(self.bytes())
    }
}

/// How the instructions that hardware only approximates are computed: reciprocals, roots, `exp`, `log`, `sin`, `cos`.
///
/// Other than when exact, a single-precision result is moved by one unit in its last place, and a double-precision
/// one keeps only as many good bits as a single has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approximation {
    /// Correctly rounded, which is better than any GPU.
    #[default]
    Exact,
    /// Towards zero.
    Low,
    /// Away from zero.
    High,
    /// Low, unmoved or high, by chance in each lane.
    Random,
}

impl Approximation {
    pub(crate) fn last_places(self, random: &mut fastrand::Rng) -> i64 {
        match self {
            Approximation::Exact => 0,
            Approximation::Low => -1,
            Approximation::High => 1,
            Approximation::Random => random.i64(-1..=1),
        }
    }
}

/// Which kernel to run, on how many work-items, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// It may be empty if the code object has only one kernel.
    pub kernel: String,
    /// The work-items along one to three axes. The last work-group on an axis may be partial.
    pub grid: Vec<u32>,
    /// The work-items of one work-group.
    pub block: Vec<u32>,
    /// What is added to the global ids.
    pub offset: Vec<u64>,
    /// Bytes of dynamic LDS, straight after the kernel's own.
    pub lds: u32,
    /// Bytes of stack for each work-item beyond those declared, if the kernel has `uses_dynamic_stack`.
    pub stack: u32,
    /// All work-groups are resident from the start. Without this, one gives way to others only when it sleeps or waits
    /// at the global wave sync.
    pub cooperative: bool,
    /// The most instructions that may be executed without any work-group ending.
    pub step_limit: u64,
    /// How far off the approximate instructions are.
    pub approximation: Approximation,
    /// With a seed, work-groups run in a shuffled order and waves take turns at random. It also picks the junk.
    pub seed: Option<u64>,
    /// Whether to tell the [`Observer`] each instruction that wave 0 of work-group 0 executes.
    pub trace: bool,
    /// Whether to tell the [`Observer`] what each instruction of every wave took, as for a [`Profile`](crate::Profile).
    pub profile: bool,
    /// How many threads may run work-groups. Results, counts and findings are the same for any number.
    pub jobs: usize,
}

/// What a run counted, and what it warns of.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The wave instructions executed, other than waits, nops and hints.
    pub instructions: u64,
    /// The sum of all waves' cycles in a simple model, which serves to compare code, not to predict time.
    pub cycles: u64,
    /// The waves that ran.
    pub waves: u64,
    /// Races, and hazards that LLVM does not pad either. Correct code has none.
    pub warnings: Vec<Finding>,
    /// What the kernel printed.
    pub printed: Printed,
}

impl Report {
    pub(crate) fn has_warning(&self, address: u64, rule: Rule) -> bool {
        self.warnings.iter().any(|warning| warning.address == address && warning.rule == rule)
    }
}

impl Launch {
    /// The default of [`Launch::step_limit`].
    pub const STEP_LIMIT: u64 = 200_000_000;

    /// The default of [`Launch::stack`].
    pub const STACK: u32 = 16 << 10;

    /// The most waves that can be resident together.
    pub const RESIDENT_WAVES: u64 = 4096;

    /// A launch with no offset or dynamic LDS.
    pub fn new(kernel: &str, grid: &[u32], block: &[u32]) -> Launch {
        Launch {
            kernel: kernel.into(),
            grid: grid.to_vec(),
            block: block.to_vec(),
            offset: Vec::new(),
            lds: 0,
            stack: Launch::STACK,
            cooperative: false,
            step_limit: Launch::STEP_LIMIT,
            approximation: Approximation::Exact,
            seed: None,
            trace: false,
            profile: false,
            jobs: 1,
        }
    }
}

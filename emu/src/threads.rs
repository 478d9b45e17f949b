//! Work-groups on several threads, with the very outcome of running them in order.
//!
//! The first group runs as usual, and shows whether threads would pay. Each thread then runs some of the rest, in
//! rising order, on its own fork of memory. If no thread touched a dword that another wrote, none could have told the
//! difference, and the forks are joined. Otherwise, and at a fault, a wait or an atomic, all their work is dropped and
//! done again in order. So each finding comes from a run in which it means what it always does.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread;

use crate::abi::Dispatch;
use crate::error::{Checked, Finding};
use crate::host::Host;
use crate::launch::{Approximation, Launch, Report};
use crate::machine::Machine;
use crate::memory::{Fork, Global};
use crate::observer::Observer;
use crate::program::Program;

/// Starting a thread and decoding the code again takes about as long as this many steps.
const STEPS_PER_THREAD: u64 = 20_000;
/// In the time of one step, a thread can copy about this many bytes.
const BYTES_PER_STEP: u64 = 32;
/// The most bytes that all forks together may have to copy.
const MAX_FORKED_BYTES: u64 = 1 << 30;

/// The work that the threads share.
struct Rest<'a> {
    dispatch: &'a Dispatch<'a>,
    launch: Launch,
    /// How many groups a thread takes at once.
    batch: u64,
    next: AtomicU64,
    done: AtomicU64,
    is_dropped: AtomicBool,
}

/// An interrupt drops the threads' work, so nobody need answer it.
struct NoHost;

impl Host for NoHost {
    fn interrupt(&mut self, _event: u32, _memory: &mut Global) -> Checked {
        Ok(())
    }
}

impl Rest<'_> {
    /// Runs batches of groups until none is left.
    fn work(&self, program: &Program, memory: Fork, observer: &mut dyn Observer) -> Option<(Report, Fork)> {
        let (total, mut host, mut spare) = (self.dispatch.groups(), NoHost, None);
        let mut machine = Machine::new(program, &self.launch, total, memory.into(), &mut host, observer);
        let starts = std::iter::repeat_with(|| self.next.fetch_add(self.batch, Relaxed));
        for start in starts.take_while(|&start| start < total) {
            let end = total.min(start + self.batch);
            for index in start..end {
                spare = machine.run_alone(self.dispatch, index, spare);
                if spare.is_none() || self.is_dropped.load(Relaxed) {
                    self.is_dropped.store(true, Relaxed);
                    return None;
                }
            }
            machine.observer.progress(self.done.fetch_add(end - start, Relaxed) + end - start, total);
        }
        Some((machine.report, machine.memory.global.into_fork()))
    }
}

impl Machine<'_> {
    /// Returns whether a launch of so many groups may use threads, and if so gets memory ready for them.
    pub fn prepare_threads(&mut self, groups: u64) -> bool {
        let Launch { jobs, cooperative, seed, approximation, profile, .. } = *self.launch;
        // A shuffle and random errors draw on one sequence of numbers, and the observer cannot be told from a thread.
        let needs_order = cooperative || seed.is_some() || approximation == Approximation::Random || profile;
        let may_fork = jobs > 1 && groups > 2 && !needs_order && self.memory.global.fork_size().is_some();
        if may_fork {
            self.memory.global.track_uses(true);
        }
        may_fork
    }

    /// Tries to run all groups but the first, which took so many `steps`. Returns false if nothing has changed.
    pub fn finish_on_threads(&mut self, dispatch: &Dispatch, steps: u64) -> bool {
        let (total, Some(bytes)) = (dispatch.groups(), self.memory.global.fork_size()) else { return false };
        let repaid = steps.saturating_mul(total - 1) / (STEPS_PER_THREAD + bytes / BYTES_PER_STEP);
        let threads = repaid.min(self.launch.jobs as u64).min(total - 1).min(MAX_FORKED_BYTES / bytes.max(1));
        if threads < 2 || self.memory.is_ordered {
            return false;
        }
        // A group that spins on an earlier one's store never sees it in a fork, so it must not spin for long.
        let step_limit = self.launch.step_limit.min(steps.saturating_mul(64).max(1 << 21));
        let launch = Launch { step_limit, ..self.launch.clone() };
        let batch = (total / (32 * threads)).max(1);
        let rest = &Rest { dispatch, launch, batch, next: 1.into(), done: 1.into(), is_dropped: false.into() };
        let shares: Option<Vec<(Report, Fork)>> = thread::scope(|scope| {
            let fork = || (self.program.fork(), self.memory.global.fork());
            // A thread that cannot start leaves its share to the others.
            let start = |(program, memory)| {
                thread::Builder::new().spawn_scoped(scope, move || rest.work(&program, memory, &mut |_, _| {})).ok()
            };
            let (others, (program, memory)): (Vec<_>, _) =
                ((1..threads).filter_map(|_| start(fork())).collect(), fork());
            let own = rest.work(&program, memory, self.observer);
            let others =
                others.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            others.chain([own]).collect()
        });
        let Some((reports, forks)): Option<(Vec<_>, _)> = shares.map(|shares| shares.into_iter().unzip()) else {
            return false;
        };
        if !self.memory.global.join(forks) {
            return false;
        }
        self.add_reports(reports);
        self.observer.progress(total, total);
        true
    }

    fn add_reports(&mut self, reports: Vec<Report>) {
        let (all, mut warnings) = (&mut self.report, Vec::<Finding>::new());
        for report in reports {
            all.instructions += report.instructions;
            all.cycles += report.cycles;
            all.waves += report.waves;
            warnings.extend(report.warnings);
        }
        warnings.sort_by_key(|&Finding { group: [x, y, z], .. }| [z, y, x]);
        for warning in warnings {
            if !all.has_warning(warning.address, warning.rule) {
                all.warnings.push(warning);
            }
        }
    }
}

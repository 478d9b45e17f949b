//! Watching a run.

/// Is told what happens during a run, also in one that ends in a fault.
pub trait Observer {
    /// A work-group has ended: `done` of `total` have.
    fn progress(&mut self, _done: u64, _total: u64) {}

    /// The traced wave is about to execute an instruction, which is given as text that an assembler takes.
    fn instruction(&mut self, _text: &str) {}

    /// A wave of a profiled launch has executed the instruction at an address of the code object. So many of its lanes
    /// were active, and it took so many cycles of the model, stalls included.
    fn executed(&mut self, _address: u64, _lanes: u32, _cycles: u64) {}
}

/// A closure is told only the progress.
impl<F: FnMut(u64, u64)> Observer for F {
    fn progress(&mut self, done: u64, total: u64) {
        self(done, total);
    }
}

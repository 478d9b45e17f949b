//! Where each value is, and where it was at any earlier moment of the walk.
//!
//! Few values ever leave the place of their birth, so only those changes are noted. A border of a block is then no
//! more than a moment, however many values cross it.

use cranelift_entity::{EntityList, EntityRef, ListPool, entity_impl};
use wavelift_mc::Reg;
use wavelift_mir::{Block, Class, Operand, VReg};

use crate::liveness::Liveness;
use crate::reset;

/// Where a value is: its register, if it has one, and whether its slot holds it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place(u16);

impl Place {
    pub const NOWHERE: Place = Place(Place::STORED - 1);
    const STORED: u16 = 1 << 15;

    #[inline(always)]
    pub fn reg(self) -> Option<Reg> {
        Some(Reg(self.0 & !Place::STORED)).filter(|reg| reg.0 != Place::NOWHERE.0)
    }

    /// The register of a value that is known to have one.
    #[inline(always)]
    pub fn known_reg(self) -> Reg {
        debug_assert!(self.reg().is_some());
        Reg(self.0 & !Place::STORED)
    }

    #[inline]
    pub fn is_stored(self) -> bool {
        self.0 & Place::STORED != 0
    }

    #[inline]
    pub fn with_reg(self, reg: Option<Reg>) -> Place {
        Place(self.0 & Place::STORED | reg.map_or(Place::NOWHERE.0, |reg| reg.0))
    }

    #[inline]
    pub fn with_stored(self, is_stored: bool) -> Place {
        Place(self.0 & !Place::STORED | if is_stored { Place::STORED } else { 0 })
    }
}

/// How many changes the values of one class had seen.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(u32);
entity_impl!(Moment);

#[derive(Clone, Copy)]
struct Change {
    value: VReg,
    before: Place,
}

#[derive(Default)]
pub struct Places {
    /// A dead value keeps its last place.
    pub current: Vec<Place>,
    changes: [Vec<Change>; 2],
    /// For each value, its entries in `changes`. Empty until there is one at all.
    histories: Vec<EntityList<Moment>>,
    pool: ListPool<Moment>,
}

impl Places {
    pub fn start(&mut self, values: usize) {
        reset(&mut self.current, values, Place::NOWHERE);
        self.changes.iter_mut().for_each(Vec::clear);
        self.histories.clear();
        self.pool.clear();
    }

    #[inline(always)]
    pub fn of(&self, value: VReg) -> Place {
        self.current[value.index()]
    }

    #[inline]
    pub fn now(&self, class: Class) -> Moment {
        Moment::new(self.changes[class as usize].len())
    }

    #[inline(always)]
    pub fn note_birth(&mut self, value: VReg, reg: Reg) {
        self.current[value.index()] = Place(reg.0);
    }

    #[inline]
    pub fn set(&mut self, class: Class, value: VReg, place: Place) {
        let before = std::mem::replace(&mut self.current[value.index()], place);
        if before != place {
            self.note_change(class, Change { value, before });
        }
    }

    #[inline(never)]
    fn note_change(&mut self, class: Class, change: Change) {
        let now = self.now(class);
        self.histories.resize(self.current.len(), EntityList::new());
        self.histories[change.value.index()].push(now, &mut self.pool);
        self.changes[class as usize].push(change);
    }

    /// Where a value was at a moment after its birth.
    #[inline]
    pub fn at(&self, class: Class, value: VReg, moment: Moment) -> Place {
        let history = match self.histories.get(value.index()) {
            Some(history) if !history.is_empty() => history.as_slice(&self.pool),
            _ => return self.of(value),
        };
        let next = history.get(history.partition_point(|&change| change < moment));
        next.map_or(self.of(value), |next| self.changes[class as usize][next.index()].before)
    }

    #[inline]
    pub fn of_operand(&self, class: Class, operand: Operand, moment: Moment) -> Place {
        operand.vreg().map_or(Place::NOWHERE, |value| self.at(class, value, moment))
    }

    /// Whether the values that are live on entry to `block` were in the same places at two moments.
    #[inline]
    pub fn agree(&self, class: Class, moments: [Moment; 2], block: Block, liveness: &Liveness) -> bool {
        moments[0] == moments[1] || self.agree_despite_changes(class, moments, block, liveness)
    }

    fn agree_despite_changes(
        &self,
        class: Class,
        [one, other]: [Moment; 2],
        block: Block,
        liveness: &Liveness,
    ) -> bool {
        let is_same = |value| self.at(class, value, one) == self.at(class, value, other);
        let changes = &self.changes[class as usize][one.min(other).index()..one.max(other).index()];
        if changes.len() > liveness.count(block, class) {
            return liveness.live_in(block, class).all(is_same);
        }
        changes.iter().all(|change| !liveness.is_live_in(block, class, change.value) || is_same(change.value))
    }
}

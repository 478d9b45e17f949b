//! Numbers of values, one for each class.

use std::ops::{Add, AddAssign, Sub, SubAssign};

use wavelift_mir::Class;

/// Both numbers share a word, so that a walk keeps them in a register and need not branch on a class.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts(i64);

impl Counts {
    pub const ZERO: Counts = Counts(0);

    /// One value of a class, or none if the condition does not hold.
    pub fn one_if(class: Class, condition: bool) -> Counts {
        Counts(i64::from(condition) << (32 * class as u32))
    }

    pub fn one(class: Class) -> Counts {
        Counts::one_if(class, true)
    }

    /// By class. Either may be negative.
    pub fn signed(self) -> [i32; 2] {
        [self.0 as i32, ((self.0 + (1 << 31)) >> 32) as i32]
    }

    /// By class, if neither is negative.
    pub fn get(self) -> [i32; 2] {
        [self.0 as i32, (self.0 >> 32) as i32]
    }

    pub fn new([scalars, vectors]: [i32; 2]) -> Counts {
        Counts((i64::from(vectors) << 32) + i64::from(scalars))
    }

    /// Whether either number is above its limit.
    pub fn exceeds(self, limits: Counts) -> bool {
        Counts::any_exceeds(&[self], limits)
    }

    /// The same for any of several. The loop has no early exit, so that it is vectorised.
    pub fn any_exceeds(all: &[Counts], limits: Counts) -> bool {
        all.iter().fold(0, |signs, counts| signs | (limits.0 - counts.0)) & (i64::MIN | 1 << 31) != 0
    }

    /// Makes each of `most` at least the number here. None may be negative.
    pub fn raise(self, most: &mut Counts) {
        if self.exceeds(*most) {
            let ([scalars, vectors], [most_scalars, most_vectors]) = (self.get(), most.get());
            *most = Counts::new([scalars.max(most_scalars), vectors.max(most_vectors)]);
        }
    }
}

impl Add for Counts {
    type Output = Counts;

    fn add(self, other: Counts) -> Counts {
        Counts(self.0 + other.0)
    }
}

impl Sub for Counts {
    type Output = Counts;

    fn sub(self, other: Counts) -> Counts {
        Counts(self.0 - other.0)
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Counts) {
        self.0 += other.0;
    }
}

impl SubAssign for Counts {
    fn sub_assign(&mut self, other: Counts) {
        self.0 -= other.0;
    }
}

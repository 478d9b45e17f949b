//! A symbolic check of an allocation, which shares no analysis with the allocator.
//!
//! It works backwards. Each use *needs* a location to hold a value; a move passes the need on to its source, and an
//! edge turns a need for a parameter into one for its argument. Only the value's own definition may meet a need. The
//! allocation is wrong if anything else overwrites the location, if one location is needed for two values, or if a
//! need reaches the entry. Needs for scalars follow the linear graph, and those for vectors the logical one.

mod events;

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use wavelift_mc::{Reg, Target};
use wavelift_mir::{Block, Class, Clobbers, Function, VReg};

use self::events::{Decoder, Event};

/// What is wrong with an allocation: a fault of the allocator, or of the function that it was given.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("wrong register allocation in {block}: {reason}")]
pub struct CheckError {
    block: Block,
    reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Location {
    Reg(Reg),
    Lane(Reg, u32),
    Frame(i32),
}

impl Location {
    fn survives(self, clobbers: Clobbers, saved: &[Reg]) -> bool {
        match self {
            Location::Frame(_) => true,
            Location::Lane(vgpr, _) if saved.contains(&vgpr) => true,
            Location::Reg(reg) if reg.is_sgpr() => reg.index() > clobbers.last_sgpr.into(),
            Location::Reg(reg) | Location::Lane(reg, _) => {
                reg.is_vector() && !reg.is_agpr() && reg.index() > clobbers.last_vgpr.into()
            }
        }
    }

    fn class(self) -> Class {
        match self {
            Location::Reg(reg) if reg.is_vector() => Class::Vector,
            Location::Frame(_) => Class::Vector,
            _ => Class::Scalar,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Value {
    Virt(VReg),
    Constant(u32),
    /// What a register held after the last original instruction.
    Held(Reg),
    Any,
}

#[derive(Clone, Default)]
struct Needs(BTreeMap<Location, Value>);

impl Needs {
    /// Returns whether the need is new.
    fn add(&mut self, location: Location, value: Value) -> Result<bool, String> {
        if value == Value::Any {
            return Ok(false);
        }
        match self.0.insert(location, value) {
            Some(other) if other != value => Err(format!("{location:?} must hold both {value:?} and {other:?}")),
            other => Ok(other.is_none()),
        }
    }

    fn write(&mut self, location: Location, value: Value) -> Result<(), String> {
        match self.0.remove(&location) {
            Some(needed) if needed != value => Err(format!("{location:?} must hold {needed:?}, not {value:?}")),
            _ => Ok(()),
        }
    }

    fn rename(&mut self, names: &BTreeMap<Value, Value>) {
        self.0.retain(|_, value| {
            *value = names.get(value).copied().unwrap_or(*value);
            *value != Value::Any
        });
    }

    /// Goes back through a block, for the lanes that take its logical edge number `edge`.
    fn undo(&mut self, events: &[Event], edge: usize) -> Result<(), String> {
        for event in events.iter().rev() {
            match *event {
                Event::Read(location, value) => drop(self.add(location, value)?),
                Event::Write(location, value) => self.write(location, value)?,
                Event::Call(clobbers, ref saved) => {
                    if let Some((location, value)) = self.0.iter().find(|need| !need.0.survives(clobbers, saved)) {
                        return Err(format!("{location:?} must hold {value:?}, but a callee may overwrite it"));
                    }
                }
                Event::Holds(reg) => {
                    self.0.retain(|&location, &mut value| (location, value) != (Location::Reg(reg), Value::Held(reg)));
                }
                Event::Rename(ref names) => self.rename(names),
                Event::Move { to, from } => {
                    if let Some(value) = self.0.remove(&to) {
                        self.add(from, value)?;
                    }
                }
                Event::Swap(first, second) => {
                    let needs = [(second, self.0.remove(&first)), (first, self.0.remove(&second))];
                    self.0.extend(needs.into_iter().filter_map(|(location, value)| Some((location, value?))));
                }
                Event::OnlyFor(lanes, ref events) if lanes == edge => self.undo(events, edge)?,
                Event::OnlyFor(..) => {}
            }
        }
        Ok(())
    }
}

/// A function as it was before its registers were assigned.
pub struct Checker {
    before: Function,
}

impl Checker {
    /// Takes the snapshot: after scheduling, and before assignment.
    pub fn new(function: &Function) -> Checker {
        Checker { before: function.clone() }
    }

    /// Checks that `after` obeys the rules for operands, and that each instruction reads the values that it did before.
    pub fn verify(&self, after: &Function, target: &Target) -> Result<(), CheckError> {
        let decoder = Decoder::new(&self.before, after, target);
        let mut events = SecondaryMap::new();
        for block in after.blocks.keys() {
            events[block] = decoder.block(block).map_err(|reason| CheckError { block, reason })?;
        }
        let mut on_entry = SecondaryMap::new();
        let mut is_changing = true;
        while std::mem::take(&mut is_changing) {
            for block in self.before.blocks.keys().rev() {
                let flow = Flow { before: &self.before, after, decoder: &decoder, events: &events };
                is_changing |= flow.update(block, &mut on_entry).map_err(|reason| CheckError { block, reason })?;
            }
        }
        let block = Block::from_u32(0);
        match on_entry[block].0.first_key_value() {
            Some((location, value)) => Err(CheckError { block, reason: format!("{location:?} never gets {value:?}") }),
            None => Ok(()),
        }
    }
}

struct Flow<'a> {
    before: &'a Function,
    after: &'a Function,
    decoder: &'a Decoder<'a>,
    events: &'a SecondaryMap<Block, Vec<Event>>,
}

impl Flow<'_> {
    /// Returns whether the block needs more than was known.
    fn update(&self, block: Block, on_entry: &mut SecondaryMap<Block, Needs>) -> Result<bool, String> {
        let links = &self.before.blocks[block].links;
        let mut has_grown = false;
        for edge in 0..links.iter().map(|links| links.succs.len()).fold(1, usize::max) {
            let mut needs = Needs::default();
            for class in [Class::Scalar, Class::Vector] {
                needs.0.append(&mut self.along_edge(block, class, edge, on_entry)?.0);
            }
            needs.undo(&self.events[block], edge)?;
            for (location, value) in needs.0 {
                has_grown |= on_entry[block].add(location, value)?;
            }
        }
        Ok(has_grown)
    }

    fn along_edge(
        &self,
        block: Block,
        class: Class,
        number: usize,
        on_entry: &SecondaryMap<Block, Needs>,
    ) -> Result<Needs, String> {
        let Some(edge) = self.before.blocks[block][class].succs.get(number) else { return Ok(Needs::default()) };
        let mut needs = on_entry[edge.target].clone();
        needs.0.retain(|location, _| location.class() == class);
        let params = self.before[self.before.blocks[edge.target][class].params].iter();
        let names = params.zip(&self.before[edge.args]).filter(|(param, _)| param.vreg().is_some());
        needs.rename(&names.map(|(&param, &arg)| (self.decoder.value(param), self.decoder.value(arg))).collect());

        let mut next = self.after.blocks[block][class].succs[number].target;
        if !self.before.blocks.is_valid(next) {
            needs.undo(&self.events[next], 0)?;
            next = self.after.blocks[next][class].succs[0].target;
        }
        if next == edge.target { Ok(needs) } else { Err(format!("the edge to {} leads to {next}", edge.target)) }
    }
}

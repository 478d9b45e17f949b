//! The first pass over a module.

use spirv::{AddressingModel, BuiltIn, Decoration, ExecutionModel, Op as Spv};
use wavelift_ir::Error;

use super::{Declaration, Decoder, Function, HEADER_WORDS, Instruction, LabelData, Note, Phi, Result, position};

impl<'a> Decoder<'a> {
    pub fn scan(&mut self) -> Result<()> {
        let mut at = HEADER_WORDS;
        while at < self.words.len() {
            let instruction = self.instruction(at)?;
            self.low.locate(position(at));
            at = match instruction.op {
                Spv::Function => self.scan_function(instruction)?,
                _ => self.scan_declaration(instruction).map(|()| instruction.end())?,
            };
        }
        self.specializer.check_all_found()
    }

    pub fn declare(&mut self, id: u32, declaration: Declaration) -> Result<()> {
        self.new_entry(id).map(|entry| entry.declaration = declaration)
    }

    fn add_note(&mut self, id: u32, at: usize, phi: Option<u32>) -> Result<()> {
        let number = self.t.notes.len() as u32 + 1;
        let previous = std::mem::replace(&mut self.entry_mut(id)?.last_note, number);
        self.t.notes.push(Note { at: at as u32, phi, previous });
        Ok(())
    }

    fn scan_declaration(&mut self, instruction: Instruction<'a>) -> Result<()> {
        use Spv::*;
        let Instruction { op, operands, at } = instruction;
        match op {
            Nop | Source | SourceContinued | SourceExtension | ModuleProcessed | Line | NoLine | MemberName => Ok(()),
            Capability => {
                let checked = self.check_capability(self.exactly::<1>(operands)?[0]);
                checked.map_err(|error| self.refused_extension(instruction).unwrap_or(error))
            }
            Extension => self.check_extension(self.string(instruction, 0)?),
            DecorateString | MemberDecorateString => self.check_decoration(instruction),
            String => self.leading(operands).and_then(|([id], _)| self.declare(id, Declaration::Other)),
            ExtInstImport => {
                let declaration = match self.string(instruction, 1)? {
                    "GLSL.std.450" => Declaration::Glsl,
                    name if name.starts_with("NonSemantic.") => Declaration::NonSemantic,
                    _ => Declaration::Other,
                };
                self.declare(operands[0], declaration)
            }
            ExtInst | ExtInstWithForwardRefsKHR if self.is_non_semantic(operands) => Ok(()),
            MemoryModel => {
                use AddressingModel::{Logical, PhysicalStorageBuffer64};
                use spirv::MemoryModel::{GLSL450, Simple, Vulkan};
                let [addressing, memory] = self.exactly(operands)?;
                match (AddressingModel::from_u32(addressing), spirv::MemoryModel::from_u32(memory)) {
                    (Some(Logical | PhysicalStorageBuffer64), Some(Simple | GLSL450 | Vulkan)) => Ok(()),
                    (Some(Logical | PhysicalStorageBuffer64), model) => {
                        let model = model.map_or(memory.to_string(), |model| format!("{model:?}"));
                        self.low.unsupported(format!("the memory model {model} is not supported"))
                    }
                    _ => self
                        .low
                        .unsupported("only the addressing models Logical and PhysicalStorageBuffer64 are supported"),
                }
            }
            EntryPoint => {
                match ExecutionModel::from_u32(self.leading::<3>(operands)?.0[0]) {
                    Some(ExecutionModel::GLCompute) => self.t.entry_points.push(at),
                    Some(_) => {}
                    None => return self.low.unsupported("this execution model is unknown"),
                }
                Ok(())
            }
            Name | Decorate | DecorateId | MemberDecorate | ExecutionMode | ExecutionModeId => {
                let ([id, _], _) = self.leading(operands)?;
                if matches!(op, Decorate | DecorateId | MemberDecorate) {
                    self.check_decoration(instruction)?;
                    self.find_setting(instruction)?;
                }
                if instruction.number_of(Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32) {
                    self.t.group_size = Some(id);
                }
                match self.declaration(id) {
                    Declaration::Type(..) => self.low.invalid("this must come before the type that it describes"),
                    _ => self.add_note(id, at, None),
                }
            }
            Undef
            | ConstantTrue
            | ConstantFalse
            | Constant
            | ConstantComposite
            | ConstantNull
            | ConstantSampler
            | SpecConstantTrue
            | SpecConstantFalse
            | SpecConstant
            | SpecConstantComposite
            | SpecConstantOp
            | Variable => {
                let ([_, id], _) = self.leading(operands)?;
                let value = match op {
                    SpecConstantOp => Some(self.fold(instruction)?),
                    SpecConstant | SpecConstantTrue | SpecConstantFalse => Some(self.specialize(instruction)?),
                    _ => None,
                };
                self.t.folded.extend(value.map(|value| (at, value)));
                self.scan_for_tables(op, operands);
                self.declare(id, Declaration::Global(at as u32))
            }
            _ => self.declare_type(instruction),
        }
    }

    /// The error for the first unsupported extension after a capability. Its name says more than an unknown number.
    #[cold]
    fn refused_extension(&self, capability: Instruction<'a>) -> Option<Error> {
        std::iter::successors(Some(capability), |last| self.instruction(last.end()).ok())
            .take_while(|it| matches!(it.op, Spv::Capability | Spv::Extension))
            .filter(|it| it.op == Spv::Extension)
            .find_map(|it| self.check_extension(self.string(it, 0).ok()?).err())
    }

    pub fn is_non_semantic(&self, operands: &[u32]) -> bool {
        operands.get(2).is_some_and(|&set| self.declaration(set) == Declaration::NonSemantic)
    }

    /// Finds a function's labels and phis, and returns the word offset after its end.
    fn scan_function(&mut self, start: Instruction<'a>) -> Result<usize> {
        let [_, id, _, _] = self.exactly(start.operands)?;
        self.declare(id, Declaration::Function(self.t.functions.len() as u32))?;
        let (first_label, first_phi, mut at) = (self.t.labels.len() as u32, self.t.phis.len() as u32, start.end());
        loop {
            let (opcode, operands) = self.raw_instruction(at)?;
            // An unknown opcode is an error only in a function that a compute shader calls.
            match (self.decode(opcode), operands) {
                (Some(Spv::FunctionEnd), []) => {
                    let (labels, phis) = (first_label..self.t.labels.len() as u32, first_phi..self.t.phis.len() as u32);
                    self.t.functions.push(Function { words: start.at..at, labels, phis, is_active: false });
                    return Ok(at + 1);
                }
                (Some(Spv::Label), &[id]) => {
                    self.low.locate(position(at));
                    self.declare(id, Declaration::Label(self.t.labels.len() as u32))?;
                    self.t.labels.push(LabelData { first_phi: self.t.phis.len() as u32, ..LabelData::default() });
                }
                (Some(Spv::Phi), _) if self.t.labels.len() as u32 > first_label => self.scan_phi(at, operands)?,
                (Some(op), _) => self.scan_for_tables(op, operands),
                _ => {}
            }
            at += 1 + operands.len();
        }
    }

    fn scan_phi(&mut self, at: usize, operands: &'a [u32]) -> Result<()> {
        self.low.locate(position(at));
        let ([ty, _], pairs) = self.leading(operands)?;
        let (pairs, []) = pairs.as_chunks() else { return self.wrong_operand_count() };
        let (phi, label) = (self.t.phis.len() as u32, self.t.labels.len() - 1);
        self.t.labels[label].phis += 1;
        self.t.phis.push(Phi { ty, label: label as u32, argument: None, lvalue: None });
        let mut pairs = pairs.iter().zip((at + 3..).step_by(2));
        pairs.try_for_each(|(&[_, source], at)| self.add_note(source, at, Some(phi)))
    }
}

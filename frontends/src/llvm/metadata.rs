//! Metadata. Nodes follow their uses, so each is only located, and the few that matter are read at the end.

use wavelift_ir::{Flags, Func, Hints, Op, Position, Spaces, Value};

use super::parts::Parts;
use super::{Parser, Result, fail, scan};

/// A fence with more tags than this orders all memory, which is always right.
const MAX_TAGS: usize = 16;

#[derive(Clone, Copy)]
pub enum Node {
    Numbered(u64, Position),
    Inline(Position),
}

#[derive(Clone, Copy)]
pub enum Use {
    GroupSize,
    /// `!fpmath`.
    Accuracy(Value),
    /// `!mmra`, on a fence.
    FenceSpaces(Value),
}

#[derive(Default)]
pub struct Metadata {
    /// The number of each node, and where it is written.
    nodes: Vec<(u64, Position)>,
    pub uses: Vec<(Func, Use, Node)>,
    /// The number of the `!tbaa` node of each access that has one.
    pub tags: Vec<(Func, Value, u64)>,
    /// A use of the implicit arguments, whose layout depends on the version of the code object.
    pub implicit_arguments: Option<Position>,
    has_old_version: bool,
}

impl Metadata {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.uses.clear();
        self.tags.clear();
        (self.implicit_arguments, self.has_old_version) = (None, false);
    }

    #[inline(always)]
    fn note_version(&mut self, node: &[u8]) {
        if let Some(flag) = node.strip_prefix(b"!{i32 1, !\"amd")
            && let Some(version) = flag.get(3..).and_then(|rest| rest.strip_prefix(b"_code_object_version\", i32 "))
        {
            self.has_old_version = matches!(version, [b'2'..=b'4', ..]);
        }
    }
}

/// `!0 = !{...}`: its number, unless it has a name, and the text from its node on and from the next line on.
#[inline(always)]
fn usual_tuple(text: &[u8]) -> Option<(Option<u64>, &[u8], &[u8])> {
    let text = text.strip_prefix(b"!")?;
    let (number, length) = match scan::digits::<8>(text.first_chunk()?) {
        Some((number, length)) => (Some(number), length),
        None => (None, text.iter().position(|byte| !matches!(byte, b'a'..=b'z' | b'.')).filter(|&length| length > 0)?),
    };
    let node = text[length..].strip_prefix(b" = ")?;
    let node = node.strip_prefix(b"distinct ").unwrap_or(node);
    let inside = node.strip_prefix(b"!{")?;
    let end = scan::find(inside, |word| scan::below(word, b' ') | scan::above(word, b'z'))?;
    Some((number, node, inside[end..].strip_prefix(b"}\n")?))
}

impl<'a> Parser<'a> {
    /// `!name = !{ ... }` or `!0 = distinct !DIFile(...)`.
    pub fn metadata_definition(&mut self) -> Result<()> {
        if self.usual_tuples() {
            return Ok(());
        }
        self.text.sigil(b'!')?;
        let number = self.text.peek_digits();
        match number {
            Some((_, length)) => self.text.advance(length),
            None => drop(self.text.name()?),
        }
        self.text.expect(b'=')?;
        self.text.eat_word("distinct");
        self.metadata.nodes.extend(number.map(|(number, _)| (number, self.text.position())));
        self.metadata.note_version(self.text.rest());
        self.skip_node()
    }

    /// The fast path: takes tuples that have a line each, and tells whether there were any.
    fn usual_tuples(&mut self) -> bool {
        let (all, mut rest) = (self.text.rest().len(), self.text.rest());
        while let Some((number, node, after)) = usual_tuple(rest) {
            if let Some(number) = number {
                self.metadata.nodes.push((number, self.text.ahead(all - node.len())));
            }
            self.metadata.note_version(node);
            rest = after;
        }
        self.text.advance(all - rest.len());
        rest.len() < all
    }

    fn skip_node(&mut self) -> Result<()> {
        self.text.sigil(b'!')?;
        if self.text.peek() != b'{' {
            self.text.word();
        }
        self.text.skip_braces()
    }

    #[inline(always)]
    fn node(&mut self) -> Result<Node> {
        let position = self.text.position();
        if let [b'!', b'0'..=b'9', ..] = self.text.rest() {
            self.text.sigil(b'!')?;
            return Ok(Node::Numbered(self.text.number()?, position));
        }
        self.skip_node()?;
        Ok(Node::Inline(position))
    }

    /// `!kind !0`
    #[inline]
    pub fn attachment(&mut self) -> Result<(&'a str, Node)> {
        self.text.sigil(b'!')?;
        Ok((self.text.word(), self.node()?))
    }

    /// The attachments of the instruction that created the values from `first` on.
    pub fn instruction_attachments(&mut self, func: Func, first: Value, result: Option<Parts>) -> Result<()> {
        while self.text.eat(b',') {
            let (kind, node) = self.attachment()?;
            let end = self.out.body.insts.next_key();
            // A result that was used before its definition has moved out of the range.
            let moved = match result {
                Some(Parts::One(value)) if self.out.body[value].position == self.out.body.position => Some(value),
                _ => None,
            };
            let values = (first.as_u32()..end.as_u32()).map(Value::from_u32).chain(moved);
            let hint = match kind {
                "invariant.load" => Hints::INVARIANT,
                "nontemporal" => Hints::NONTEMPORAL,
                "fpmath" => {
                    self.metadata.uses.extend(values.map(|value| (func, Use::Accuracy(value), node)));
                    continue;
                }
                "tbaa" if let Node::Numbered(number, _) = node => {
                    self.metadata.tags.extend(values.map(|value| (func, value, number)));
                    continue;
                }
                "mmra" => {
                    self.metadata.uses.extend(values.map(|value| (func, Use::FenceSpaces(value), node)));
                    continue;
                }
                _ => continue,
            };
            for value in values {
                if let Op::Load(access) | Op::Store(access) = &mut self.out.body[value].op {
                    access.hints |= hint;
                }
            }
        }
        Ok(())
    }

    pub fn apply_metadata(&mut self) -> Result<()> {
        if let (Some(position), true) = (self.metadata.implicit_arguments, self.metadata.has_old_version) {
            fail!(position, "these implicit arguments are those of an old code object; use `-mcode-object-version=5`");
        }
        self.metadata.nodes.sort_by_key(|&(number, _)| number);
        self.apply_tags();
        // Uses that follow each other mostly name one node.
        let (mut ulps, mut spaces) = (None, None);
        for index in 0..self.metadata.uses.len() {
            let (func, user, node) = self.metadata.uses[index];
            match user {
                Use::GroupSize => {
                    let size = self.within(node, Self::group_size)?;
                    if let Some(kernel) = &mut self.module.functions[func].kernel {
                        (kernel.group_size, kernel.max_group_size) = (Some(size), size.iter().product());
                    }
                }
                Use::Accuracy(value) => {
                    if matches!(self.module.functions[func].body[value].op, Op::FDiv | Op::Sqrt)
                        && self.recall(&mut ulps, node, Self::ulps)? >= 2.5
                    {
                        self.module.functions[func].body[value].flags |= Flags::RELAXED;
                    }
                }
                Use::FenceSpaces(value) => {
                    if let Op::Fence(ordering, scope, _) = self.module.functions[func].body[value].op {
                        let named = self.recall(&mut spaces, node, |parser| parser.fence_spaces(true))?;
                        let spaces = if named.is_empty() { Spaces::all() } else { named };
                        self.module.functions[func].body[value].op = Op::Fence(ordering, scope, spaces);
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads the contents of a tuple, from after its opening brace.
    fn within<T>(&mut self, node: Node, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let position = match node {
            Node::Inline(position) => position,
            Node::Numbered(number, used) => match self.metadata.nodes.binary_search_by_key(&number, |node| node.0) {
                Ok(index) => self.metadata.nodes[index].1,
                Err(_) => fail!(used, "the metadata `!{number}` is never defined"),
            },
        };
        self.detour(position, |parser| {
            parser.text.sigil(b'!')?;
            parser.text.expect(b'{')?;
            read(parser)
        })
    }

    /// The same, unless the node is the `last` that was read.
    fn recall<T: Copy>(
        &mut self,
        last: &mut Option<(u64, T)>,
        node: Node,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        match (node, *last) {
            (Node::Numbered(number, _), Some((known, found))) if known == number => Ok(found),
            (Node::Numbered(number, _), _) => self.within(node, read).inspect(|&found| *last = Some((number, found))),
            (Node::Inline(_), _) => self.within(node, read),
        }
    }

    fn group_size(&mut self) -> Result<[u32; 3]> {
        let (position, mut size) = (self.text.position(), [0; 3]);
        for (length, end) in size.iter_mut().zip(*b",,}") {
            self.ty()?;
            *length = self.text.number()?.min(1025) as u32;
            self.text.expect(end)?;
        }
        if !(1..=1024).contains(&size.iter().product::<u32>()) {
            fail!(position, "a work-group must have 1 to 1024 work-items");
        }
        Ok(size)
    }

    /// Says which field of which record each access reaches. A tag of any other form only makes no promise.
    fn apply_tags(&mut self) {
        // A kernel has few tags and uses each often.
        let mut recent = [None; 8];
        for index in 0..self.metadata.tags.len() {
            let (func, value, number) = self.metadata.tags[index];
            let (last, node) = (&mut recent[number as usize % 8], Node::Numbered(number, Position::UNKNOWN));
            let field = self.recall(last, node, |parser| Ok(parser.field())).unwrap_or(None);
            if field.is_some()
                && let Op::Load(access) | Op::Store(access) = &mut self.module.functions[func].body[value].op
            {
                access.field = field;
            }
        }
    }

    /// `!record, !type, i64 offset}`, unless the two types are one scalar.
    fn field(&mut self) -> Option<[u16; 2]> {
        // The usual tag, `!7, !7, i64 0`, is told at a glance.
        if let Some([b'!', digits @ ..]) = self.text.window::<24>()
            && let Some((record, length @ ..9)) = scan::digits(digits)
            && let Some(accessed) = digits[length..].strip_prefix(b", !").and_then(<[u8]>::first_chunk::<10>)
            && scan::digits(accessed) == Some((record, length))
        {
            return None;
        }
        let mut numbered = || match self.node() {
            Ok(Node::Numbered(number, _)) if self.text.expect(b',').is_ok() => Some(number),
            _ => None,
        };
        let (record, accessed) = (numbered()?, numbered()?);
        let offset = (record != accessed && self.text.eat_word("i64")).then(|| self.text.number().ok())??;
        self.text.eat(b'}').then_some([record.try_into().ok()?, offset.try_into().ok()?])
    }

    fn ulps(&mut self) -> Result<f32> {
        self.text.expect_word("float")?;
        Ok(f32::from_bits(self.float_literal(wavelift_ir::Type::F32)? as u32))
    }

    /// The memories that a tag names or, if `may_be_list`, that a list of tags does.
    fn fence_spaces(&mut self, may_be_list: bool) -> Result<Spaces> {
        let mut spaces = Spaces::empty();
        if may_be_list && !self.text.rest().starts_with(b"!\"") {
            for _ in 0..MAX_TAGS {
                if self.text.eat(b'}') {
                    return Ok(spaces);
                }
                let tag = self.node()?;
                spaces |= self.within(tag, |parser| parser.fence_spaces(false))?;
                self.text.eat(b',');
            }
            return Ok(Spaces::all());
        }
        let mut string = || {
            self.text.sigil(b'!')?;
            let string = self.text.string()?.of(self.text.source);
            self.text.eat(b',');
            Result::Ok(string)
        };
        Ok(match (string()?, string()?) {
            ("amdgpu-synchronize-as" | "amdgpu-as", "local") => Spaces::LOCAL,
            ("amdgpu-synchronize-as" | "amdgpu-as", "global") => Spaces::GLOBAL,
            _ => spaces,
        })
    }
}

//! The immediates that assembly spells with names, each with its printer beside its parser.

use super::numbered::{HARDWARE_REGISTERS, MESSAGES, Name, name_of, on, operations};
use super::print::Printer;
use super::{Parser, Result, fail};
use crate::{Counter, Depctr, Hwreg, Immediate, Waitcnt};

const DELAYS: &[&str] = &[
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];

/// The fields of `s_delay_alu`: name, lowest bit, greatest value and the names of the values.
const DELAY_FIELDS: [(&str, u8, u16, &[&str]); 3] = [
    ("instid0", 0, 15, DELAYS),
    ("instskip", 4, 7, &["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"]),
    ("instid1", 7, 15, DELAYS),
];

const INDEXED_OPERANDS: [&str; 4] = ["SRC0", "SRC1", "SRC2", "DST"];

/// The constants of `s_version`, which any expression can name. The last three are flags.
pub(crate) const VERSIONS: [(&str, u16); 7] = [
    ("UC_VERSION_GFX7", 0),
    ("UC_VERSION_GFX10", 4),
    ("UC_VERSION_GFX11", 6),
    ("UC_VERSION_GFX12", 9),
    ("UC_VERSION_W64_BIT", 0x2000),
    ("UC_VERSION_W32_BIT", 0x4000),
    ("UC_VERSION_MDP_BIT", 0x8000),
];

/// What a bit of a lane's number becomes in `BITMASK_PERM`, with its bits of the and, or and xor masks.
const BIT_FATES: [(char, u16); 4] = [('0', 0), ('1', 1 << 5), ('p', 1), ('i', 1 | 1 << 10)];

fn wait_counts(counts: Waitcnt) -> [(&'static str, u8); 3] {
    [("vmcnt", counts.vm), ("expcnt", counts.exp), ("lgkmcnt", counts.lgkm)]
}

impl Printer<'_> {
    pub(super) fn immediate(&mut self) {
        let bits = self.inst.mods.imm as u16;
        match self.info.immediate {
            Immediate::Branch if let Some(label) = self.symbol => self.text(label),
            Immediate::Branch | Immediate::Optional => self.decimal(bits),
            Immediate::Small | Immediate::Signed if (-16..=64).contains(&bits.cast_signed()) => {
                self.decimal(bits.cast_signed())
            }
            Immediate::Waitcnt => self.waitcnt(bits),
            Immediate::Depctr => self.depctr(bits),
            Immediate::Hwreg => self.hwreg(Hwreg::unpack(bits)),
            Immediate::Sendmsg => self.sendmsg(bits),
            Immediate::Delay => self.delay(bits),
            Immediate::GprIdx if bits < 16 => {
                let names: Vec<_> =
                    (0..4).filter(|bit| bits >> bit & 1 == 1).map(|bit| INDEXED_OPERANDS[bit]).collect();
                self.format(format_args!("gpr_idx({})", names.join(",")));
            }
            Immediate::Version if bits & 0x1f00 == 0 => self.version(bits),
            Immediate::Swizzle => self.swizzle(bits),
            _ => self.hex(bits.into()),
        }
    }

    /// Prints each counter that is below its limit, or all of them if none is.
    fn counters(&mut self, counters: impl Iterator<Item = (&'static str, u8, u8)> + Clone) {
        let waits = counters.clone().any(|(_, count, limit)| count != limit);
        for (index, (name, count, _)) in counters.filter(|(_, count, limit)| !waits || count != limit).enumerate() {
            self.text(if index == 0 { "" } else { " " });
            self.text(name);
            self.text("(");
            self.decimal(count);
            self.text(")");
        }
    }

    fn waitcnt(&mut self, bits: u16) {
        let counts = Waitcnt::unpack(bits, self.target);
        if counts.pack(self.target) != bits {
            return self.hex(bits.into());
        }
        let both = wait_counts(counts).into_iter().zip(wait_counts(Waitcnt::limits(self.target)));
        self.counters(both.map(|((name, count), (_, limit))| (name, count, limit)));
    }

    fn depctr(&mut self, bits: u16) {
        if bits & !Depctr::none(self.target).0 != 0 {
            return self.hex(bits.into());
        }
        self.counters(Counter::all(self.target).iter().map(|&counter| {
            let (name, _, limit) = counter.layout();
            (name, Depctr(bits).get(counter).unwrap_or(limit), limit)
        }));
    }

    fn hwreg(&mut self, hwreg: Hwreg) {
        match name_of(HARDWARE_REGISTERS, hwreg.id, self.target) {
            Some(name) => self.format(format_args!("hwreg(HW_REG_{name}")),
            None => self.format(format_args!("hwreg({}", hwreg.id)),
        }
        if hwreg != Hwreg::whole(hwreg.id) {
            self.format(format_args!(", {}, {}", hwreg.offset, hwreg.width));
        }
        self.text(")");
    }

    fn sendmsg(&mut self, bits: u16) {
        let low = bits as u8;
        let (message, operation, stream) =
            if self.target.has_message_fields() { (low & 15, low >> 4 & 7, bits >> 8 & 3) } else { (low, 0, 0) };
        if u16::from(message | operation << 4) | stream << 8 != bits {
            return self.decimal(bits);
        }
        let (names, has_streams) = operations(message, self.target);
        match (name_of(MESSAGES, message, self.target), name_of(names, operation, self.target)) {
            (Some(name), _) if names.is_empty() && bits == message.into() => {
                self.format(format_args!("sendmsg(MSG_{name})"))
            }
            (Some(name), Some(action)) if has_streams && operation != 0 => {
                self.format(format_args!("sendmsg(MSG_{name}, {action}, {stream})"));
            }
            (Some(name), Some(action)) if stream == 0 => self.format(format_args!("sendmsg(MSG_{name}, {action})")),
            _ => self.format(format_args!("sendmsg({message}, {operation}, {stream})")),
        }
    }

    fn delay(&mut self, bits: u16) {
        let fields = DELAY_FIELDS
            .map(|(name, position, limit, values)| (name, values.get(usize::from(bits >> position & limit))));
        if bits == 0 || bits >> 11 != 0 || fields.iter().any(|(_, value)| value.is_none()) {
            return self.decimal(bits);
        }
        let named = fields.into_iter().filter_map(|(name, value)| Some((name, *value?)));
        for (index, (name, value)) in named.filter(|(_, value)| !matches!(*value, "NO_DEP" | "SAME")).enumerate() {
            [if index == 0 { "" } else { " | " }, name, "(", value, ")"].into_iter().for_each(|part| self.text(part));
        }
    }

    fn version(&mut self, bits: u16) {
        let (versions, flags) = VERSIONS.split_at(4);
        let version = versions.iter().find(|version| version.1 == bits & 0xff);
        let mut text = version.map_or((bits & 0xff).to_string(), |version| version.0.to_owned());
        for (index, (flag, _)) in flags.iter().filter(|flag| bits & flag.1 != 0).enumerate() {
            text = if index == 0 { format!("{text}|{flag}") } else { format!("({text})|{flag}") };
        }
        self.text(&text);
    }

    fn swizzle(&mut self, bits: u16) {
        let (and, or, xor) = (bits & 31, bits >> 5 & 31, bits >> 10 & 31);
        let (has_modes, group) = (self.target.has_swizzle_rotation(), 32 - and);
        let fate = |bit: u16| BIT_FATES.into_iter().find(|fate| fate.1 == bits >> bit & 0x421).map(|fate| fate.0);
        let mode = match bits {
            0xe000..=0xe01f if has_modes => format!("FFT,{and}"),
            0xc000..=0xc7ff if has_modes && and == 0 => format!("ROTATE,{},{or}", bits >> 10 & 1),
            0x8000..=0x80ff => format!("QUAD_PERM,{},{},{},{}", bits & 3, bits >> 2 & 3, bits >> 4 & 3, bits >> 6 & 3),
            _ if bits >= 0x8000 => return self.decimal(bits),
            _ if (and, or) == (31, 0) && xor.is_power_of_two() => format!("SWAP,{xor}"),
            _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => format!("REVERSE,{}", xor + 1),
            _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => format!("BROADCAST,{group},{or}"),
            _ => match (0..5).rev().map(fate).collect::<Option<String>>() {
                Some(fates) => format!("BITMASK_PERM,\"{fates}\""),
                None => return self.decimal(bits),
            },
        };
        self.format(format_args!("swizzle({mode})"));
    }
}

impl Parser<'_, '_> {
    /// The 16 bits of an immediate, by names or as a number.
    pub(super) fn immediate(&mut self, kind: Immediate) -> Result<u16> {
        let mut after = self.cursor;
        let is_named = !after.at_number() && !after.word().is_empty() && after.byte(0) == b'(';
        match kind {
            Immediate::Waitcnt if is_named => self.waitcnt(),
            Immediate::Depctr if is_named => self.depctr(),
            Immediate::Delay if is_named => self.delay(),
            Immediate::Hwreg if self.cursor.eat_call("hwreg") => self.hwreg(),
            Immediate::Sendmsg if self.cursor.eat_call("sendmsg") => self.sendmsg(),
            Immediate::GprIdx if self.cursor.eat_call("gpr_idx") => self.gpr_idx(),
            Immediate::Unsigned => Ok(self.constant_in(0..=0xffff)? as u16),
            _ => Ok(self.constant_in(-0x8000..=0xffff)? as u16),
        }
    }

    /// Reads `name(value)` up to the end of the line, with `read` given the index of each name, which comes once.
    fn fields(&mut self, names: &[&str], mut read: impl FnMut(&mut Self, usize) -> Result) -> Result {
        let mut seen = 0u32;
        loop {
            let start = self.cursor.position;
            let index = self.choice(names)?;
            if seen >> index & 1 == 1 {
                return fail(self.cursor.since(start), "this is given twice");
            }
            seen |= 1 << index;
            self.cursor.expect(b'(')?;
            read(self, index.into())?;
            self.cursor.expect(b')')?;
            let has_separator = self.cursor.eat(b'&') || self.cursor.eat(b',') || self.cursor.eat(b'|');
            if !has_separator && self.cursor.at_line_end() {
                return Ok(());
            }
        }
    }

    fn waitcnt(&mut self) -> Result<u16> {
        let mut counts = wait_counts(Waitcnt::limits(self.target)).map(|(_, limit)| limit);
        self.fields(&["vmcnt", "expcnt", "lgkmcnt", "vmcnt_sat", "expcnt_sat", "lgkmcnt_sat"], |parser, index| {
            let limit = i64::from(counts[index % 3]);
            counts[index % 3] = parser.constant_in(0..=if index < 3 { limit } else { i64::MAX })?.min(limit) as u8;
            Ok(())
        })?;
        Ok(Waitcnt { vm: counts[0], exp: counts[1], lgkm: counts[2] }.pack(self.target))
    }

    fn depctr(&mut self) -> Result<u16> {
        let (counters, mut depctr) = (Counter::all(self.target), Depctr::none(self.target));
        let names: Vec<_> = counters.iter().map(|counter| counter.layout().0).collect();
        self.fields(&names, |parser, index| {
            depctr = depctr.with(counters[index], parser.constant_in(0..=counters[index].layout().2.into())? as u8);
            Ok(())
        })?;
        Ok(depctr.0)
    }

    fn delay(&mut self) -> Result<u16> {
        let mut bits = 0;
        self.fields(&DELAY_FIELDS.map(|field| field.0), |parser, index| {
            let (_, position, _, values) = DELAY_FIELDS[index];
            bits |= u16::from(parser.choice(values)?) << position;
            Ok(())
        })?;
        Ok(bits)
    }

    /// One of `names` after its prefix, or a number up to `limit`.
    fn name_or_number(&mut self, prefix: &str, names: &'static [Name], limit: u8) -> Result<u8> {
        let Some(word) =
            self.cursor.peek_word().strip_prefix(prefix).filter(|word| names.iter().any(|name| name.0 == *word))
        else {
            return Ok(self.constant_in(0..=limit.into())? as u8);
        };
        let Some((_, number)) = on(names, self.target).find(|name| name.0 == word) else {
            return self.cursor.fail(format_args!("{prefix}{word} is not supported on this GPU"));
        };
        self.cursor.word();
        Ok(number)
    }

    /// A comma and a number in `range`.
    fn argument(&mut self, range: std::ops::RangeInclusive<i64>) -> Result<u16> {
        self.cursor.expect(b',')?;
        Ok(self.constant_in(range)? as u16)
    }

    fn hwreg(&mut self) -> Result<u16> {
        let mut hwreg = Hwreg::whole(self.name_or_number("HW_REG_", HARDWARE_REGISTERS, 63)?);
        if self.cursor.byte(0) == b',' {
            (hwreg.offset, hwreg.width) = (self.argument(0..=31)? as u8, self.argument(1..=32)? as u8);
        }
        self.cursor.expect(b')').map(|()| hwreg.pack())
    }

    fn sendmsg(&mut self) -> Result<u16> {
        let has_fields = self.target.has_message_fields();
        let is_named = self.cursor.peek_word().starts_with("MSG_");
        let message = self.name_or_number("MSG_", MESSAGES, if has_fields { 15 } else { 255 })?;
        let (names, has_streams) = operations(message, self.target);
        let mut bits = u16::from(message);
        if (!is_named || !names.is_empty()) && self.cursor.eat(b',') {
            bits |= u16::from(self.name_or_number("", names, if has_fields { 7 } else { 0 })?) << 4;
            if (!is_named || has_streams) && self.cursor.byte(0) == b',' {
                bits |= self.argument(0..=if has_fields { 3 } else { 0 })? << 8;
            }
        } else if is_named && !names.is_empty() {
            return self.cursor.fail("this message needs an operation");
        }
        self.cursor.expect(b')').map(|()| bits)
    }

    fn gpr_idx(&mut self) -> Result<u16> {
        let mut bits = 0;
        while !self.cursor.eat(b')') {
            if bits != 0 {
                self.cursor.expect(b',')?;
            }
            bits |= 1 << self.choice(&INDEXED_OPERANDS)?;
        }
        Ok(bits)
    }

    /// A comma and a power of two in `range`.
    fn group_size(&mut self, range: std::ops::RangeInclusive<i64>) -> Result<u16> {
        let start = self.cursor.position + 1;
        let size = self.argument(range)?;
        if size.is_power_of_two() { Ok(size) } else { fail(self.cursor.since(start), "expected a power of two") }
    }

    pub(super) fn swizzle(&mut self) -> Result<u16> {
        const MODES: [&str; 7] = ["QUAD_PERM", "BITMASK_PERM", "SWAP", "REVERSE", "BROADCAST", "FFT", "ROTATE"];
        if !self.cursor.eat_call("swizzle") {
            return Ok(self.constant_in(0..=0xffff)? as u16);
        }
        let mode = self.choice(&MODES[..if self.target.has_swizzle_rotation() { 7 } else { 5 }])?;
        let bits = match MODES[usize::from(mode)] {
            "QUAD_PERM" => {
                (0..4).try_fold(0x8000, |bits, lane| self.argument(0..=3).map(|from| bits | from << (2 * lane)))?
            }
            "SWAP" => 31 | self.group_size(1..=16)? << 10,
            "REVERSE" => 31 | (self.group_size(2..=32)? - 1) << 10,
            "BROADCAST" => {
                let group = self.group_size(2..=32)?;
                (32 - group) | self.argument(0..=i64::from(group) - 1)? << 5
            }
            "FFT" => 0xe000 | self.argument(0..=31)?,
            "ROTATE" => 0xc000 | self.argument(0..=1)? << 10 | self.argument(0..=31)? << 5,
            _ => {
                self.cursor.expect(b',')?;
                let (start, fates) = (self.cursor.position, self.cursor.quoted()?);
                let add = |bits: u16, letter| Some(bits << 1 | BIT_FATES.into_iter().find(|fate| fate.0 == letter)?.1);
                let bits =
                    Some(fates).filter(|fates| fates.len() == 5).and_then(|fates| fates.chars().try_fold(0, add));
                let Some(bits) = bits else { return fail(self.cursor.since(start), "expected five of 0, 1, p and i") };
                bits
            }
        };
        self.cursor.expect(b')').map(|()| bits)
    }
}

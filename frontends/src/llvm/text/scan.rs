//! Searches that take eight bytes at a time. Tokens are too short to repay a call to `memchr`.
//!
//! A *mark* is the top bit of a byte. Carries may spoil the marks after the first, so only the first counts.

const ONES: u64 = u64::MAX / 255;
const TOPS: u64 = ONES << 7;

/// Marks the bytes below an ASCII bound, and perhaps those that are not ASCII.
pub const fn below(word: u64, bound: u8) -> u64 {
    word.wrapping_sub(ONES * bound as u64) & TOPS
}

/// Marks the bytes above an ASCII bound.
pub fn above(word: u64, bound: u8) -> u64 {
    (word.wrapping_add(ONES * u64::from(127 - bound)) | word) & TOPS
}

/// Marks the bytes that equal an ASCII one.
pub fn equal(word: u64, byte: u8) -> u64 {
    below(word ^ (ONES * u64::from(byte)), 1) & !word
}

/// The first byte that is marked.
#[inline(always)]
pub fn find(bytes: &[u8], marks: impl Fn(u64) -> u64) -> Option<usize> {
    let (mut rest, first) = (bytes, |marks: u64| marks.trailing_zeros() as usize / 8);
    while let Some((&word, after)) = rest.split_first_chunk() {
        match marks(u64::from_le_bytes(word)) {
            0 => rest = after,
            marks => return Some(bytes.len() - rest.len() + first(marks)),
        }
    }
    let at = first(marks(rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))));
    (at < rest.len()).then_some(bytes.len() - rest.len() + at)
}

/// The value and the count of the digits that start a window, up to four of them.
#[inline(always)]
pub fn digits(window: &[u8]) -> Option<(u32, usize)> {
    let word = u32::from_le_bytes(*window.first_chunk()?) ^ 0x3030_3030;
    let others = (word.wrapping_add(0x0606_0606) | word) & 0xf0f0_f0f0;
    let length = others.trailing_zeros() / 8;
    // Leading zeros make four digits of them, which are summed in pairs.
    let four = word.checked_shl(32 - 8 * length)?;
    let pairs = (four.wrapping_mul((10 << 8) + 1) >> 8) & 0x00ff_00ff;
    Some((pairs.wrapping_mul((100 << 16) + 1) >> 16, length as usize))
}

/// The value of eight hexadecimal digits, as LLVM writes them: in capitals.
pub fn hexadecimal(digits: [u8; 8]) -> Option<u32> {
    let word = u64::from_be_bytes(digits);
    let letters = (word >> 6) & ONES;
    let nibbles = (word & (ONES * 15)) + 9 * letters;
    // They are digits if spelling the nibbles gives them back.
    let is_ten_or_more = ((nibbles + 6 * ONES) >> 4) & ONES;
    let spelled = nibbles + ONES * u64::from(b'0') + 7 * is_ten_or_more;
    let pairs = (nibbles | nibbles >> 4) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs | pairs >> 8) & 0x0000_ffff_0000_ffff;
    (spelled == word && nibbles & (ONES << 4) == 0).then_some((fours | fours >> 16) as u32)
}

/// The value, modulo 2^64, and the count of the digits that start some bytes.
pub fn many_digits(bytes: &[u8]) -> (u64, usize) {
    let (mut value, mut count) = (0u64, 0);
    while let Some((four, 4)) = digits(&bytes[count..]) {
        (value, count) = (value.wrapping_mul(10_000).wrapping_add(four.into()), count + 4);
    }
    let digits = bytes[count..].iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold((value, count), |(value, count), digit| {
        (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), count + 1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_agree_with_byte_loops() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut byte = |_| if random.bool() { random.u8(b'/'..=b':') } else { random.u8(..) };
            let bytes: [u8; 16] = std::array::from_fn(&mut byte);
            let text = &bytes[random.usize(..16)..];
            let first = |test: fn(u8) -> bool| text.iter().position(|&byte| test(byte));
            assert_eq!(find(text, |word| equal(word, b'5')), first(|byte| byte == b'5'));
            assert_eq!(find(text, |word| below(word, b'0') | above(word, b'9')), first(|byte| !byte.is_ascii_digit()));
            let count = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let value = |count: usize| str::from_utf8(&bytes[..count]).unwrap().parse::<u64>().ok();
            assert_eq!(many_digits(&bytes), (value(count).unwrap_or(0), count));
            assert_eq!(digits(&bytes), value(count.min(4)).map(|value| (value as u32, count.min(4))));
            let mut text: [u8; 8] = *format!("{:08X}", random.u32(..)).as_bytes().first_chunk().unwrap();
            text[random.usize(..8)] = random.u8(b' '..=b'h');
            let is_valid = text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'F'));
            let expected = u32::from_str_radix(str::from_utf8(&text).unwrap(), 16).ok().filter(|_| is_valid);
            assert_eq!(hexadecimal(text), expected);
        }
    }
}

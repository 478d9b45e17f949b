//! What each atomic operation makes of the old value and its one or two operands.

use half::{bf16, f16};

use crate::vector::float::{Float, pick};
use crate::vector::integer::Integer;

pub type Update = fn(old: u64, first: u64, second: u64) -> u64;

/// The update and its size in bytes, for a name such as `smax_x2`, `max_i64` or `pk_add_f16`.
pub fn atomic(name: &str) -> Option<(Update, usize)> {
    let size = if name.ends_with("_x2") || name.ends_with("64") { 8 } else { 4 };
    let name = name.trim_end_matches("_x2");
    let (stem, kind) = match name.rsplit_once('_') {
        Some((stem, suffix)) if suffix.ends_with(char::is_numeric) => (stem, suffix.trim_end_matches(char::is_numeric)),
        _ => match name {
            "smin" | "smax" => (&name[1..], "i"),
            "umin" | "umax" => (&name[1..], "u"),
            "fmin" | "fmax" | "fcmpswap" => (&name[1..], "f"),
            _ => (name, "u"),
        },
    };
    let update = match (stem, kind, size) {
        ("pk_add", "f", _) => |old, a, _| pairwise(old, a, |x, y| (f16::from_bits(x) + f16::from_bits(y)).to_bits()),
        ("pk_add", "bf", _) => |old, a, _| pairwise(old, a, |x, y| (bf16::from_bits(x) + bf16::from_bits(y)).to_bits()),
        (_, "f", 4) => float::<f32>(stem)?,
        (_, "f", _) => float::<f64>(stem)?,
        (_, "i", 4) => signed::<i32>(stem)?,
        (_, "i", _) => signed::<i64>(stem)?,
        _ => unsigned(stem)?,
    };
    Some((update, size))
}

fn pairwise(a: u64, b: u64, add: fn(u16, u16) -> u16) -> u64 {
    u64::from(add(a as u16, b as u16)) | u64::from(add((a >> 16) as u16, (b >> 16) as u16)) << 16
}

/// Values come zero-extended, and the result is cut to size.
fn unsigned(stem: &str) -> Option<Update> {
    Some(match stem {
        "swap" | "wrxchg" => |_, a, _| a,
        "cmpswap" | "cmpstore" => |old, new, expected| if old == expected { new } else { old },
        "cmpst" => |old, expected, new| if old == expected { new } else { old },
        "add" => |old, a, _| old.wrapping_add(a),
        "sub" => |old, a, _| old.wrapping_sub(a),
        "rsub" => |old, a, _| a.wrapping_sub(old),
        "csub" | "sub_clamp" => |old, a, _| old.saturating_sub(a),
        "cond_sub" => |old, a, _| old.checked_sub(a).unwrap_or(old),
        "wrap" => |old, a, b| old.checked_sub(a).unwrap_or(old + b),
        "inc" => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        "dec" => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        "min" => |old, a, _| old.min(a),
        "max" => |old, a, _| old.max(a),
        "and" => |old, a, _| old & a,
        "or" => |old, a, _| old | a,
        "xor" => |old, a, _| old ^ a,
        "mskor" => |old, mask, a| old & !mask | a,
        _ => return None,
    })
}

fn signed<T: Integer>(stem: &str) -> Option<Update> {
    Some(match stem {
        "min" => |old, a, _| T::from_raw(old).min(T::from_raw(a)).raw(),
        "max" => |old, a, _| T::from_raw(old).max(T::from_raw(a)).raw(),
        _ => return None,
    })
}

fn float<F: Float>(stem: &str) -> Option<Update> {
    Some(match stem {
        "add" => |old, a, _| (F::from_raw(old) + F::from_raw(a)).raw(),
        "min" => |old, a, _| pick(F::from_raw(old), F::from_raw(a), false, false).raw(),
        "max" => |old, a, _| pick(F::from_raw(old), F::from_raw(a), true, false).raw(),
        "cmpswap" | "cmpstore" => {
            |old, new, expected| if F::from_raw(old) == F::from_raw(expected) { new } else { old }
        }
        "cmpst" => |old, expected, new| if F::from_raw(old) == F::from_raw(expected) { new } else { old },
        _ => return None,
    })
}

//! Control flow that needs more code than a random program has.

use crate::memory::{noise, run};

/// The loop has too many constants to hoist them all, so `LIMIT` is moved to SGPRs in a block that the wave may skip.
#[test]
fn a_constant_of_a_divergent_loop_is_made_again_after_it() {
    const LIMIT: u64 = 1_234_567_890_123_456_789;
    let bound = |step: u64| (step + 1) << 56 | 1;
    let count = |step| {
        let (bound, next) = (bound(step), step + 1);
        format!(
            "%below{step} = icmp ult i64 %x, {bound}
             %one{step} = zext i1 %below{step} to i32
             %count{next} = add i32 %count{step}, %one{step}"
        )
    };
    let counting = (0..100).map(count).collect::<Vec<_>>().join("\n");
    let body = format!(
        "br label %loop
       loop:
         %i = phi i32 [%id, %entry], [%next, %latch]
         %at = getelementptr i64, ptr addrspace(1) %in, i32 %i
         %x = load i64, ptr addrspace(1) %at
         %count0 = add i32 0, 0
         {counting}
         %wanted = icmp ugt i32 %count100, 9
         br i1 %wanted, label %test, label %latch
       test:
         store volatile i32 0, ptr addrspace(1) %own
         %found = icmp ult i64 %x, {LIMIT}
         br i1 %found, label %after, label %latch
       latch:
         %next = add i32 %i, 1
         %again = icmp ult i32 %next, 70
         br i1 %again, label %loop, label %done
       after:
         %beside = getelementptr i64, ptr addrspace(1) %at, i32 1
         %y = load i64, ptr addrspace(1) %beside
         %is_low = icmp ult i64 %y, {LIMIT}
         %result = select i1 %is_low, i32 1, i32 2
         store i32 %result, ptr addrspace(1) %own
         br label %done
       done:"
    );
    let input = noise();
    let word = |i: usize| u64::from(input[2 * i]) | u64::from(input[2 * i + 1]) << 32;
    let is_found = |&i: &usize| (0..100).filter(|&step| word(i) < bound(step)).count() > 9 && word(i) < LIMIT;
    let result = |id| (id..70).find(is_found).map_or(0, |i| if word(i + 1) < LIMIT { 1 } else { 2 });
    let expected: Vec<u32> = (0..64).map(result).collect();
    assert!(expected.contains(&2));
    for mcpu in ["gfx803", "gfx942", "gfx1100"] {
        assert_eq!(run(mcpu, 64, &body, &input).0[..64], expected, "{mcpu}");
    }
}

// WGSL's subgroup functions. It reports as `checks.glsl` does, but with the number of a check for its line.
enable subgroups;

@group(0) @binding(0) var<storage> numbers: array<u32, 2048>;
@group(0) @binding(1) var<storage, read_write> reports: array<vec2u, 128>;
var<private> report: vec2u;

fn check(holds: bool) {
    report = vec2(report.x + 1, select(report.x + 1, report.y, holds));
}

// Those that return in one round are counted together.
fn count_alike(key: u32) -> u32 {
    loop {
        if subgroupBroadcastFirst(key) == key {
            return subgroupAdd(1u);
        }
    }
    return 0;
}

@compute @workgroup_size(64)
fn main(
    @builtin(local_invocation_index) id: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
) {
    let x = numbers[id];
    check(id == subgroup * size + lane && subgroups * size == 64);
    check(all(subgroupAdd(vec2(1.0, f32(lane))) == vec2f(vec2(size, size * (size - 1) / 2))));
    check(subgroupExclusiveAdd(2) == 2 * i32(lane) && subgroupInclusiveMul(-1.0) == f32(lane % 2) * 2 - 1);
    check(subgroupMin(3 - i32(lane)) == 4 - i32(size) && subgroupMax(3 - lane) == 0xffffffff);
    check(subgroupAnd(lane | 64) == 64 && subgroupOr(lane) == size - 1 && subgroupXor(min(lane, 1)) == 1);
    check(subgroupAny(lane == 9) && !subgroupAll(lane != 9) && all(subgroupBallot(lane == 9) == vec4u(512, 0, 0, 0)));
    check(subgroupBroadcast(x, 7u) == numbers[id - lane + 7] && subgroupShuffle(x, size - 1 - lane) == numbers[id ^ (size - 1)]);
    check(subgroupShuffleXor(x, 17u) == numbers[id ^ 17]);
    check(subgroupShuffleUp(x, 1u) == numbers[id - 1] || lane == 0);
    check(subgroupShuffleDown(x, 1u) == numbers[id + 1] || lane == size - 1);
    check(quadBroadcast(x, 3u) == numbers[id | 3] && quadSwapX(x) == numbers[id ^ 1]);
    check(quadSwapY(x) == numbers[id ^ 2] && quadSwapDiagonal(x) == numbers[id ^ 3]);
    check(count_alike(min(lane, 1)) == select(size - 1, 1, lane == 0));
    reports[id] = report;
}

// launch: 64 / 64
// args: u32[512]:0..4000000000 u32[320]:0..4000000000 i32[64]:0 u32:40
kernel void hamming_match(global const uint8 *queries, global const uint8 *train, global int *match, uint n) {
    uint8 q = queries[get_global_id(0)];
    uint best = 999, second = 999, at = 0;
    for (uint i = 0; i < n; i++) {
        uint8 c = popcount(q ^ train[i]);
        uint d = c.s0 + c.s1 + c.s2 + c.s3 + c.s4 + c.s5 + c.s6 + c.s7;
        if (d < best) { second = best; best = d; at = i; } else if (d < second) second = d;
    }
    match[get_global_id(0)] = best * 100 < second * 99 ? at : -1;
}

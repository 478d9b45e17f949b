// launch: 32,16 / 16,4
// args: u8[512]:0..1 u8[512]:0 u32:32 u32:16
kernel void life(global const uchar *restrict now, global uchar *restrict next, uint w, uint h) {
    uint x = get_global_id(0), y = get_global_id(1), alive = 0;
    for (uint dy = h - 1; dy <= h + 1; dy++)
        for (uint dx = w - 1; dx <= w + 1; dx++) alive += now[(y + dy) % h * w + (x + dx) % w];
    next[y * w + x] = alive == 3 || (alive == 4 && now[y * w + x]);
}

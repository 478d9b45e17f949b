// launch: 16,16 / 16,16
// args: i32[256]:1..100
kernel void shortest_paths(global int *distance) {
    local int d[16][17];
    uint x = get_local_id(0), y = get_local_id(1);
    d[y][x] = x == y ? 0 : distance[y * 16 + x];
    for (uint k = 0; k < 16; k++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int through = d[y][k] + d[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (through < d[y][x]) d[y][x] = through;
    }
    distance[y * 16 + x] = d[y][x];
}

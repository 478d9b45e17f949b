// launch: 128 / 64
// args: u32[512]:0 u32:12345 u32:678
kernel void philox(global uint4 *out, uint key0, uint key1) {
    uint4 c = (uint4)(get_global_id(0), 0, 1, 2);
    for (int round = 0; round < 10; round++, key0 += 0x9e3779b9, key1 += 0xbb67ae85)
        c = (uint4)(mul_hi(0xcd9e8d57u, c.z) ^ c.y ^ key0, 0xcd9e8d57u * c.z, mul_hi(0xd2511f53u, c.x) ^ c.w ^ key1, 0xd2511f53u * c.x);
    out[get_global_id(0)] = c;
}

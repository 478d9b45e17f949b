// launch: 128 / 64
// args: u32[1024]:0..12 u32[128]:1..40 u32[128]:0 u32:1023
kernel void hash_probe(global const uint *table, global const uint *keys, global uint *found, uint mask) {
    uint i = get_global_id(0), key = keys[i], h = (key + i) * 0x85ebca6b, probes = 0;
    for (h ^= h >> 13; probes < 50; probes++, h += probes) {
        uint at = table[h & mask];
        if (at == key) { found[i] = h & mask; return; }
        if (at == 0) break;
    }
    found[i] = ~probes;
}

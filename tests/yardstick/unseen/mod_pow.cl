// launch: 128 / 64
// args: u32[128]:2..4000000000 u32[128]:0..100000 u32[128]:0 u32:998244353
kernel void mod_pow(global const uint *bases, global const uint *exponents, global uint *out, uint modulus) {
    size_t i = get_global_id(0);
    ulong square = bases[i] % modulus, result = 1;
    for (uint e = exponents[i]; e; e >>= 1) {
        if (e & 1) result = result * square % modulus;
        square = square * square % modulus;
    }
    out[i] = result;
}

// launch: 128 / 64
// args: u8[1536]:0..255 u8[2048]:0
uchar digit(uint v) { return v < 26 ? 'A' + v : v < 52 ? 'a' + v - 26 : v < 62 ? '0' + v - 52 : v == 62 ? '+' : '/'; }
kernel void base64(global const uchar *in, global uchar4 *out) {
    for (uint k = 0; k < 4; k++) {
        uint i = get_global_id(0) * 4 + k, v = in[3 * i] << 16 | in[3 * i + 1] << 8 | in[3 * i + 2];
        out[i] = (uchar4)(digit(v >> 18), digit(v >> 12 & 63), digit(v >> 6 & 63), digit(v & 63));
    }
}

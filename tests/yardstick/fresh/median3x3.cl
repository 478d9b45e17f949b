// launch: 64,16 / 16,4
// args: u8[1024]:0..255 u8[1024]:0 i32:64 i32:16
#define ORDER(a, b) { uchar t = min(p[a], p[b]); p[b] = max(p[a], p[b]); p[a] = t; }
kernel void median3x3(global const uchar *in, global uchar *out, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1);
    uchar p[9];
    for (int i = 0; i < 9; i++) p[i] = in[clamp(y + i / 3 - 1, 0, h - 1) * w + clamp(x + i % 3 - 1, 0, w - 1)];
    for (int r = 0; r < 9; r++) for (int i = r & 1; i < 8; i += 2) ORDER(i, i + 1)
    out[y * w + x] = p[4];
}

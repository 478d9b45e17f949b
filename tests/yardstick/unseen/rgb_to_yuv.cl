// launch: 256 / 64
// args: u8[1024]:0..255 u8[256]:0 u8[512]:0
kernel void rgb_to_yuv(global const uchar4 *pixels, global uchar *luma, global uchar2 *chroma) {
    int i = get_global_id(0);
    int4 p = convert_int4(pixels[i]);
    luma[i] = ((66 * p.x + 129 * p.y + 25 * p.z + 128) >> 8) + 16;
    chroma[i] = convert_uchar2_sat(((int2)(-38 * p.x - 74 * p.y + 112 * p.z, 112 * p.x - 94 * p.y - 18 * p.z) + 128 >> 8) + 128);
}

// launch: 256 / 128
// args: f32[288]:-1..1 f32[32]:-1..1 f32[256]:0 i32:24
kernel void fir(global const float *signal, constant float *taps, global float *out, int n) {
    local float window[160];
    int l = get_local_id(0), start = get_group_id(0) * 128;
    for (int k = l; k < 128 + n; k += 128) window[k] = signal[start + k];
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = 0;
    for (int k = 0; k < n; k++) sum = fma(window[l + k], taps[k], sum);
    out[start + l] = sum;
}

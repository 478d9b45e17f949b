// launch: 64 / 64
// args: u8[768]:97..100 u8[12]:97..100 i32[64]:0 i32:12
kernel void edit_distance(global const uchar *words, constant uchar *query, global int *out, int n) {
    global const uchar *word = words + get_global_id(0) * n;
    int row[33];
    for (int j = 0; j <= n; j++) row[j] = j;
    for (int i = 1; i <= n; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= n; j++) {
            int above = row[j];
            row[j] = min(min(above, row[j - 1]) + 1, diagonal + (word[i - 1] != query[j - 1]));
            diagonal = above;
        }
    }
    out[get_global_id(0)] = row[n];
}

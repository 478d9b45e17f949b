/* Compiles a kernel in memory, with a library, and writes its code object to the file that the argument names. */
#include <stdio.h>
#include <string.h>

#include "wavelift.h"

static const char LIBRARY[] =
    "function @word_offset(%index: i32) -> i64 [exported] {\n"
    "    %wide: i64 = zext %index\n"
    "    %offset: i64 = mul %wide, 4\n"
    "    return %offset\n"
    "}\n";

static const char SOURCE[] =
    "function @word_offset(%index: i32) -> i64 [imported]\n"
    "kernel @count(%out: ptr.global) {\n"
    "    %id: i32 = local_id.x\n"
    "    %offset: i64 = call @word_offset(%id)\n"
    "    %at: ptr.global = ptr_add %out, %offset\n"
    "    store %at, %id\n"
    "    return\n"
    "}\n";

static int save(const WaveliftResult *result, const char *path) {
    size_t size;
    const uint8_t *bytes = wavelift_result_bytes(result, &size);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file)) {
        perror(path);
        return 1;
    }
    const WaveliftKernel *kernel;
    for (size_t index = 0; (kernel = wavelift_result_kernel(result, index)); index++)
        printf("%s: %u VGPRs, %u bytes of arguments\n", kernel->name, kernel->vgprs, kernel->kernarg_size);
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s OUT.hsaco\n", argv[0]);
        return 2;
    }
    WaveliftCompiler *compiler = wavelift_compiler_new();
    /* Linking gives a result only if it fails. */
    WaveliftResult *result = wavelift_compiler_link(compiler, LIBRARY, strlen(LIBRARY), "wir", "offsets");
    if (!result) result = wavelift_compile(compiler, SOURCE, strlen(SOURCE), "wir", "gfx1100");
    const char *error = wavelift_result_error(result);
    if (error) fprintf(stderr, "error: %s\n", error);
    int status = error ? 1 : save(result, argv[1]);
    wavelift_result_free(result);
    wavelift_compiler_free(compiler);
    return status;
}

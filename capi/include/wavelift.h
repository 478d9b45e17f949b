/* The C API of Wavelift. Made by cbindgen from capi/src/lib.rs: do not edit. */

#ifndef WAVELIFT_H
#define WAVELIFT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * How a compilation ended. Another compiler may succeed after any failure but `WAVELIFT_STATUS_INVALID`.
 * Later releases may add kinds of failure.
 */
typedef enum WaveliftStatus {
  WAVELIFT_STATUS_SUCCESS,
  /**
   * The input, or the call, is malformed.
   */
  WAVELIFT_STATUS_INVALID,
  /**
   * The input needs something that Wavelift or the target lacks.
   */
  WAVELIFT_STATUS_UNSUPPORTED,
  /**
   * The input is over a limit of Wavelift or of the target.
   */
  WAVELIFT_STATUS_LIMIT,
  /**
   * A fault in Wavelift itself.
   */
  WAVELIFT_STATUS_INTERNAL,
} WaveliftStatus;

/**
 * A compiler and the memory that it reuses. One thread may use it at a time.
 */
typedef struct WaveliftCompiler WaveliftCompiler;

/**
 * A code object, or the reason why there is none. It does not depend on its compiler.
 */
typedef struct WaveliftResult WaveliftResult;

/**
 * An argument that the caller gives to a kernel.
 */
typedef struct WaveliftArgument {
  /**
   * Empty if it has none.
   */
  const char *name;
  /**
   * Where its bytes are in the kernarg segment.
   */
  uint32_t offset;
  uint32_t size;
  /**
   * It points to the buffer that a shader has at `set` and `binding`.
   */
  bool is_buffer;
  /**
   * It is the size in bytes of that buffer.
   */
  bool is_buffer_size;
  uint32_t set;
  uint32_t binding;
} WaveliftArgument;

/**
 * A specialisation constant of SPIR-V or an override of WGSL, with the value that the code has built in.
 */
typedef struct WaveliftConstant {
  /**
   * -1 if it has none.
   */
  int64_t id;
  /**
   * Empty if it has none.
   */
  const char *name;
  /**
   * Such as "bool", "u32" or "f16".
   */
  const char *type_name;
  /**
   * Such as "true", "64" or "1.5".
   */
  const char *value;
} WaveliftConstant;

/**
 * What a kernel takes. Sizes are in bytes.
 */
typedef struct WaveliftKernel {
  const char *name;
  uint32_t kernarg_size;
  uint32_t lds_size;
  uint32_t scratch_size;
  uint32_t sgprs;
  uint32_t vgprs;
  /**
   * Waves for each SIMD.
   */
  uint32_t occupancy;
  /**
   * The only size of work-group that it may be launched with, or else zeros.
   */
  uint32_t group_size[3];
  const struct WaveliftArgument *arguments;
  size_t argument_count;
  const struct WaveliftConstant *constants;
  size_t constant_count;
  /**
   * Recursion or `alloca` may take more than `scratch_size`, so the launch must add to it.
   */
  bool has_dynamic_stack;
} WaveliftKernel;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Makes a compiler. Free it with `wavelift_compiler_free`.
 */
struct WaveliftCompiler *wavelift_compiler_new(void);

/**
 * Frees a compiler.
 *
 * # Safety
 *
 * `compiler` is null, or came from `wavelift_compiler_new` and is not used again.
 */
void wavelift_compiler_free(struct WaveliftCompiler *compiler);

/**
 * Limits later compilations to the kernels so named, one for each call. A null `name` brings back all kernels.
 *
 * # Safety
 *
 * `compiler` came from `wavelift_compiler_new`, and no other thread is using it. `name` is null or ends in a zero byte.
 */
void wavelift_compiler_select_kernel(struct WaveliftCompiler *compiler, const char *name);

/**
 * Sets whether later compilations keep source lines in the object, as `-g` does. They fail as unsupported unless the
 * library was built with the feature `debug-info`. `path` is the name for a source that names no file itself, or null.
 *
 * # Safety
 *
 * `compiler` came from `wavelift_compiler_new`, and no other thread is using it. `path` is null or ends in a zero byte.
 */
void wavelift_compiler_debug_info(struct WaveliftCompiler *compiler, bool is_on, const char *path);

/**
 * Sets a shader's constant for later compilations. `key` is its id or its name, and `value` is such as "true", "64" or
 * "1.5". If either is null, all constants have their defaults again.
 *
 * # Safety
 *
 * `compiler` came from `wavelift_compiler_new`, and no other thread is using it. Each text is null or ends in a zero byte.
 */
void wavelift_compiler_set_constant(struct WaveliftCompiler *compiler,
                                    const char *key,
                                    const char *value);

/**
 * Turns SPIR-V's robust buffer access on, which is the default, or off, for later compilations.
 *
 * # Safety
 *
 * `compiler` came from `wavelift_compiler_new`, and no other thread is using it.
 */
void wavelift_compiler_set_robust_buffer_access(struct WaveliftCompiler *compiler, bool is_on);

/**
 * Reads `size` bytes of source as a library, with which later compilations are linked. `language` is as for
 * `wavelift_compile`, and `name` is what messages call it. The bytes are not needed afterwards.
 *
 * Returns null, or else a result that says why the library was not added. Free that with `wavelift_result_free`.
 *
 * # Safety
 *
 * Each pointer is null or valid: the two names end in a zero byte, and no other thread is using `compiler`.
 */
struct WaveliftResult *wavelift_compiler_link(struct WaveliftCompiler *compiler,
                                              const char *source,
                                              size_t size,
                                              const char *language,
                                              const char *name);

/**
 * Compiles `size` bytes of source. Never returns null; free the result with `wavelift_result_free`.
 *
 * `language` is a file extension: "wir", "ll" or "bc", or in builds with those features "wgsl" or "spv". `target` is such
 * as "gfx1100", or null for the one that the source names.
 *
 * # Safety
 *
 * Each pointer is null or valid: the two names end in a zero byte, and no other thread is using `compiler`.
 */
struct WaveliftResult *wavelift_compile(struct WaveliftCompiler *compiler,
                                        const char *source,
                                        size_t size,
                                        const char *language,
                                        const char *target);

/**
 * Whether the compilation succeeded, or the kind of its failure.
 *
 * # Safety
 *
 * `result` came from `wavelift_compile` or `wavelift_compiler_link`.
 */
enum WaveliftStatus wavelift_result_status(const struct WaveliftResult *result);

/**
 * Why the compilation failed, starting with "line:column: " where there is a place; null if it did not fail.
 * Each kernel that failed has a line.
 *
 * # Safety
 *
 * `result` came from `wavelift_compile`. The text lasts as long as it does.
 */
const char *wavelift_result_error(const struct WaveliftResult *result);

/**
 * The code object, with its length in `size`; null and 0 if the compilation failed.
 *
 * # Safety
 *
 * `result` came from `wavelift_compile`. The bytes last as long as it does.
 */
const uint8_t *wavelift_result_bytes(const struct WaveliftResult *result, size_t *size);

/**
 * One of the kernels, counted from 0; null past the last.
 *
 * # Safety
 *
 * `result` came from `wavelift_compile`. The kernel lasts as long as it does.
 */
const struct WaveliftKernel *wavelift_result_kernel(const struct WaveliftResult *result, size_t index);

/**
 * Frees a result.
 *
 * # Safety
 *
 * `result` is null, or came from `wavelift_compile` and is not used again.
 */
void wavelift_result_free(struct WaveliftResult *result);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WAVELIFT_H */

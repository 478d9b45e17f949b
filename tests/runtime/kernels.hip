// The kernels of `check`. They need none of HIP's headers, only its device libraries.
#define DEVICE __attribute__((device))
#define KERNEL extern "C" __attribute__((global)) void
typedef unsigned long u64;

extern "C" {
DEVICE int printf(const char *, ...);
DEVICE u64 __ockl_fprintf_stderr_begin();
DEVICE u64 __ockl_fprintf_append_string_n(u64, const char *, u64, unsigned);
DEVICE u64 __ockl_dm_alloc(u64);
DEVICE void __ockl_dm_dealloc(u64);
DEVICE void __ockl_grid_sync();
}

static DEVICE unsigned local_id() { return __builtin_amdgcn_workitem_id_x(); }
static DEVICE unsigned global_id() {
    return __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + local_id();
}
static DEVICE void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL scale_add(int *data, int factor, int term) { data[global_id()] = data[global_id()] * factor + term; }

template <int N> static DEVICE void through_scratch(int *data) {
    volatile int table[N];
#pragma nounroll
    for (int i = 0; i < N; i++) table[i] = 3 * i + global_id();
    data[global_id()] = table[data[global_id()] % N];
}
KERNEL small_scratch(int *data) { through_scratch<16>(data); }
KERNEL large_scratch(int *data) { through_scratch<1000>(data); }

extern __attribute__((shared)) int dynamic_lds[];
KERNEL reverse(int *data, int count) {
    dynamic_lds[local_id()] = data[local_id()];
    barrier();
    data[local_id()] = dynamic_lds[count - 1 - local_id()];
}

DEVICE int numbers[4] = {10, 20, 30, 40};
DEVICE int *chosen = &numbers[2];
KERNEL add_chosen(int *data) { data[global_id()] += *chosen; }

KERNEL greet(int *data) {
    if (local_id() == 5) printf("item %u has %d, %s %.2f\n", global_id(), data[global_id()], "and", 0.25);
}

// What HIP's `assert` expands to.
KERNEL assert_positive(int *data) {
    if (data[global_id()] > 0) return;
    static const char text[] = "Assertion `x > 0' failed.\n";
    __ockl_fprintf_append_string_n(__ockl_fprintf_stderr_begin(), text, sizeof text, 1);
    __builtin_trap();
}

KERNEL allocate(int **blocks, int *data, u64 bytes) {
    int *block = blocks[global_id()] = (int *)__ockl_dm_alloc(bytes);
    block[bytes / 4 - 1] = data[global_id()] + 1;
}
KERNEL release(int **blocks, int *data, u64 bytes) {
    data[global_id()] = blocks[global_id()][bytes / 4 - 1];
    __ockl_dm_dealloc((u64)blocks[global_id()]);
}

KERNEL wait_for(int *flag) {
    while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(1);
}

KERNEL rotate_grid(int *data, int count) {
    int next = data[(global_id() + 1) % count];
    __ockl_grid_sync();
    data[global_id()] = next;
}

KERNEL store(int *to) { *to = 1; }

struct Step {
    DEVICE virtual int take(int x) const { return x + 1; }
};
struct Fibonacci : Step {
    DEVICE int take(int x) const override { return x < 2 ? x : next->take(x - 1) + next->take(x - 2); }
    const Step *next = this;
};
DEVICE void *operator new(u64, void *place) { return place; }
KERNEL construct(Fibonacci *steps) {
    if (local_id() % 2) new (steps + local_id()) Fibonacci;
    else new (steps + local_id()) Step;
}
KERNEL take_steps(Fibonacci *steps, int *data) { data[local_id()] = ((Step *)(steps + local_id()))->take(data[local_id()]); }

"""A HIP program, which runs the functions that its arguments name. `check` starts it beside the code objects."""

import ctypes
import mmap
import sys
import time
from collections.abc import Iterable
from ctypes import byref, c_float, c_int, c_size_t, c_void_p

TO_DEVICE, TO_HOST, ON_DEVICE = 1, 2, 3
NON_BLOCKING = 1
BLOCKING_SYNC = 4
NOT_READY = 600
hip = ctypes.CDLL("libamdhip64.so")
Argument = c_void_p | c_int | c_size_t


def call(name: str, *args: object) -> None:
    status = getattr(hip, name)(*args)
    assert status == 0, f"{name} returned {status}"


def new(name: str, *args: object) -> c_void_p:
    handle = c_void_p()
    call(name, byref(handle), *args)
    return handle


def upload(values: Iterable[int]) -> c_void_p:
    items = list(values)
    buffer = new("hipMalloc", c_size_t(4 * len(items)))
    call("hipMemcpy", buffer, (c_int * len(items))(*items), c_size_t(4 * len(items)), TO_DEVICE)
    return buffer


def download(buffer: c_void_p, count: int) -> list[int]:
    array = (c_int * count)()
    call("hipMemcpy", array, buffer, c_size_t(4 * count), TO_HOST)
    return list(array)


def launch(name: str, groups: int, *args: Argument, lds: int = 0, stream: c_void_p | None = None,
           cooperative: bool = False) -> None:
    """Each work-group has 64 work-items."""
    pointers = (c_void_p * len(args))(*map(ctypes.addressof, args))
    common = new("hipModuleGetFunction", module, name.encode()), groups, 1, 1, 64, 1, 1, lds, stream, pointers
    if cooperative:
        call("hipModuleLaunchCooperativeKernel", *common)
    else:
        call("hipModuleLaunchKernel", *common, None)


def copies_and_fills() -> None:
    count = 300_001
    first, second = upload(range(count)), new("hipMalloc", c_size_t(4 * count))
    call("hipMemsetD32", second, 7, c_size_t(count))
    call("hipMemcpy", second, first, c_size_t(4 * (count - 3)), ON_DEVICE)
    call("hipMemset", second, 1, c_size_t(5))
    assert download(second, count) == [0x01010101, *range(1, count - 3), 7, 7, 7]


def hsa_copies_and_fills() -> None:
    """ROCr has hand-written kernels for these."""
    hsa, count = ctypes.CDLL("libhsa-runtime64.so.1"), 5001
    first, second = upload(range(count)), upload([0] * count)
    assert hsa.hsa_amd_memory_fill(second, 7, c_size_t(count)) == 0
    assert hsa.hsa_memory_copy(second, first, c_size_t(4 * (count - 2))) == 0
    assert hsa.hsa_memory_copy(second, c_void_p(first.value + 3), c_size_t(4)) == 0
    assert download(second, count) == [0x100, *range(1, count - 2), 7, 7]


def growing_scratch() -> None:
    for name, size in [("small_scratch", 16), ("large_scratch", 1000), ("small_scratch", 16)]:
        data = upload(range(0, 7 * 192, 7))
        launch(name, 3, data)
        assert download(data, 192) == [3 * (7 * i % size) + i for i in range(192)]


def dynamic_lds() -> None:
    data = upload(range(64))
    launch("reverse", 1, data, c_int(64), lds=256)
    assert download(data, 64) == list(range(63, -1, -1))


def relocated_global() -> None:
    numbers, size, data = c_void_p(), c_size_t(), upload(range(64))
    call("hipModuleGetGlobal", byref(numbers), byref(size), module, b"numbers")
    assert (size.value, download(numbers, 4)) == (16, [10, 20, 30, 40])
    call("hipMemcpy", numbers, (c_int * 4)(1, 2, 300, 4), size, TO_DEVICE)
    launch("add_chosen", 1, data)
    assert download(data, 64) == list(range(300, 364))


def virtual_functions(deepest: int = 7) -> None:
    steps, data = upload([0] * 256), upload([*(i % 8 for i in range(63)), deepest])
    launch("construct", 1, steps)
    launch("take_steps", 1, steps, data)
    assert download(data, 64) == [1, 1, 3, 2, 5, 5, 7, 13] * 8


def stack_overflow() -> None:
    virtual_functions(deepest=100_000)


def printf() -> None:
    # More waves than the runtime has packets for.
    launch("greet", 150, upload(range(0, 150 * 640, 10)))


def malloc() -> None:
    # The larger blocks come from the host, one call each.
    for size in (40, 10_000):
        blocks, data = new("hipMalloc", c_size_t(8 * 128)), upload(range(128))
        launch("allocate", 2, blocks, data, c_size_t(size))
        launch("release", 2, blocks, data, c_size_t(size))
        assert download(data, 128) == list(range(1, 129))


def streams_and_events() -> None:
    """The first stream is held up until the third sets a flag, and the second waits for the first."""
    first, second, third = (new("hipStreamCreateWithFlags", NON_BLOCKING) for _ in range(3))
    start, end = new("hipEventCreate"), new("hipEventCreate")
    data, flag, began = upload(range(64)), new("hipHostMalloc", c_size_t(4), 0), time.monotonic()
    ctypes.memset(flag, 0, 4)
    call("hipEventRecord", start, first)
    launch("wait_for", 1, flag, stream=first)
    launch("scale_add", 1, data, c_int(2), c_int(0), stream=first)
    call("hipEventRecord", end, first)
    call("hipStreamWaitEvent", second, end, 0)
    launch("scale_add", 1, data, c_int(1), c_int(5), stream=second)
    call("hipEventSynchronize", start)
    time.sleep(0.1)
    assert hip.hipEventQuery(end) == hip.hipStreamQuery(second) == NOT_READY
    launch("store", 1, flag, stream=third)
    call("hipStreamSynchronize", second)
    assert download(data, 64) == [2 * i + 5 for i in range(64)]
    milliseconds = c_float()
    call("hipEventElapsedTime", byref(milliseconds), start, end)
    assert 90 < milliseconds.value < 1000 * (time.monotonic() - began)


def cooperative_launch() -> None:
    data = upload(range(256))
    launch("rotate_grid", 4, data, c_int(256), cooperative=True)
    assert download(data, 256) == [*range(1, 256), 0]


def failed_assert() -> None:
    launch("assert_positive", 1, upload(range(64)))


def store_past_the_end() -> None:
    launch("store", 1, c_void_p(upload(range(1024)).value + 4096))


def store_to_the_host() -> None:
    launch("store", 1, c_void_p(id(hip)))


def store_by_code_from_memory() -> None:
    global module, image
    with open("kernels.hsaco", "rb") as file:
        image = file.read()
    module = new("hipModuleLoadData", image)
    store_to_the_host()


def store_after_free() -> None:
    data = upload(range(64))
    launch("store", 1, data)
    call("hipFree", data)
    launch("store", 1, data)


def store_to_protected_memory() -> None:
    page = mmap.mmap(-1, mmap.PAGESIZE)
    address, size = c_void_p(ctypes.addressof(c_int.from_buffer(page))), c_size_t(len(page))
    call("hipHostRegister", address, size, 0)
    assert ctypes.CDLL(None).mprotect(address, size, mmap.PROT_READ) == 0
    launch("store", 1, new("hipHostGetDevicePointer", address, 0))
    call("hipDeviceSynchronize")


def endless_kernel() -> None:
    launch("wait_for", 1, upload([0]))


def too_little_lds() -> None:
    launch("reverse", 1, upload(range(64)), c_int(64), lds=128)


def missing_wait() -> None:
    global module
    module = new("hipModuleLoad", b"no_waits.hsaco")
    launch("store", 1, upload([0]))


call("hipSetDeviceFlags", BLOCKING_SYNC)
module = new("hipModuleLoad", b"kernels.hsaco")
for case in sys.argv[1:]:
    globals()[case]()
    call("hipDeviceSynchronize")

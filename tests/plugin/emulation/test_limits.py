"""Memory, shared memory and multiprocessors, and what a watch counts."""

import pytest

GIB, MIB = 2**30, 2**20
ALLOWANCE = int(4 * GIB * 0.022) + 64 * MIB + 14 * 1024 * 2048  # with one process on its 14 multiprocessors
CARD = "GTX 1650"


def test_every_route_counts_against_the_card(under):
    code = """
        on_device = struct.pack("<4i16x", 1, 0, 1, 0)
        pitch = byref(c_size_t())
        def flat(size): return struct.pack("<QQII", size // 16, 1, 0x20, 4)
        def deep(size): return struct.pack("<3Q3I", size // 4, 2, 0, 0x10, 1, 0)
        routes = [
            (lambda size: get("cuMemAlloc_v2", size), "cuMemFree_v2"),
            (lambda size: get(entry_point("cuMemAlloc"), size), entry_point("cuMemFree")),
            (lambda size: get(entry_point("cuMemAllocAsync", flags=2), size, 0), "cuMemFreeAsync"),
            (lambda size: get("cuMemAllocFromPoolAsync", size, 7, 0), "cuMemFreeAsync"),
            (lambda size: get("cuMemAllocPitch_v2", pitch, 1000, size // 1024, 4), "cuMemFree_v2"),
            (lambda size: get("cuArrayCreate_v2", flat(size)), "cuArrayDestroy"),
            (lambda size: get("cuArray3DCreate_v2", deep(size)), "cuArrayDestroy"),
            (lambda size: get("cuMemCreate", size, on_device, 0), "cuMemRelease"),
        ]
        answer = []
        for allocate, free in routes:
            held = allocate(3 * GIB)
            answer.append((held > 0, allocate(GIB), call(free, held)))
    """
    answer, seen = under(CARD, code)
    assert answer == [(True, -2, 0)] * 8
    assert (seen.peak_memory, seen.out_of_memory, seen.doubts) == (3 * GIB + ALLOWANCE, GIB, ())


def test_the_free_memory_is_exactly_what_can_be_allocated(under):
    code = """
        free = get("cuMemGetInfo_v2", byref(c_size_t()))
        answer = free, get("cuMemAlloc_v2", free + 1), get("cuMemAlloc_v2", 2**64 - 1)
        answer += (get("cuMemAlloc_v2", free) > 0,)
        call("cuDevicePrimaryCtxReset_v2", 0)
        assert get("cuMemGetInfo_v2", byref(c_size_t())) == free
    """
    assert under(CARD, code).answer == (4 * GIB - ALLOWANCE, -2, -2, True)


def test_the_heap_of_kernels_counts_against_the_card(under):
    code = """
        answer = [call("cuCtxSetLimit", 2, size * GIB) for size in (5, 3, 3)]
        answer.append(get("cuMemAlloc_v2", GIB))
    """
    assert under(CARD, code).answer == [2, 0, 0, -2]


def test_mapped_memory_lives_until_it_is_unmapped(under):
    code = """
        for address in (GIB, 2 * GIB, 3 * GIB):
            handle = get("cuMemCreate", GIB, struct.pack("<4i16x", 1, 0, 1, 0), 0)
            call("cuMemMap", address, GIB, 0, handle, 0), call("cuMemRelease", handle)
        answer = [get("cuMemAlloc_v2", GIB)]
        call("cuMemUnmap", GIB, 3 * GIB)
        answer.append(get("cuMemAlloc_v2", 3 * GIB) > 0)
    """
    assert under(CARD, code).answer == [-2, True]


def test_processes_share_the_card_and_a_killed_one_frees_its_part(under):
    code = """
        ready, tell = os.pipe()
        if not (child := os.fork()):
            get("cuMemAlloc_v2", 3 * GIB), os.write(tell, b"!"), os.read(os.pipe()[0], 1)
        os.read(ready, 1)
        answer = [get("cuMemAlloc_v2", GIB)]
        os.kill(child, 9), os.wait()
        answer.append(get("cuMemAlloc_v2", 3 * GIB) > 0)
    """
    assert under(CARD, code).answer == [-2, True]


def test_threads_and_forks_lose_no_count(under):
    code = """
        import threading, warnings
        warnings.simplefilter("ignore")
        def work():
            for _ in range(100):
                module = get("cuModuleLoadData", b".target sm_75")
                assert launch(module) == call("cuMemFree_v2", get("cuMemAlloc_v2", 2**20)) == 0
                call("cuModuleUnload", module)
        threads = [threading.Thread(target=work) for _ in range(4)]
        [thread.start() for thread in threads]
        for _ in range(5):
            if not os.fork():
                work(), os._exit(0)
            os.wait()
        [thread.join() for thread in threads]
        answer = get("cuMemGetInfo_v2", byref(c_size_t()))
    """
    answer, seen = under(CARD, code)
    assert (answer, seen.launches, seen.doubts) == (4 * GIB - ALLOWANCE, 9 * 100, ())


def test_a_fork_never_inherits_the_loaders_lock(under):
    code = """
        import signal, threading, warnings
        warnings.simplefilter("ignore")
        def work():
            while answer is None:
                call("cuModuleUnload", get("cuModuleLoadData", b".target sm_75"))
        [threading.Thread(target=work).start() for _ in range(3)]
        def forked():
            if not os.fork():
                signal.alarm(20), get("cuModuleLoadData", b".target sm_75"), os._exit(0)
            return os.wait()[1]
        answer = any(forked() for _ in range(60))
    """
    assert under(CARD, code).answer is False


@pytest.mark.parametrize(("profile", "doubts", "refused"), [(CARD, 1, 0), ("turing", 0, GIB), (None, 0, GIB)])
def test_a_full_real_gpu_is_not_the_cards_fault(under, profile, doubts, refused):
    seen = under(profile, "get('cuMemAlloc_v2', GIB)", FAKE_DRIVER_FULL=str(GIB)).seen
    assert (len(seen.doubts), seen.out_of_memory) == (doubts, refused)


def test_a_watch_alone_counts_every_kind_of_launch_and_limits_nothing(under):
    code = """
        call("cuMemFree_v2", get("cuMemAlloc_v2", 70 * GIB))
        launches = ["cuLaunchKernel", entry_point("cuLaunchKernel", flags=2), "cuLaunchKernelEx"]
        answer = {call(each, 0, 0) for each in [*launches, "cuGraphLaunch", "cuLaunchCooperativeKernel"]}
    """
    answer, seen = under(None, code)
    assert (answer, seen.launches, seen.peak_memory) == ({0}, 5, 70 * GIB)


def test_a_process_reads_what_it_did_between_two_points(under):
    code = """
        import site
        site.main()
        from pytest_gpumatrix._emulation import Watch
        watch, module = Watch.current(), get("cuModuleLoadData", b".target sm_75")
        call("cuMemFree_v2", get("cuMemAlloc_v2", 9 * GIB)), get("cuMemAlloc_v2", GIB), launch(module)
        answer = []
        for launches in (2, 0):
            mark = watch.mark()
            [launch(module) for _ in range(launches)]
            seen = watch.read(mark)
            answer.append((seen.launches, seen.peak_memory, len(seen.own_code)))
    """
    assert under("turing", code).answer == [(2, GIB, 1), (0, 0, 0)]


@pytest.mark.parametrize(("profile", "limit"), [("pascal", 49152), ("turing", 65536), ("RTX 5090", 101376)])
def test_shared_memory(under, profile, limit):
    code = f"""
        sizes = ({limit}, {limit} + 1)
        answer = [call("cuFuncSetAttribute", 0, 8, size) for size in sizes]
        answer += [call("cuKernelSetAttribute", 8, size, 0, 0) for size in sizes]
    """
    answer, seen = under(profile, code)
    assert answer == [0, 1, 0, 1]
    assert (
        f"asked for {limit + 1} bytes of shared memory, and the card allows {limit}"
        in seen.refusals[0].reason
    )


def test_a_cooperative_launch_must_fit_on_the_card(under):
    code = """
        answer = [get("cuOccupancyMaxActiveBlocksPerMultiprocessor", 0, 512, 0)]
        answer += [call("cuLaunchCooperativeKernel", 0, blocks, 1, 1, 512, 1, 1, 0) for blocks in (80, 81)]
    """
    assert under("T4", code).answer == [2, 0, 720]


@pytest.mark.parametrize(("profile", "status"), [("ada", 912), ("hopper", 0)])
def test_clusters_need_hopper(under, profile, status):
    code = """
        cluster = ctypes.create_string_buffer(struct.pack("<I4x3I52x", 4, 2, 1, 1))
        answer = call("cuLaunchKernelEx", struct.pack("<40xQI", ctypes.addressof(cluster), 1), 0, 0, 0)
    """
    assert under(profile, code).answer == status

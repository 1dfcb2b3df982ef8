"""The simulated card, as CUDA's runtime and libraries see it."""

import os
import shutil
import subprocess
import sys

import pytest

from pytest_gpumatrix._emulation import SIMULATION_HEADER, MissingCode, Watch, parse_profile
from pytest_gpumatrix._simulation import simulating
from pytest_gpumatrix._simulation.building import SOURCES
from pytest_gpumatrix._simulation.calls import known_calls
from tests.plugin.emulation.images import fatbin_of
from tests.support.binaries import elf
from tests.support.simulated import START, fatbin_for, simulate

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="simulation needs Linux and a C compiler"
)


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    """`runtime(11070)` is a library in the place of that release of NVIDIA's runtime, as its wheel has it."""

    def build(version):
        folder = tmp_path_factory.mktemp("runtime")
        (folder / "include").mkdir()
        (folder / "include/cuda_runtime_api.h").write_text(f"#define CUDART_VERSION  {version}\n")
        library = folder / f"lib/libcudart.so.{version // 1000}"
        library.parent.mkdir()
        source = "int cudaRuntimeGetVersion() { return 35; } int cudaDeviceGetAttribute() { return 35; }"
        subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source, text=True, check=True)
        return str(library)

    return build


def test_the_sources_compile_without_a_warning():
    strict = [
        "-std=gnu11",
        "-fsyntax-only",
        "-Wall",
        "-Werror",
        "-I",
        SOURCES,
        "-I",
        SIMULATION_HEADER.parent,
    ]
    subprocess.run(["cc", *strict, *SOURCES.glob("*/*.c")], check=True)


@pytest.mark.parametrize(
    ("version", "function", "size", "offsets"),
    [
        (11070, "cudaGetDeviceProperties", 728, (360, 388, 696)),
        (12060, "cudaGetDeviceProperties_v2", 1032, (360, 388, 696)),
        (13000, "cudaGetDeviceProperties", 1008, (360, 384, 672)),
    ],
)
def test_each_runtime_gets_the_properties_in_its_own_layout(runtime, version, function, size, offsets):
    """The offsets are those of `major`, `multiProcessorCount` and `sharedMemPerBlockOptin` in the headers."""
    code = f"""
        runtime = CDLL({runtime(version)!r})
        found = create_string_buffer(b"x" * 2000)
        assert call({function!r}, found, 0) == 0
        answer = [get(runtime.cudaRuntimeGetVersion), get(runtime.cudaDeviceGetAttribute, 75, 0), found.value]
        answer += [struct.unpack_from("i", found, at)[0] for at in {offsets}]
        answer.append(found.raw.rindex(0, 0, 2000) + 1)
    """
    answer = simulate("RTX 5090", code).answer
    assert answer == [version, 12, b"NVIDIA GeForce RTX 5090", 12, 170, 99 * 1024, size]


def test_each_of_two_runtimes_in_a_process_gives_its_own_version(runtime):
    code = f"""
        runtimes = [CDLL({runtime(13000)!r}, os.RTLD_GLOBAL), CDLL({runtime(12090)!r})]
        answer = [get(each["cudaRuntimeGetVersion"]) for each in runtimes * 2]
    """
    assert simulate("T4", code).answer == [13000, 12090] * 2


def test_memory_ends_at_the_cards_size_and_takes_no_ram():
    code = """
        first, second = get("cudaMalloc", 7 * GIB), get("cudaMalloc", 7 * GIB)
        assert call("cudaMemset", first, 0, 7 * GIB) == call("cudaMemcpy", second, first, 7 * GIB, 3) == 0
        answer = [get("cudaMalloc", GIB), call("cudaGetLastError"), call("cudaGetLastError")]
        call("cudaFree", first)
        pages_in_ram = int(open("/proc/self/statm").read().split()[1])
        answer += [get("cudaMalloc", 7 * GIB) == first, pages_in_ram < 2**15]
    """
    answer, seen = simulate("T4", code)
    assert answer == [-2, 2, 0, True, True]
    assert seen.out_of_memory == 2**30
    assert 14 * 2**30 < seen.peak_memory < parse_profile("T4").memory


def test_small_copies_are_true_until_work_is_skipped():
    code = """
        block, back = get("cudaMalloc", 8), create_string_buffer(8)
        call("cudaMemcpy", block, b"abcdefgh", 8, 1)
        call("cudaMemset", block + 1, ord("-"), 2)
        if os.environ["WORK"]:
            multiply()
        call("cudaMemcpy", back, block, 8, 2)
        answer = [back.raw, call("cudaMemcpy", back, block + 1, 8, 2)]
    """
    answer, seen = simulate("T4", code, WORK="")
    assert (answer, seen.made_up_reads) == ([b"a--defgh", 1], ())
    seen = simulate("T4", code, WORK="1").seen
    assert (len(seen.made_up_reads), seen.made_up_sizes) == (1, True)


def test_a_kernel_runs_only_with_code_for_the_card():
    code = f"answer = launch(register({fatbin_for(80)!r})), call('cudaGetLastError')"
    answer, seen = simulate("RTX 3060", code)
    assert (answer, seen.launches, seen.doubts, seen.substituted) == ((0, 0), 1, (), ())
    for card in ("T4", "RTX 5090"):
        answer, seen = simulate(card, code)
        assert (answer, seen.launches) == ((209, 209), 0)
        assert seen.missing_code == (MissingCode("a module loaded at run time", "kernel"),)


@pytest.mark.parametrize(("card", "doubts"), [("T4", 1), ("H100", 0), ("RTX 5090", 1)])
def test_a_kernel_that_is_a_stub_for_the_card_is_a_doubt(tmp_path, card, doubts):
    def cubin(size):
        return elf({".nv.info.kernel": b"", ".text.kernel": bytes(size)})

    image = fatbin_of(sm_75=cubin(256), sm_90=cubin(8192), sm_120=cubin(512))
    source = f"_Alignas(8) unsigned char image[] = {{{str(list(image))[1:-1]}}};"
    subprocess.run(
        ["cc", "-shared", "-xc", "-", "-o", tmp_path / "extension.so"], input=source, text=True, check=True
    )
    code = f"""
        cuda.__cudaRegisterFatBinary.restype = c_size_t
        image = CDLL({str(tmp_path / "extension.so")!r}).image
        call("__cudaRegisterFunction", call("__cudaRegisterFatBinary", image), image, b"kernel", b"kernel")
        answer = launch(image)
    """
    answer, seen = simulate(card, code)
    assert answer == 0
    assert [doubt.startswith("extension.so holds only a stub") for doubt in seen.doubts] == [True] * doubts


def test_nccl_serves_one_process_and_no_more():
    code = """
        group, blocks = get("ncclCommInitAll", 1), [get("cudaMalloc", 8) for _ in range(2)]
        answer = [call("ncclAllReduce", blocks[0], blocks[0], 1, 0, 0, group, 0), touched()]
        answer += [call("ncclAllGather", *blocks, 1, 0, group, 0), touched() == blocks[1:]]
        answer += [get("ncclCommInitAll", 2)]
    """
    answer, seen = simulate("T4", code)
    assert answer == [0, [], 0, True, -5]
    assert seen.doubts == ("the simulated card does not answer a group of several cards",)


def test_a_launch_is_held_to_the_cards_limits():
    code = f"""
        kernel = register({fatbin_for(75, static_shared=8192)!r})
        answer = [launch(kernel, threads=1025)]
        answer += [launch(kernel, shared=kibibytes * 1024) for kibibytes in (40, 41)]
        answer += [call("cudaFuncSetAttribute", kernel, 8, kibibytes * 1024) for kibibytes in (57, 56)]
        answer += [launch(kernel, shared=56 * 1024), launch(register({fatbin_for(75)!r}, b"other"))]
    """
    answer, seen = simulate("T4", code)
    assert answer == [9, 0, 1, 1, 0, 0, 500]
    assert "asked for 66560 bytes of shared memory" in seen.refusals[0].reason


def test_the_addresses_that_skipped_work_was_given_are_listed():
    code = f"""
        blocks = [get("cudaMalloc", 64) for _ in range(4)]
        kernel = register({fatbin_for(75, parameter_sizes=(4, 8, 16))!r})
        values = struct.pack("Q", blocks[3]), struct.pack("Q", blocks[0] + 8), struct.pack("QQ", 7, blocks[1])
        launch(kernel, *values)
        answer = [touched() == sorted([blocks[0] + 8, blocks[1]]), touched()]
        multiply(result=blocks[2])
        answer.append(touched() == [blocks[2]])
        call("cudaMemset", blocks[0], 1, 8), call("cudaMemcpy", blocks[1], b"1", 1, 1)
        answer.append(touched() == sorted(blocks[:2]))
        call("gpumatrix_in_operator", 1)
        launch(kernel, *values)
        answer.append(touched())
    """
    assert simulate("T4", code).answer == [True, [], True, True, []]


def test_the_floors_of_nvidias_libraries_hold():
    code = "answer = multiply(first_type=14)"
    answer, seen = simulate("M40", code)
    assert (answer, seen.launches, seen.refusals[0].reason) == (15, 0, "bf16 products need capability 5.3")
    answer, seen = simulate("T4", code)
    assert (answer, seen.launches, seen.refusals) == (0, 1, ())


def test_a_prefetch_gets_the_cards_own_answer():
    code = "answer = call('cudaMemPrefetchAsync', get('cudaMallocManaged', 4096, 1), 4096, 1, 0, 0)"
    assert [simulate(card, code).answer for card in ("T4", "T4+no-prefetch", "M40")] == [0, 101, 101]


def test_a_graph_is_captured_and_may_write_anywhere():
    code = f"""
        kernel, stream, graph = register({fatbin_for(75)!r}), get("cudaStreamCreate"), c_size_t()
        answer = []
        for waits in (True, False):
            call("cudaStreamBeginCapture", stream, 0)
            launch(kernel, stream=stream)
            answer += [waits and call("cudaStreamSynchronize", stream)]
            answer += [call("cudaStreamEndCapture", stream, byref(graph))]
        answer += [call("cudaGraphLaunch", get("cudaGraphInstantiateWithFlags", graph, 0), stream), touched()]
    """
    assert simulate("T4", code).answer == [900, 901, False, 0, 0, [0]]


@pytest.mark.parametrize(
    ("channel_stride", "card", "workspace"), [(64, "T4", 3 * 2 * 1024), (1, "T4", 0), (64, "P40", 0)]
)
def test_a_convolution_on_tensor_cores_needs_room_to_put_the_channels_last(channel_stride, card, workspace):
    code = f"""
        def made(*attributes):
            descriptor = c_size_t()
            call("cudnnBackendCreateDescriptor", 0, byref(descriptor))
            for name, kind, *values in attributes:
                array = (c_size_t * len(values))(*values)
                assert call("cudnnBackendSetAttribute", descriptor, name, kind, len(values), array) == 0
            return descriptor.value
        def read(descriptor, name, value):
            value = c_size_t(value)
            assert call("cudnnBackendGetAttribute", descriptor, name, 0, 1, 0, byref(value)) == 0
            return value.value
        tensor = made((901, 1, 2), (902, 3, 1, 16, 8, 8), (903, 3, 1024, {channel_stride}, 8, 1))
        operation = made(*[(name, 15, tensor) for name in (703, 704, 705)])
        config = read(made((201, 15, made((801, 15, operation)))), 202, made())
        answer = read(made((401, 15, config)), 402, 0)
    """
    assert simulate(card, code).answer == workspace


def test_a_call_without_an_answer_fails_and_is_a_doubt():
    names = ["cuArrayGetPlane", "cudaIpcGetMemHandle", "cublasSsymm_v2_64", "cusparseSpMM"]
    names += ["ncclSend", "nvmlDeviceGetFanSpeed", "cudaMemcpy3D_ptds", "curandCreateGenerator"]
    code = f"""
        call("cuInit", 0)
        found = c_size_t()
        call("cuGetProcAddress", b"cuOfTomorrow", byref(found), 99000, 0)
        answer = [call(name) for name in [*{names}, ctypes.CFUNCTYPE(c_int)(found.value)]]
    """
    answer, seen = simulate("T4", code)
    assert all(answer)
    assert len(seen.doubts) == len(answer)
    assert seen.doubts[1] == "the simulated card does not answer cudaIpcGetMemHandle"


def test_every_listed_call_is_there_to_link_against():
    names = [name for family in known_calls().values() for name in family]
    assert len(names) > 4000
    assert (
        simulate(
            "T4", "answer = [n for n in os.environ['A'].split() if not hasattr(cuda, n)]", A=" ".join(names)
        ).answer
        == []
    )


def test_a_library_with_nvidias_runtime_built_in_is_named(tmp_path):
    source = "int cuGetExportTable(); int start() { void *table; return -cuGetExportTable(&table, 0); }"
    for name in ("libggml-cuda.so", "libnvrtc.so.13"):
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / name]
        subprocess.run(command, input=source, text=True, check=True)
    code = f"answer = [CDLL(entry.path).start() for entry in os.scandir({str(tmp_path)!r})]"
    answer, seen = simulate("T4", code)
    assert all(answer)
    assert seen.unstarted == ("libggml-cuda.so",)
    assert seen.doubts[0].startswith("libggml-cuda.so cannot start on a simulated card")


def test_such_a_library_is_remembered_only_while_its_process_lives():
    code = f"""{START}
from pytest_gpumatrix._emulation import Watch
call("cuGetExportTable", byref(c_size_t()))
print(len(Watch.current().read(Watch.current().mark()).unstarted), flush=True)
sys.stdin.read()
"""
    with Watch.start() as watch:
        environment = simulating(parse_profile("T4"), os.environ, watch)
        with subprocess.Popen([sys.executable, "-c", code], env=environment, stdin=-1, stdout=-1) as child:
            assert child.stdout.readline() == b"1\n"
            mark = watch.mark()
            assert (len(watch.read(mark).unstarted), watch.read(mark).doubts) == (1, ())
        assert (len(watch.read(mark).unstarted), len(watch.read().unstarted)) == (0, 1)


def test_a_child_forked_after_the_start_cannot_use_the_card():
    code = """
        def in_child():
            if not os.fork():
                os._exit(max(-get("cudaMalloc", 8), 0))
            return os.waitstatus_to_exitcode(os.wait()[1])
        answer = [in_child(), get("cudaMalloc", 8) > 0, in_child()]
    """
    assert simulate("T4", code).answer == [0, True, 3]

"""Builds the programs of fixtures/sites in many ways and checks where their calls are placed."""

import shutil
from pathlib import Path

import harness
import pytest

SITES = harness.SOURCE / "tests/fixtures/sites"
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
KERNELS = ["plain", "generic", "file_local", "unmangled", "anonymous", "scale"]

pytestmark = pytest.mark.skipif(not (NVCC and shutil.which("g++")), reason="needs nvcc and g++")


def succeed(*command, cwd=SITES):
    done = harness.execute(*command, cwd=cwd, timeout=600)
    assert done.returncode == 0, done.stderr


def toolkit_headers():
    return f"-I{Path(NVCC).parent.parent / 'include'}"


@pytest.fixture(scope="module")
def runtimes(tmp_path_factory):
    """The stand-in runtime, to link statically and as a stripped shared library."""
    folder = tmp_path_factory.mktemp("runtime")
    static, shared = folder / "runtime.o", folder / "libcudart.so.13"
    succeed("gcc", "-fPIC", toolkit_headers(), "-c", "runtime.c", "-o", static)
    succeed("gcc", "-shared", "-s", static, "-o", shared)
    return {"static": static, "shared": shared}


@pytest.fixture
def build(tmp_path, runtimes):
    def build_program(source, compiler, *flags, runtime="static"):
        if not shutil.which(compiler):
            pytest.skip(f"needs {compiler}")
        compiled, program = tmp_path / "program.o", tmp_path / "program"
        succeed(compiler, *flags, toolkit_headers(), "-c", source, "-o", compiled)
        libraries = [runtimes[runtime], f"-L{harness.SIMULATOR}", "-l:libcuda.so.1", "-pthread"]
        succeed("g++", compiled, *libraries, "-Wl,--build-id", "-o", program)
        return program

    return build_program


def run(program):
    return harness.record(program.parent / "recording", program).json


def stall_at(result, source, marker):
    path = f"tests/fixtures/sites/{source}"
    (stall,) = harness.stalls_at(result, path, harness.line_of(path, f"// {marker}"))
    assert stall["site"]["file"] in [source["file"] for source in result["sources"]]
    return stall


def functions_calling(result, call):
    return {stall["site"]["function"] for stall in result["stalls"] if stall["call"] == call}


def kernels_of(stall):
    return [cause for cause in stall["causes"] if cause["kind"] == "kernel"]


def notes(result):
    return " ".join(note["text"] for note in result["notes"])


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize(
    ("flags", "runtime"),
    [
        ("-O0 -g", "static"),
        ("-O2 -gdwarf-4", "static"),
        ("-O2 -gdwarf-5", "static"),
        ("-O2 -g -ffunction-sections", "shared"),
        ("-O2 -g -gsplit-dwarf", "static"),
    ],
)
def test_sites_are_the_users_lines(build, compiler, flags, runtime):
    result = run(build("host.cpp", compiler, *flags.split(), runtime=runtime))

    for source, marker, call, function in [
        ("host.cpp", "template of the runtime", "cudaMalloc", "main"),
        ("thrust/helper.h", "own header", "cudaMemcpy", "cuda::read_back(int const*)"),
        ("host.cpp", "wrapper", "cudaMemcpy", "cudaMemcpyWrapper"),
        ("host.cpp", "last copy", "cudaMemcpy", "ends_with_a_copy()"),
        ("host.cpp", "last driver call", "cuStreamSynchronize", "ends_with_a_driver_call()"),
        ("host.cpp", "lambda", "cudaMemcpy", "operator()"),
        ("host.cpp", "vendored", "cudaMemcpy", "main"),
    ]:
        stall = stall_at(result, source, marker)
        assert (stall["call"], stall["count"]) == (call, 1), marker
        assert stall["site"]["file"] == str(SITES / source)
        assert function in stall["site"]["function"]
        assert not stall["site"].get("approximate")
        assert stall["via"] == ("thrust::visit" if marker == "vendored" else None)

    # Once both ways out are jumps, the stack cannot tell which was taken.
    optimised = "-O2" in flags
    stall = stall_at(result, "host.cpp", "two ways" if optimised else "one way")
    assert bool(stall["site"].get("approximate")) == optimised
    assert "debug lines" not in notes(result)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-gdwarf-3", "-gdwarf-4 -gz", "-gdwarf-5", "-g -gdwarf64"])
def test_code_that_the_linker_dropped_gives_no_line(tmp_path, compiler, flags):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    options = "-O1", "-ffunction-sections", "-Wl,--gc-sections", toolkit_headers(), *flags.split()
    driver = harness.SIMULATOR / "libcuda.so.1"
    succeed(compiler, *options, "dropped.c", driver, "-o", tmp_path / "program")
    result = run(tmp_path / "program")
    assert stall_at(result, "dropped.c", "starts")["call"] == "cuInit"
    assert stall_at(result, "dropped.c", "retains")["call"] == "cuDevicePrimaryCtxRetain"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_stack_goes_on_past_a_realigned_frame_and_a_signals(build, compiler):
    program = build("odd_frames.c", compiler, "-O1", "-g")
    folder = harness.record(program.parent / "recording", program).folder
    folded = harness.execute(harness.STALLBLAME, "report", "--format", "folded", folder).stdout
    for function in "realigned", "handler":
        (stack,) = {line.split(function)[0] for line in folded.splitlines() if function in line}
        assert "main" in stack, folded


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_without_lines_a_site_is_the_users_function(build, compiler):
    program = build("host.cpp", compiler, "-O0")
    result = run(program)
    callers = functions_calling(result, "cudaMemcpy")
    assert {"cudaMemcpyWrapper", "ends_with_a_copy()", "cuda::read_back(int const*)"} < callers
    assert not any(caller.startswith(("thrust", "void thrust")) for caller in callers)
    assert functions_calling(result, "cudaMalloc") == {"main"}
    assert f"{program} has no debug lines" in notes(result)


def test_stripped_program_still_has_calls_and_distinct_sites(build):
    program = build("host.cpp", "g++", "-O0")
    succeed("strip", program)
    copies = [stall for stall in run(program)["stalls"] if stall["call"] == "cudaMemcpy"]
    assert [stall["count"] for stall in copies] == [1] * 5
    assert {stall["site"]["module"] for stall in copies} == {str(program)}


def test_lines_come_from_a_separate_debug_file(build):
    program = build("host.cpp", "g++", "-O2", "-g")
    succeed("objcopy", "--only-keep-debug", program, f"{program}.debug")
    succeed("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
    assert stall_at(run(program), "host.cpp", "last copy")["call"] == "cudaMemcpy"


def test_rebuilt_program_gives_no_lines(build, tmp_path):
    program = build("host.cpp", "g++", "-O0", "-g")
    run(program)
    (tmp_path / "recording" / "symbols.json.gz").unlink(missing_ok=True)
    build("host.cpp", "g++", "-O1", "-g")
    result = harness.report(tmp_path / "recording")
    assert {(s["site"]["file"], s["site"]["function"]) for s in result["stalls"]} == {(None, None)}
    assert f"{program} was rebuilt" in notes(result)


def test_skip_makes_a_folder_a_library(build, tmp_path):
    run(build("host.cpp", "g++", "-O2", "-g"))
    result = harness.report("--skip", SITES / "thrust", tmp_path / "recording")
    line = harness.line_of("tests/fixtures/sites/host.cpp", "cuda::read_back(device)")
    (stall,) = harness.stalls_at(result, "host.cpp", line)
    assert stall["via"] == "cuda::read_back"
    (inner,) = stall["inner_lines"]
    header = "tests/fixtures/sites/thrust/helper.h"
    assert harness.is_at(inner["site"], header, harness.line_of(header, "// own header"))
    assert stall_at(result, "host.cpp", "vendored")["inner_lines"] == []


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_launches_are_placed_past_nvccs_stubs(build, level):
    result = run(build("launches.cu", NVCC, "-g", level))
    # The stand-in runtime loads each kernel at its launch, which waits for the one before.
    kernels = [kernel for stall in result["stalls"] for kernel in kernels_of(stall)]
    assert stall_at(result, "launches.cu", "extended launch")["call"] == "cudaLaunchKernelEx"
    for name in KERNELS:
        launch = stall_at(result, "launches.cu", f"launch {name}")
        assert (launch["call"], launch["count"], launch["via"]) == ("cudaLaunchKernel", 1, None)
        assert launch["site"] in [kernel["site"] for kernel in kernels if name in kernel["name"]]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_launches_without_lines_are_not_placed_in_their_kernel(build, level):
    callers = functions_calling(run(build("launches.cu", NVCC, level)), "cudaLaunchKernel")
    assert callers == {"main", "scale()"}


# The quick tests have a stand-in for Thrust, in host.cpp.
@pytest.mark.slow
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_thrust_calls_are_placed_past_thrust(build, level):
    result = run(build("algorithms.cu", NVCC, "-g", level))
    path = "tests/fixtures/sites/algorithms.cu"
    for marker, via in [
        ("construct", "thrust::device_vector constructor"),
        ("for each", "thrust::for_each"),
        ("assign", "thrust::device_reference::operator="),
        ("copy out", "thrust::copy"),
    ]:
        stalls = harness.stalls_at(result, path, harness.line_of(path, f"// {marker}"))
        assert {stall["via"] for stall in stalls} == {via}
    assert {Path(stall["site"]["file"]).name for stall in result["stalls"]} == {"algorithms.cu"}
    (kernel,) = (k for s in result["stalls"] for k in kernels_of(s) if "add_one" in k["name"])
    assert harness.is_at(kernel["site"], path, harness.line_of(path, "// for each"))


def test_the_backward_thread_works_in_the_range_of_the_thread_that_it_serves(tmp_path):
    result = harness.record(tmp_path, harness.BUILD / "tests/fixtures/sites/backward_thread").json
    (wait,) = (stall for stall in result["stalls"] if stall["call"] == "cuCtxSynchronize")
    ranges = {kernel["name"]: kernel["range"] for kernel in kernels_of(wait)}
    assert ranges == {"forward": "step", "gradient": "step", "unrelated": None}


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_a_callback_is_the_programs_function_and_not_the_trampoline(build, runtime):
    result = run(build("callbacks.c", "gcc", "-g", runtime=runtime))
    causes = (cause for stall in result["stalls"] for cause in stall["causes"])
    names = {cause["name"] for cause in causes if cause["kind"] == "callback"}
    assert names == {"through_runtime", "through_driver"}

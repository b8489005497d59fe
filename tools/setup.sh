# shellcheck shell=bash
# Set-up that the scripts share. Its functions are called at the top of the checkout.

# The tests are configured along with the reproducers, so even the demo needs cmocka.
library_packages=(libdw-dev libelf-dev libjansson-dev libzstd-dev uthash-dev
    libiberty-dev libmd-dev libutf8proc-dev libcmocka-dev)
build_packages=(build-essential meson ninja-build pkg-config "${library_packages[@]}")
test_packages=(patchelf clang libclang-rt-dev clang-format clang-tidy shellcheck python3-venv
    openmpi-bin libdevel-nytprof-perl chromium)
packaging_packages=(git mandoc zsh)
# Only a slow test needs these. A sourced file sees its caller's arguments.
[[ $* != --full || $(uname -m) != x86_64 ]] ||
    packaging_packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user-static)
python_versions=(3.10 3.11 3.12 3.13 3.14 3.15)
# The newest CUDA whose calls shim/cuda/hooks/calls.def has.
cuda_major=13 cuda_minor=5

install_packages() {
    local package missing=() as_root=()
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu; install the equivalents of: $*" >&2
        return 0
    fi
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Installing ${missing[*]}"
    ((EUID == 0)) || as_root=(sudo)
    # One stale source fails the update, though the packages may still be had.
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

install_python_tools() {
    cmp -s tools/requirements.txt .venv/requirements.txt && return
    echo "Installing the Python tools into .venv"
    python3 -m venv .venv &&
        .venv/bin/python -m pip install -q --disable-pip-version-check -r tools/requirements.txt &&
        cp tools/requirements.txt .venv
}

# The shim reads each CPython version's frames at different offsets.
install_interpreters() {
    local version folder
    for version in "${python_versions[@]}"; do
        folder=$PWD/.venv/pythons/$version
        if [[ -x $folder/bin/python ]]; then
            continue
        elif ! command -v micromamba >/dev/null; then
            echo "micromamba is not on PATH, so the tests that need Python $version will skip."
        elif ! micromamba create -y -q -p "$folder" -c conda-forge "python=$version" >/dev/null; then
            echo "Python $version could not be installed, so the tests that need it will skip."
        fi
    done
}

# The packages are only unpacked: installing them would start servers that listen on every address.
unpack_prometheus() {
    local folder=$PWD/.venv/prometheus
    [[ ! -x $folder/usr/bin/promtool ]] || return 0
    mkdir -p "$folder" && (
        cd "$folder" || exit
        apt-get download -qq prometheus prometheus-node-exporter || exit
        # Newer releases have a package of its own for promtool.
        apt-get download -qq promtool
        for package in *.deb; do dpkg -x "$package" . && rm "$package" || exit; done
    ) >/dev/null 2>&1 || echo "Prometheus could not be fetched, so the tests that need it will skip."
}

has_gpu() {
    [[ $(nvidia-smi -L 2>/dev/null) == GPU* ]]
}

# The CUDA_VERSION of the headers that the build would take, or 0.
cuda_header_version() {
    local nvcc root
    nvcc=$(command -v nvcc) || nvcc=/usr/local/cuda/bin/nvcc
    for root in .venv/cuda/nvidia/cu13 "${nvcc%/bin/*}" /usr/local/cuda /usr; do
        [[ -f $root/include/cuda.h ]] || continue
        sed -nE 's/^#define CUDA_VERSION ([0-9]+).*/\1/p' "$root/include/cuda.h"
        return
    done
    echo 0
}

# The product builds with CUDA 12.0's headers, but the tests hold its calls against the newest. Some
# also include the runtime's and CUPTI's, which clang-tidy needs even where they are not built.
install_cuda_headers() {
    local folder=.venv/cuda release=$cuda_major.$cuda_minor
    (($(cuda_header_version) < 1000 * cuda_major + 10 * cuda_minor)) || return 0
    echo "No CUDA $release toolkit was found, so NVIDIA's wheels supply its headers, in $folder"
    install_packages python3-venv && python3 -m venv .venv &&
        .venv/bin/python -m pip install -q --disable-pip-version-check --no-deps --upgrade \
            --target "$folder" nvidia-{cuda-runtime,nvtx,cuda-crt,cuda-cupti}"==$release.*"
}

set_up_for_demo() {
    install_packages "${build_packages[@]}" || return
    (($(cuda_header_version) >= 13000)) || install_cuda_headers
}

set_up_for_tests() {
    install_packages "${build_packages[@]}" "${test_packages[@]}" "${packaging_packages[@]}" &&
        install_cuda_headers &&
        install_python_tools &&
        install_interpreters &&
        unpack_prometheus
}

# Configures again each time, since what was just installed changes what gets built.
configure_in() {
    local tree=$1 output again=()
    shift
    [[ ! -f $tree/build.ninja ]] || again=(--reconfigure)
    output=$(meson setup "${again[@]}" "$tree" "$@" 2>&1) && return
    tail -n 20 <<<"$output" >&2
    return 1
}

configure() {
    configure_in build "$@"
}

build_in() {
    ninja -C "$@" | sed -E '/^(\[[0-9]+\/[0-9]+\]|ninja: (Entering|no work)) ?/d'
}

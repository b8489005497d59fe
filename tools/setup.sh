# shellcheck shell=bash
# Set-up that tools/demo and tools/test share. They source it at the top of the checkout.

# The tests are configured along with the reproducers, so even the demo needs cmocka.
build_packages=(build-essential meson ninja-build pkg-config libdw-dev libelf-dev libunwind-dev
    libjansson-dev libzstd-dev uthash-dev libiberty-dev libcmocka-dev)
test_packages=(patchelf clang clang-format clang-tidy shellcheck python3-venv openmpi-bin)
python_versions=(3.10 3.11 3.12 3.13 3.14)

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

set_up_for_demo() {
    install_packages "${build_packages[@]}"
}

set_up_for_tests() {
    install_packages "${build_packages[@]}" "${test_packages[@]}" &&
        install_python_tools &&
        install_interpreters
}

# Configures again each time, since what was just installed changes what gets built.
configure() {
    local output again=()
    [[ ! -f build/build.ninja ]] || again=(--reconfigure)
    output=$(meson setup "${again[@]}" build "$@" 2>&1) && return
    tail -n 20 <<<"$output" >&2
    return 1
}

# What the project's scripts share. Sourcing it also makes any failure end the script.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
shopt -s inherit_errexit

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
prefix=$build/prefix
jobs=$(getconf _NPROCESSORS_ONLN)

library_packages=(gcc libc6-dev cmake ninja-build pkgconf libxxhash-dev)
command_packages=(libarchive-dev libcsv-dev libjansson-dev libyajl-dev libyaml-dev zlib1g-dev)
example_packages=(g++ libuv1-dev)
suite_packages=(libcmocka-dev python3)
command_test_packages=(memcached redis-server redis-tools zstd lz4 mandoc zsh python3-cffi luajit)
python_packages=(gcc libc6-dev libxxhash-dev python3-{dev,pip,setuptools,venv,wheel})
python_test_packages=(python3-django python3-gevent python3-trio tzdata)

# Progress goes to standard error, which leaves standard output to the results.
say() {
    printf '== %s\n' "$*" >&2
}

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output status=0
    output=$("$@" 2>&1) || status=$?
    ((status == 0)) || printf '%s\nfailed: %s\n' "$output" "$*" >&2
    return "$status"
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        command -v sudo >/dev/null || die "there is no sudo; run this as root: $*"
        sudo "$@"
    fi
}

# need PACKAGE...: installs the Debian packages that are missing, or names them on other systems.
need() {
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        say "This needs your system's equivalents of these Debian packages: $*"
        return
    fi
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *[ih]i* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    say "Installing with apt-get: ${missing[*]}"
    as_root apt-get update -qq >&2 || say "apt-get update failed; trying the lists that are here"
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# need_conda NAME PACKAGE...: installs conda-forge's packages into $build/conda/NAME, once.
need_conda() {
    local folder=$build/conda/$1
    [[ ! -d $folder/conda-meta ]] || return 0
    command -v micromamba >/dev/null || die "this needs micromamba, for conda-forge's ${*:2}"
    say "Installing with micromamba: ${*:2}"
    quietly micromamba create -y -p "$folder" -c conda-forge "${@:2}"
}

# packages_of_benchmarks NAME_OR_PATTERN...: one on each line.
packages_of_benchmarks() {
    local name
    for name; do
        find "$root/tests/bench" -path "*/bench/$name/packages" -exec cat {} +
    done | xargs -r -n 1 | sort -u
}

# configure SOURCE TREE [CMAKE_OPTION...]
configure() {
    quietly cmake -G Ninja -S "$1" -B "$2" "${@:3}"
}

# configure_all TREE [CMAKE_OPTION...]: this checkout, with the command.
configure_all() {
    configure "$root" "$1" -DKAPASITE_BUILD_COMMAND=ON "${@:2}"
}

# compile TREE [TARGET...]
compile() {
    quietly ninja -C "$1" -j "$jobs" "${@:2}"
}

# run_tests TREE [CTEST_OPTION...]
run_tests() {
    ctest --test-dir "$1" -j "$jobs" --output-on-failure --no-tests=error "${@:2}"
}

# Builds the library and the command with their defaults, and installs them into $prefix.
install_release() {
    say "Building libkapasite and installing it into $prefix"
    configure_all "$build/release" -DKAPASITE_BUILD_TESTS=OFF
    compile "$build/release"
    quietly cmake --install "$build/release" --prefix "$prefix"
}

# build_test_programs TARGET...: builds them, optimised and with assertions, in $build/tests.
build_test_programs() {
    need "${library_packages[@]}" "${command_packages[@]}" "${suite_packages[@]}"
    configure_all "$build/tests" -DKAPASITE_BUILD_TESTS=ON
    compile "$build/tests" "$@"
}

# build_against PREFIX SOURCE TREE [CMAKE_OPTION...]: builds a project that finds the package
# installed in PREFIX.
build_against() {
    configure "$2" "$3" -Ukapasite_DIR -DCMAKE_PREFIX_PATH="$1" "${@:4}"
    grep -qF "kapasite_DIR:PATH=$1/" "$3/CMakeCache.txt" || die "$2 found another libkapasite"
    compile "$3"
}

# Sets $scratch to a new folder outside the checkout, with a space in its name, until the exit.
make_scratch() {
    scratch=$(mktemp -d "${TMPDIR:-/tmp}/kapasite test.XXXXXX")
    remove_at_exit=("$scratch")
    trap 'rm -rf "${remove_at_exit[@]}"' EXIT
}

# All that building the library alone may rely on.
library_source=(CMakeLists.txt LICENSE cmake include lib)

# copy_source FOLDER PATH...: copies these parts of the checkout, but nothing that was built.
copy_source() {
    mkdir -p "$1"
    tar -C "$root" --exclude=.git --exclude='./build*' -c "${@:2}" | tar -C "$1" -x
}

# commit_copy FOLDER PATH...: makes the copy a repository, so that a git URL has uncommitted work.
commit_copy() {
    local -x GIT_CONFIG_GLOBAL=/dev/null
    copy_source "$@"
    git -C "$1" init -q -b main
    git -C "$1" add .
    git -C "$1" -c user.name=test -c user.email= commit -qm Snapshot
}

# All that building the Python package may rely on.
python_source=(pyproject.toml setup.py LICENSE include lib python)

# install_python_package PYTHON FOLDER: makes FOLDER a virtual environment that sees PYTHON's own
# packages, pip and setuptools among them, and installs a copy of the checkout there.
install_python_package() {
    rm -rf "$2"
    quietly "$1" -m venv --system-site-packages --without-pip "$2"
    copy_source "$2/source" "${python_source[@]}"
    quietly "$2/bin/python" -m pip install --no-index --no-build-isolation "$2/source"
}

# step COMMAND...: one announced part of a long run.
step() {
    local start=$SECONDS
    say "$*"
    "$@"
    say "$*: passed in $((SECONDS - start)) s"
}

# The ABI gate's steps. Each takes a SOURCE folder, and a TREE to build it in.
# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

abi=$root/tests/abi
release=$abi/1.0
need "${library_packages[@]}" abigail-tools python3

build_with_types() {
    configure "$1" "$2" -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=Debug
    compile "$2"
}

dump_abi() {
    abidw --headers-dir "$1/include/kapasite" --drop-private-types --exported-interfaces-only \
        --no-corpus-path --no-comp-dir-path --no-show-locs --short-locs --no-architecture \
        --no-elf-needed --no-parameter-names --type-id-style hash "$2/lib/libkapasite.so"
}

# Fails, and says why, if the library would break a program that was built against the release.
gate() {
    gcc -std=c11 -fsyntax-only -I "$1/include" "$release/released.c" &&
        dump_abi "$1" "$2" >"$2/whole.abi" &&
        python3 "$abi/cut_appended.py" "$release/libkapasite.abi" "$2/whole.abi" >"$2/cut.abi" &&
        abidiff --no-default-suppression --no-added-syms "$release/libkapasite.abi" "$2/cut.abi"
}

# The ABI gate's steps. Each takes a SOURCE folder, and a TREE to build it in.
# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

abi=$root/tests/abi
need "${library_packages[@]}" abigail-tools python3

# build_with_types SOURCE TREE [CMAKE_OPTION...]
build_with_types() {
    configure "$1" "$2" -DCMAKE_C_COMPILER=gcc -DCMAKE_BUILD_TYPE=Debug "${@:3}"
    compile "$2"
}

# Writes TREE/whole.abi.
dump_abi() {
    abidw --headers-dir "$1/include/kapasite" --drop-private-types --exported-interfaces-only \
        --no-corpus-path --no-comp-dir-path --no-show-locs --short-locs --no-architecture \
        --no-elf-needed --no-parameter-names --type-id-style hash "$2/lib/libkapasite.so" \
        >"$2/whole.abi"
}

# The gate's first half, which needs no build: the released sizes and constants hold, and each
# released function can be declared again as it was.
gate_headers() {
    local compiler=(gcc -std=c11 -fsyntax-only -I "$1/include")
    "${compiler[@]}" "$abi"/*/released.c &&
        grep -hPzo '(?m)^KAPASITE_API[^;]*;\n' "$abi"/*/include/kapasite/*.h | tr -d '\0' |
        "${compiler[@]}" -include kapasite/kapasite.h -xc -
}

# Without --leaf-changes-only, abidiff takes a field retyped at the same size for harmless in any
# function whose status has gained a value.
gate_library() {
    local baseline
    dump_abi "$1" "$2" || return
    for baseline in "$abi"/*/libkapasite.abi; do
        python3 "$abi/cut_appended.py" "$baseline" "$2/whole.abi" >"$2/cut.abi" &&
            abidiff --no-default-suppression --no-added-syms --leaf-changes-only \
                "$baseline" "$2/cut.abi" || return
    done
}

# Fails, and says why, if the library would break a program that was built against any release.
gate() {
    gate_headers "$1" && gate_library "$1" "$2"
}

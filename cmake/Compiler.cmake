# Fused multiply-adds, x87 arithmetic and fast math would each change seeded results.
# amalgamation/opening.c asks for the same with pragmas.
set(kapasite_exact_arithmetic -fno-fast-math -ffp-contract=off)
if(CMAKE_SIZEOF_VOID_P EQUAL 4 AND CMAKE_SYSTEM_PROCESSOR MATCHES "86|AMD64")
    list(APPEND kapasite_exact_arithmetic -msse2 -mfpmath=sse)
endif()

function(kapasite_warn target)
    target_compile_options(${target} PRIVATE -Wall -Wextra)
    if(KAPASITE_STRICT)
        target_compile_options(${target} PRIVATE
            -Werror -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wcast-qual -Wundef
            -Wstrict-prototypes -Wmissing-prototypes -Wdouble-promotion -Wvla -Wformat=2)
        if(MINGW)
            # Its isfinite() names the float overload in a branch that a double never takes.
            target_compile_options(${target} PRIVATE -Wno-float-conversion)
        endif()
    endif()
endfunction()

# The language level, warnings and floating-point rules of the product's own source.
function(kapasite_compile_as_source target)
    set_target_properties(${target} PROPERTIES C_STANDARD 11 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF)
    target_compile_options(${target} PRIVATE ${kapasite_exact_arithmetic})
    kapasite_warn(${target})
endfunction()

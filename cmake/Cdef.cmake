# kapasite_write_cdef(<path>): the public headers as plain declarations, for foreign-function
# interfaces that have no preprocessor.

# Appends a header's text to `text`, after that of the headers which it includes.
function(kapasite_gather_header name)
    if(name IN_LIST gathered)
        return()
    endif()
    list(APPEND gathered ${name})
    set(path "${PROJECT_SOURCE_DIR}/include/kapasite/${name}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(STRINGS "${path}" includes REGEX "^#include <kapasite/")
    list(TRANSFORM includes REPLACE ".*/(.*)>.*" "\\1")
    foreach(included IN LISTS includes)
        kapasite_gather_header(${included})
    endforeach()
    file(READ "${path}" own_text)
    set(text "${text}\n${own_text}" PARENT_SCOPE)
    set(gathered ${gathered} PARENT_SCOPE)
endfunction()

function(kapasite_write_cdef path)
    set(text "")
    set(gathered export.h)
    kapasite_gather_header(kapasite.h)

    string(REGEX REPLACE "/\\*[^*]*\\*+([^/*][^*]*\\*+)*/" "" text "${text}")
    string(REGEX REPLACE " *\\\\\n *" " " text "${text}")
    string(REGEX REPLACE " *\n[ \n]*\n| +\n" "\n" text "${text}")
    string(REGEX REPLACE "([,(])\n     +" "\\1 " text "${text}")
    string(REPLACE "KAPASITE_API " "" text "${text}")
    string(REPLACE " INT64_MAX\n" " INT64_C(9223372036854775807)\n" text "${text}")
    string(REPLACE " UINT64_MAX\n" " UINT64_C(18446744073709551615)\n" text "${text}")
    string(REPLACE " UINT32_MAX\n" " 4294967295\n" text "${text}")
    string(REGEX REPLACE "#define ([A-Z0-9_]+) +(-?[0-9]+)\n" "enum { \\1 = \\2 };\n" text "${text}")
    string(REGEX REPLACE "#define ([A-Z0-9_]+) +U?INT64_C\\(([0-9]+)\\)" "/* \\1 is \\2 */" text "${text}")
    if(text MATCHES "#define [A-Z0-9_]+[ (][^\n]*")
        message(FATAL_ERROR "kapasite.cdef cannot hold this: ${CMAKE_MATCH_0}")
    endif()
    string(REGEX REPLACE "\n#[^\n]*" "" text "${text}")
    file(CONFIGURE OUTPUT "${path}" @ONLY CONTENT
"/* libkapasite ${PROJECT_VERSION}, for Python's cffi and LuaJIT. Generated from the headers, which
 * document it. LuaJIT reads no constant wider than 32 bits, so those are given in comments. */${text}")
endfunction()

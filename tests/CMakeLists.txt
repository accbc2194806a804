# What every test program is built with. It links the library as users do.
add_library(kapasite_test_support INTERFACE)
target_include_directories(kapasite_test_support INTERFACE
    "${PROJECT_SOURCE_DIR}/tests" "${PROJECT_SOURCE_DIR}/lib")
target_include_directories(kapasite_test_support SYSTEM INTERFACE "${kapasite_xxhash_folder}")
target_compile_options(kapasite_test_support INTERFACE -Wall -Wextra ${kapasite_exact_arithmetic})
# Tests spend their time in the library, and longer in the compiler if they are optimised further.
target_compile_options(kapasite_test_support INTERFACE $<$<CONFIG:Release>:-O1>)
target_link_libraries(kapasite_test_support INTERFACE kapasite::kapasite m)
if(MINGW)
    # Linked in, so that Wine has no DLL to find.
    target_link_libraries(kapasite_test_support INTERFACE -l:libwinpthread.a)
    target_link_options(kapasite_test_support INTERFACE -static-libgcc)
else()
    target_link_libraries(kapasite_test_support INTERFACE Threads::Threads)
endif()
if(CMAKE_CROSSCOMPILING)
    target_include_directories(kapasite_test_support SYSTEM INTERFACE platforms/stand_in)
else()
    find_package(PkgConfig REQUIRED)
    pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
    find_program(KAPASITE_PYTHON python3)
    if(NOT CMOCKA_FOUND OR NOT KAPASITE_PYTHON)
        message(FATAL_ERROR "The tests need cmocka and Python (Debian: libcmocka-dev python3)")
    endif()
    target_link_libraries(kapasite_test_support INTERFACE PkgConfig::CMOCKA)
endif()

# The shared library hides its insides. A test that calls them links its objects instead.
add_library(kapasite_internals STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:kapasite>)
set_target_properties(kapasite_internals PROPERTIES LINKER_LANGUAGE C)
function(kapasite_link_internals target)
    get_target_property(libraries ${target} LINK_LIBRARIES)
    set_target_properties(${target} PROPERTIES LINK_LIBRARIES "kapasite_internals;${libraries}")
endfunction()

# kapasite_add_programs(<prefix> <variable>): makes each NAME.c of this folder the program
# <prefix>NAME, and lists them in <variable>. NAME.cmake, if there is one, can add to the target.
function(kapasite_add_programs prefix variable)
    file(GLOB sources CONFIGURE_DEPENDS *.c)
    file(GLOB additions CONFIGURE_DEPENDS *.cmake)
    set(programs "")
    foreach(source IN LISTS sources)
        cmake_path(GET source STEM name)
        add_executable(${prefix}${name} "${source}")
        target_link_libraries(${prefix}${name} PRIVATE kapasite_test_support)
        list(APPEND programs ${prefix}${name})
    endforeach()
    foreach(addition IN LISTS additions)
        include("${addition}")
    endforeach()
    set(${variable} ${programs} PARENT_SCOPE)
endfunction()

# kapasite_add_suite(<name> <sources>...): a cmocka program.
function(kapasite_add_suite name)
    add_executable(test_${name} ${ARGN})
    target_link_libraries(test_${name} PRIVATE kapasite_test_support)
    add_test(NAME ${name} COMMAND test_${name})
endfunction()

# kapasite_add_script(<name> <script.py> <arguments>...): a test in Python.
function(kapasite_add_script name script)
    add_test(NAME ${name}
             COMMAND "${KAPASITE_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
endfunction()

add_subdirectory(abi)
add_subdirectory(platforms)
# The library's own suites, which also run on other platforms.
foreach(folder core ttl cache snapshot replay model sim pool service study fit)
    if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt")
        add_subdirectory(${folder})
    endif()
endforeach()
if(NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(amalgamation)
    add_subdirectory(layout)
    add_subdirectory(long)
    add_subdirectory(threads)
endif()
if(KAPASITE_BUILD_COMMAND)
    add_subdirectory(command)
endif()
if(KAPASITE_BUILD_FUZZERS)
    add_subdirectory(fuzz)
endif()

# These use the whole product, installed.
if(KAPASITE_BUILD_COMMAND AND KAPASITE_INSTALL AND BUILD_SHARED_LIBS)
    set(test_prefix "${CMAKE_CURRENT_BINARY_DIR}/prefix")
    add_test(NAME install
             COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --prefix "${test_prefix}")
    set_tests_properties(install PROPERTIES FIXTURES_SETUP installed)
    add_subdirectory(bindings)
    add_subdirectory(consumers)
    add_subdirectory(docs)
    add_subdirectory(examples)
endif()

# Finds a library that only the command needs, or stops and names its package.
function(kapasite_command_needs name header library package)
    find_path(KAPASITE_${name}_INCLUDE_DIR ${header} DOC "The folder that holds ${header}")
    find_library(KAPASITE_${name}_LIBRARY ${library} DOC "The ${library} library")
    if(NOT KAPASITE_${name}_INCLUDE_DIR OR NOT KAPASITE_${name}_LIBRARY)
        message(SEND_ERROR "The kapasite command needs lib${library} (Debian: ${package})")
        return()
    endif()
    target_include_directories(kapasite_command_parts SYSTEM PUBLIC "${KAPASITE_${name}_INCLUDE_DIR}")
    target_link_libraries(kapasite_command_parts PUBLIC "${KAPASITE_${name}_LIBRARY}")
endfunction()

# Everything but main(), so that fuzzers can link the parsers.
add_library(kapasite_command_parts STATIC
    base/memory.c base/number.c base/problem.c base/show.c base/text.c base/units.c
    cli/help.c cli/options.c cli/progress.c cli/values.c
    commands.c
    input/cells.c input/date.c input/lines.c input/rows.c input/timestamp.c
    latency/layout.c latency/samples.c
    pool/compare.c pool/crew.c pool/describe.c pool/diagnose.c pool/distribution.c pool/inputs.c
    pool/inquiry.c pool/model.c pool/outcome.c pool/plan.c pool/run.c pool/schedule.c pool/size.c
    pool/timeline.c pool/timing.c pool/vary.c
    report/chart.c report/data.c report/html.c report/markup.c report/output.c report/record.c
    report/report.c report/series.c report/text.c
    trace/fields.c trace/header.c trace/monitor.c trace/reader.c trace/redis.c trace/step.c
    trace/twitter.c
    ttl/cache.c ttl/databases.c ttl/findings.c ttl/history.c ttl/ledger.c ttl/replay.c
    ttl/settings.c ttl/simulate.c ttl/trial.c)
kapasite_compile_as_source(kapasite_command_parts)
target_include_directories(kapasite_command_parts PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(kapasite_command_parts PUBLIC _GNU_SOURCE _FILE_OFFSET_BITS=64)

find_package(Threads REQUIRED)
target_link_libraries(kapasite_command_parts PUBLIC kapasite::kapasite Threads::Threads m)
kapasite_command_needs(ARCHIVE archive.h archive libarchive-dev)
kapasite_command_needs(CSV csv.h csv libcsv-dev)
kapasite_command_needs(JANSSON jansson.h jansson libjansson-dev)

add_executable(kapasite_command main.c)
kapasite_compile_as_source(kapasite_command)
target_link_libraries(kapasite_command PRIVATE kapasite_command_parts)

# The library is found from the command's own place, so a prefix can be moved.
file(RELATIVE_PATH library_folder "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(kapasite_command PROPERTIES
    OUTPUT_NAME kapasite INSTALL_RPATH "$ORIGIN/${library_folder}")

install(TARGETS kapasite_command RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
install(FILES kapasite.1 DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")

# All that reads and writes files: the second library, the command and the benchmark.

# libsubpix-io, which uses only what libsubpix exports.
file(GLOB io_sources CONFIGURE_DEPENDS src/formats/*.c src/source/*.c src/sink/*.c src/run/*.c
    src/*/files/*.c src/dispatch/*.c)
add_library(io OBJECT ${io_sources})
subpix_optional(io src/source/camera SUBPIX_CAMERAS aravis-0.8>=0.8.23)
target_link_libraries(io PUBLIC internal_headers PkgConfig::formats PkgConfig::hdf5 Threads::Threads m)

add_library(subpix-io SHARED)
target_link_libraries(subpix-io PUBLIC subpix PRIVATE io)
set_target_properties(subpix-io PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# The programs, which see only the public headers.
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c cli/*/*.c)
add_library(commands OBJECT ${cli_sources})
target_include_directories(commands PRIVATE cli)
subpix_optional(commands cli/view/window SUBPIX_WINDOW sdl2>=2.0.22)
target_link_libraries(commands PUBLIC subpix-io PkgConfig::cairo Threads::Threads m)

add_executable(command)
target_link_libraries(command PRIVATE commands)
set_target_properties(command PROPERTIES OUTPUT_NAME subpix)

# The same commands, for Python to call.
add_library(subpix-command SHARED)
target_link_libraries(subpix-command PRIVATE commands)

file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.c)
add_executable(subpix-bench ${bench_sources} cli/options.c)
file(GLOB peer_sources CONFIGURE_DEPENDS bench/peers/*.py)
add_custom_command(
    OUTPUT ${PROJECT_BINARY_DIR}/subpix-bench-peers.pyz
    COMMAND ${CMAKE_COMMAND} -E tar cf ${PROJECT_BINARY_DIR}/subpix-bench-peers.pyz --format=zip ${peer_sources}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/bench/peers
    DEPENDS ${peer_sources}
    VERBATIM)
target_sources(subpix-bench PRIVATE ${PROJECT_BINARY_DIR}/subpix-bench-peers.pyz)
target_link_libraries(subpix-bench PRIVATE subpix-io Threads::Threads m)

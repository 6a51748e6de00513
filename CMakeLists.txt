cmake_minimum_required(VERSION 3.22)
project(subpix VERSION 0.3.0 DESCRIPTION "Measures motion smaller than a pixel" LANGUAGES C)

option(SUBPIX_COMMAND "Build the command and libsubpix-io too" ON)
option(SUBPIX_TESTS "Build the tests" OFF)
option(SUBPIX_WERROR "Treat warnings as errors" OFF)
option(SUBPIX_CAMERAS "Take frames from cameras, if Aravis is there" ON)
option(SUBPIX_WINDOW "Offer --show, if SDL2 is there" ON)
set(SUBPIX_SANITIZE "" CACHE STRING "Sanitizers, such as address;undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wvla -fno-math-errno
    -Wno-missing-field-initializers $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
    $<$<BOOL:${SUBPIX_WERROR}>:-Werror>)
if(SUBPIX_SANITIZE)
    list(JOIN SUBPIX_SANITIZE , sanitizers)
    set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
    add_compile_options(-fsanitize=${sanitizers} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${sanitizers})
endif()

include(cmake/subpix.cmake)
find_package(Threads REQUIRED)

add_library(internal_headers INTERFACE)
target_include_directories(internal_headers INTERFACE include src)

# libsubpix. Tests link its objects, to reach what it does not export.
file(GLOB engine_sources CONFIGURE_DEPENDS
    src/base/*.c src/device/*.c src/queue/*.c src/dsp/*.c src/piv/*.c src/track/*.c
    src/force/*.c src/shift/*.c src/align/*.c src/focus/*.c src/synth/*.c
    src/plate/*.c src/stereo/*.c)
file(GLOB vector_sources CONFIGURE_DEPENDS src/*/*_simd.c)
list(REMOVE_ITEM engine_sources ${vector_sources})
subpix_vector_objects(vector_objects ${vector_sources})
add_library(engine OBJECT ${engine_sources})
subpix_embed(engine
    src/device/prelude.cl src/piv/correlate.cl src/piv/flatten.cl src/piv/warp.cl
    src/track/locate.cl src/dsp/repack.cl src/shift/stages.cl src/shift/lines.cl src/align/stages.cl
    src/focus/stages.cl src/piv/optional_stages.cl src/piv/vectors.cl
    src/piv/view.cl src/stereo/stages.cl)
# VkFFT is a generator of 30,000 lines, which runs once for a plan.
set_source_files_properties(src/dsp/vkfft.c PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=all")
target_link_libraries(engine PUBLIC internal_headers Threads::Threads ${CMAKE_DL_LIBS} m
    INTERFACE ${vector_objects})

add_library(subpix SHARED)
target_link_libraries(subpix PRIVATE engine)
target_include_directories(subpix PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(subpix PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

if(SUBPIX_COMMAND)
    include(cmake/file_libraries.cmake)
endif()
if(SUBPIX_COMMAND)
    include(cmake/command.cmake)
endif()
include(cmake/install.cmake)

foreach(example piv_pair own_kernel focus_loop)
    add_executable(example-${example} examples/${example}.c)
    target_link_libraries(example-${example} PRIVATE subpix m)
endforeach()

if(SUBPIX_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

# The C tests, each run on every back end that it concerns. The Python tests are run by pytest.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(test_support STATIC support.c piv/stage_bench.c piv/piv_reference.c
    track/bead_support.c align/align_reference.c align/align_band_reference.c)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC internal_headers PkgConfig::cmocka m)
foreach(suite piv_stages piv_windows piv_vectors piv stereo queue batches track track_queue shift align_stages align focus programs nvrtc)
    file(GLOB source */test_${suite}.c)
    add_executable(test-${suite} ${source})
    target_link_libraries(test-${suite} PRIVATE engine test_support)
endforeach()

if(CMAKE_CROSSCOMPILING_EMULATOR)
    target_compile_definitions(test-queue PRIVATE EMULATED)
endif()

# Most of a build's time goes on the vector files that are made of stages.
function(compile_stages_with set options)
    foreach(source ${vector_sources})
        file(STRINGS ${source} has_stages REGEX "device/stage_simd.h")
        if(has_stages)
            set_property(SOURCE ${source} DIRECTORY ${PROJECT_SOURCE_DIR} APPEND PROPERTY
                COMPILE_OPTIONS "$<$<STREQUAL:$<TARGET_PROPERTY:NAME>,vector_${set}>:${options}>")
        endif()
    endforeach()
endfunction()

# The second flag makes GCC still fuse multiplications with additions, as it does in a release.
if(CMAKE_CROSSCOMPILING_EMULATOR)
    compile_stages_with(baseline "-O1;-fexpensive-optimizations")
endif()

# A sanitizer slows the compiler as much as the code, so vector code is checked for the baseline
# alone. ASan also checks the files that use base/simd.h at AVX-512, where vectors reach furthest.
# The fuzzer runs no vector code, and the reference is no part of the product.
if(SUBPIX_SANITIZE)
    set(unchecked -O0 -w -fno-sanitize=all)
    foreach(set ${instruction_sets})
        if(set STREQUAL avx512 AND SUBPIX_SANITIZE MATCHES "^address")
            compile_stages_with(avx512 "${unchecked}")
        elseif(NOT set STREQUAL baseline OR SUBPIX_SANITIZE MATCHES fuzzer)
            target_compile_options(vector_${set} PRIVATE ${unchecked})
        endif()
    endforeach()
    set_source_files_properties(piv/piv_reference.c PROPERTIES COMPILE_OPTIONS "-O3;-fno-sanitize=all")
endif()

function(add_suite name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

# SPIR must come from a clang no newer than the driver's own.
find_program(CLANG clang)
if(CLANG)
    set(spir ${PROJECT_BINARY_DIR}/spir_kernel.bc)
    add_custom_command(
        OUTPUT ${spir}
        COMMAND ${CLANG} -c -emit-llvm -target spir64 -cl-std=CL1.2 -o ${spir}
            ${CMAKE_CURRENT_SOURCE_DIR}/device/spir_kernel.cl
        DEPENDS device/spir_kernel.cl
        VERBATIM)
    target_sources(test-programs PRIVATE ${spir})
endif()

if(SUBPIX_COMMAND)
    add_executable(test-parts base/test_parts.c)
    target_link_libraries(test-parts PRIVATE engine io test_support)
    add_suite(parts test-parts cpu)
    add_executable(test-statistics piv/test_statistics.c)
    target_link_libraries(test-statistics PRIVATE engine io test_support)
    add_suite(statistics.cpu test-statistics)
endif()
add_suite(nvrtc test-nvrtc)
add_suite(queue.cpu test-queue cpu)
add_suite(batches.cpu test-batches cpu)
add_suite(track_queue.cpu test-track_queue cpu)
foreach(suite piv_stages piv_windows piv_vectors piv stereo track shift align_stages align focus)
    foreach(set ${instruction_sets})
        add_suite(${suite}.${set} test-${suite} cpu)
        set_tests_properties(${suite}.${set} PROPERTIES ENVIRONMENT SUBPIX_ISA=${set})
    endforeach()
endforeach()
foreach(device opencl cuda)
    foreach(suite piv_stages piv_windows piv_vectors piv stereo queue batches track track_queue shift align_stages align focus programs)
        add_suite(${suite}.${device} test-${suite} ${device} ${spir})
    endforeach()
endforeach()

# These take from 10 to 200 s with cold caches, nearly all of it in a kernel compiler. The slowest
# come first, and start first.
set(cost 100)
foreach(name piv_windows.opencl piv_stages.opencl track.opencl nvrtc shift.opencl focus.opencl piv.opencl stereo.opencl queue.opencl
        batches.opencl programs.opencl)
    set_tests_properties(${name} PROPERTIES LABELS slow COST ${cost})
    math(EXPR cost "${cost} - 1")
endforeach()

# PoCL's vectoriser makes the sums over small tiles five times slower. These suites are the first to
# compile such programs, and so leave them unvectorised in the cache for the Python tests.
set_tests_properties(align_stages.opencl align.opencl focus.opencl piv_vectors.opencl
    PROPERTIES ENVIRONMENT POCL_WORK_GROUP_METHOD=loops)
# PoCL has miscompiled the correlation before, so this suite tests the very code that a user gets.
set_tests_properties(piv_windows.opencl PROPERTIES ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=1)

file(GLOB public_headers RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*/*.h)
foreach(header ${public_headers})
    add_suite(alone.${header} ${CMAKE_C_COMPILER} -std=c99 -pedantic -Wall -Wextra -Werror
        -fsyntax-only -x c ${PROJECT_SOURCE_DIR}/include/${header})
endforeach()

find_path(CUDA_INCLUDE nvrtc.h HINTS /usr/local/cuda/include)
if(CUDA_INCLUDE)
    add_suite(cuda_api ${CMAKE_C_COMPILER} -std=c11 -fsyntax-only -I${PROJECT_SOURCE_DIR}/src
        -I${CUDA_INCLUDE} ${CMAKE_CURRENT_SOURCE_DIR}/device/cuda_api.c)
else()
    add_suite(cuda_api sh -c "echo skipped: there is no CUDA toolkit && exit 77")
endif()

# They read more arguments than they were given, which a sanitizer would object to.
foreach(driver cuda opencl camera)
    file(GLOB source */stand_in_${driver}.c)
    add_library(stand_in_${driver} MODULE ${source})
    target_include_directories(stand_in_${driver} PRIVATE .)
    target_link_libraries(stand_in_${driver} PRIVATE internal_headers ${CMAKE_DL_LIBS})
    target_compile_options(stand_in_${driver} PRIVATE -fno-sanitize=all)
endforeach()

if(SUBPIX_SANITIZE MATCHES fuzzer)
    add_executable(fuzz-readers formats/fuzz_readers.c)
    target_link_libraries(fuzz-readers PRIVATE engine io)
    target_link_options(fuzz-readers PRIVATE -fsanitize=fuzzer)
endif()

# The C tests, each run on every back end that it concerns. The Python tests are run by pytest.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(test_support STATIC support.c piv/stage_bench.c piv/piv_reference.c
    track/bead_support.c align/align_reference.c align/align_band_reference.c)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC internal_headers PkgConfig::cmocka m)
foreach(suite piv_stages piv_vectors piv queue track track_queue shift align_stages align focus programs nvrtc)
    file(GLOB source */test_${suite}.c)
    add_executable(test-${suite} ${source})
    target_link_libraries(test-${suite} PRIVATE engine test_support)
endforeach()

if(CMAKE_CROSSCOMPILING_EMULATOR)
    target_compile_definitions(test-queue PRIVATE EMULATED)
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
endif()
add_suite(nvrtc test-nvrtc)
add_suite(queue.cpu test-queue cpu)
add_suite(track_queue.cpu test-track_queue cpu)
foreach(suite piv_stages piv_vectors piv track shift align_stages align focus)
    foreach(set ${instruction_sets})
        add_suite(${suite}.${set} test-${suite} cpu)
        set_tests_properties(${suite}.${set} PROPERTIES ENVIRONMENT SUBPIX_ISA=${set})
    endforeach()
endforeach()
foreach(device opencl cuda)
    foreach(suite piv_stages piv_vectors piv queue track track_queue shift align_stages align focus programs)
        add_suite(${suite}.${device} test-${suite} ${device} ${spir})
    endforeach()
endforeach()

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

# The kinds of source that are not compiled in the ordinary way.

# Embeds each FOLDER/NAME.EXTENSION in a target as `const char FOLDER_NAME_source[]`.
function(subpix_embed target)
    file(GLOB includable CONFIGURE_DEPENDS src/*/*.h src/*/*.cl)
    list(FILTER includable EXCLUDE REGEX "src/(formats|source|sink|run)/")
    foreach(source ${ARGN})
        string(REGEX REPLACE "^(src/)?(.*)/(.*)\\..*" "\\2_\\3_source" name ${source})
        set(output ${PROJECT_BINARY_DIR}/embedded/${name}.c)
        add_custom_command(
            OUTPUT ${output}
            COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/src -DNAME=${name}
                -DINPUT=${PROJECT_SOURCE_DIR}/${source} -DOUTPUT=${output}
                -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
            DEPENDS ${source} ${includable} cmake/embed.cmake
            VERBATIM)
        target_sources(${target} PRIVATE ${output})
    endforeach()
endfunction()

set(instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND instruction_sets avx2 avx512)
endif()

# Compiles vector code once for each instruction set, and lists the objects in `result`.
function(subpix_vector_objects result)
    if(CMAKE_C_COMPILER_ID STREQUAL GNU)
        set(keep_branches_as_choices --param=max-unswitch-insns=400 -fno-thread-jumps)
    endif()
    set(flags_avx2 -mavx2 -mfma)
    set(flags_avx512 ${flags_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    foreach(set ${instruction_sets})
        add_library(vector_${set} OBJECT ${ARGN})
        target_link_libraries(vector_${set} PRIVATE internal_headers)
        target_compile_definitions(vector_${set} PRIVATE ISA=${set})
        target_compile_options(vector_${set} PRIVATE ${flags_${set}} -ffp-contract=fast
            -fno-trapping-math ${keep_branches_as_choices})
        list(APPEND objects $<TARGET_OBJECTS:vector_${set}>)
    endforeach()
    set(${result} ${objects} PARENT_SCOPE)
endfunction()

# Of the target's sources STEM.c and STEM_absent.c, keeps the first if the package is wanted and
# there, and else the second.
function(subpix_optional target stem wanted package)
    set(unused ${stem}.c)
    if(${wanted})
        pkg_check_modules(${wanted}_PACKAGE IMPORTED_TARGET ${package})
    endif()
    if(${wanted} AND ${wanted}_PACKAGE_FOUND)
        target_link_libraries(${target} PUBLIC PkgConfig::${wanted}_PACKAGE)
        set(unused ${stem}_absent.c)
    endif()
    set_source_files_properties(${unused} PROPERTIES HEADER_FILE_ONLY ON)
endfunction()

# Run as a script: turns the source INPUT, with every #include "..." under ROOT put in its
# place, into the C string NAME in the file OUTPUT.
function(read_with_includes path result)
    file(READ "${path}" text)
    while(text MATCHES "#include \"([^\"]+)\"")
        set(name "${CMAKE_MATCH_1}")
        read_with_includes("${ROOT}/${name}" included)
        string(REPLACE "#include \"${name}\"" "${included}" text "${text}")
    endwhile()
    set(${result} "${text}" PARENT_SCOPE)
endfunction()

read_with_includes("${INPUT}" source)
string(HEX "${source}" bytes)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(WRITE "${OUTPUT}" "const char ${NAME}[] = {${bytes}0};\n")

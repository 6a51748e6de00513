"""What programs built against subpix rely on. To record additions: abi.py >tests/data/abi.txt"""

import re
import sys
from pathlib import Path

import cffi

HEADERS = Path(__file__).parents[2] / "include/subpix"


def declarations(path, seen):
    if path not in seen:
        seen.add(path)
        text = path.read_text()
        for name in re.findall(r'#include "(.+)"', text):
            yield from declarations(path.with_name(name), seen)
        yield re.sub(r"^#(?!define \w+ \d+$).*|SPX_API|__attribute__.*\)", "", text, flags=re.M)


def facts(headers=HEADERS):
    seen, ffi = set(), cffi.FFI()
    text = "\n".join(part for path in headers.glob("*.h") for part in declarations(path, seen))
    ffi.cdef(text)
    constants = ffi.dlopen(None)
    for name in dir(constants):
        if name.isupper():
            yield f"constant {name} {getattr(constants, name)}"
    for key, (kind, _) in ffi._parser._declarations.items():
        if key.startswith("function "):
            yield f"{key} {kind.get_c_name()}"
    for name in ffi.list_types()[1]:
        struct = ffi.typeof(f"struct {name}")
        if struct.fields:
            yield f"struct {name} {ffi.sizeof(struct)}"
            for field, place in struct.fields:
                if field != "reserved":
                    yield f"field {name}.{field} {place.offset} {place.type.cname}"


if __name__ == "__main__":
    print(*sorted(facts(*map(Path, sys.argv[1:]))), sep="\n")

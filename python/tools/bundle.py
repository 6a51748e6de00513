"""Put into a wheel every library that it needs, a font for its plots, and the notices of them all.

Usage: bundle.py WHEEL, on Debian or Ubuntu. auditwheel alone would count on the system for X11 and
others, which a container lacks, and would take in a library whatever its licence.
"""

import hashlib
import itertools
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).parent
FONT = Path("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf")
COMPILED_IN = Path("/usr/include/vkFFT.h")
ON_EVERY_SYSTEM = re.compile(r"lib(c|m|mvec|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so|ld-linux")

# libnetcdf and libhdf5 use these only for files on servers, which subpix never opens. They would
# bring 25 more libraries with them.
FOR_SERVERS = re.compile(r"lib(curl|curl-gnutls|crypto|xml2)\.so")

NOTICE = """\
This wheel holds the following work of others, beside subpix, which is under the MIT licence. Each
folder here has the copyright notices and terms of one source package. The licence texts that they
cite from /usr/share/common-licenses are in common-licenses.

The libraries are the binaries of {system}, changed only in the names by which
they find each other. Each is a separate file in subpix_native/libraries, which you may replace.
`apt-get source PACKAGE=VERSION` on that system gives the source of each. The files there that are
named after libjbig, libcurl, libcrypto and libxml2 are empty stand-ins, with none of their code.

This software is based in part on the work of the Independent JPEG Group and of the FreeType Team.

"""


def run(*words: object) -> str:
    return subprocess.check_output(list(map(str, words)), text=True)


def needed_by(library: Path) -> dict[str, Path]:
    """The system's libraries that it needs, by soname. Those left out are not looked into."""
    paths = {name: Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", run("ldd", library))}
    found, waiting = dict[str, Path](), [library]
    while waiting:
        for name in run("patchelf", "--print-needed", waiting.pop()).split():
            if name not in found and not ON_EVERY_SYSTEM.match(name):
                found[name] = paths[name]
                waiting += [paths[name]] * (not is_left_out(name))
    return {name: path for name, path in found.items() if not name.startswith("libsubpix")}


def is_left_out(name: str) -> bool:
    return name.startswith("libjbig.") or bool(FOR_SERVERS.match(name))


def symbols(option: str, *libraries: Path) -> set[str]:
    """Each is NAME@VERSION, or a name alone."""
    return set(run("nm", "-Dj", option, *libraries).replace("@@", "@").split())


def stand_in(real: Path, users: list[Path], made: Path) -> Path:
    """A library whose functions do nothing, with all that `users` take from the real one."""
    if real.name.startswith("libjbig."):
        run("cc", "-shared", "-fPIC", HERE / "without_jbig.c", "-o", made)
        return made
    versions = defaultdict[str, list[str]](list)
    for symbol in sorted(symbols("--defined-only", real) & symbols("--undefined-only", *users)):
        name, version = symbol.split("@")
        versions[version].append(name)
    source, script = made.with_suffix(".c"), made.with_suffix(".versions")
    names = itertools.chain(*versions.values())
    source.write_text("".join(f"long {name}(void) {{ return 0; }}\n" for name in names))
    script.write_text("".join(f"{own} {{ {'; '.join(versions[own])}; }};\n" for own in versions))
    run("cc", "-shared", "-fPIC", source, f"-Wl,--version-script={script}", "-o", made)
    return made


def graft(libraries: dict[str, Path], native: Path) -> None:
    """Each gets a name of its own, so that it never stands in for another package's copy."""
    ours, folder = list(native.glob("*.so*")), native / "libraries"
    folder.mkdir()
    names = {
        name: name.replace(".so", f"-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}.so", 1)
        for name, path in libraries.items()
    }
    renaming = [word for pair in names.items() for word in ("--replace-needed", *pair)]
    for name, path in libraries.items():
        copy = shutil.copy(path, folder / names[name])
        run("patchelf", "--set-soname", names[name], copy)
        run("patchelf", *renaming, copy)
        run("patchelf", "--set-rpath", "$ORIGIN", copy)
    for library in ours:
        run("patchelf", *renaming, library)
        run("patchelf", "--set-rpath", "$ORIGIN:$ORIGIN/libraries", library)


def write_notices(files: list[Path], folder: Path) -> None:
    lines = (HERE / "licences.txt").read_text().splitlines()
    licences = dict(line.split(maxsplit=1) for line in lines if not line.startswith("#"))
    rows = set()
    for file in files:
        either_root = "*" + str(file.resolve()).removeprefix("/usr")  # /lib is a link to /usr/lib
        package = run("dpkg-query", "--search", either_root).split(":")[0]
        fields = "${source:Package} ${source:Version}\n"
        source, version = run("dpkg-query", "--show", "--showformat", fields, package).split()[:2]
        if source not in licences:
            sys.exit(f"{file} is from {source}: check its licence, and add it to licences.txt")
        rows.add(f"{source}={version}: {licences[source]}\n")
        terms = Path("/usr/share/doc", package, "copyright").read_text()
        (folder / source).mkdir(parents=True, exist_ok=True)
        (folder / source / f"{package}.copyright").write_text(terms)
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    system = re.findall(r'PRETTY_NAME="(.*)"', Path("/etc/os-release").read_text())[0]
    (folder / "NOTICE").write_text(NOTICE.format(system=system) + "".join(sorted(rows)))


def bundle(wheel: Path, scratch: Path) -> None:
    run(sys.executable, "-m", "wheel", "unpack", wheel, "--dest", scratch)
    (root,) = scratch.iterdir()
    native = root / "subpix_native"
    if not (native / "libsubpix-command.so").exists():
        sys.exit("the wheel has no command; run scripts/install-packages build")
    libraries = needed_by(native / "libsubpix-command.so")
    kept = [path for name, path in libraries.items() if not is_left_out(name)]
    write_notices([*kept, FONT, COMPILED_IN], next(root.glob("*.dist-info")) / "licenses/bundled")
    for name in filter(is_left_out, libraries):
        libraries[name] = stand_in(libraries[name], kept, scratch / name)
    graft(libraries, native)
    shutil.copy(FONT, native)
    run(sys.executable, "-m", "wheel", "pack", root, "--dest-dir", wheel.parent)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        bundle(Path(sys.argv[1]), Path(temporary))

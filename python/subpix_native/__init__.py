"""The compiled libraries of subpix, and the `subpix` command.

They are apart from the package `subpix` so that the command starts without importing NumPy.
"""

import ctypes
import importlib.util
import os
import signal
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
LIBRARY = FOLDER / "libsubpix.so.0"
COMMANDS = FOLDER / "libsubpix-command.so"
FONT = FOLDER / "DejaVuSans.ttf"

WITHOUT_FILES = (
    "this subpix was built without its file libraries, so it takes only arrays and has no command. "
    "Install its wheel, or install pkg-config libtiff-dev libpng-dev libjpeg-dev libdeflate-dev "
    "libnetcdf-dev libyaml-dev liblz4-dev libexpat1-dev libmatio-dev libhdf5-dev libcairo2-dev "
    "and build it again with pip install --force-reinstall --no-cache-dir"
)


def use_nvidias_wheels() -> None:
    """Point the library at what the `cuda` extra installs, unless the user has chosen."""
    package = importlib.util.find_spec("nvidia")
    for folder in package and package.submodule_search_locations or ():
        if compilers := sorted(Path(folder).glob("*/lib/libnvrtc.so.*")):
            os.environ.setdefault("SUBPIX_NVRTC_RUNTIME", ":".join(map(str, compilers)))
        for path in sorted(Path(folder).glob("*/lib/libcufft.so.*")):
            os.environ.setdefault("SUBPIX_CUFFT_RUNTIME", str(path))
        for path in Path(folder).glob("*/lib/libnvrtc-builtins.so.*"):
            ctypes.CDLL(str(path))  # NVRTC asks for it by its name alone


def load_commands() -> ctypes.CDLL:
    commands = ctypes.CDLL(str(COMMANDS))
    if FONT.exists():  # a wheel has its own fontconfig, and cannot count on the system's fonts
        commands.FcConfigCreate.restype = ctypes.c_void_p
        fonts = ctypes.c_void_p(commands.FcConfigCreate())
        commands.FcConfigAppFontAddFile(fonts, bytes(FONT))
        commands.FcConfigSetCurrent(fonts)
    return commands


def main() -> int:
    if not COMMANDS.exists():
        print(f"subpix: error: {WITHOUT_FILES}", file=sys.stderr)
        return 2
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python would wait for the command to end
    use_nvidias_wheels()
    words = (ctypes.c_char_p * (len(sys.argv) + 1))(*map(os.fsencode, sys.argv))
    return int(load_commands().subpix_main(len(sys.argv), words))

"""Write a small valid file of each form that fuzz_readers.c explores, into the named folder."""

import os
import sys
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from test_formats import bmp, mrc_header, noise, pgm

os.makedirs(sys.argv[1], exist_ok=True)
os.chdir(sys.argv[1])
small = noise(255, (3, 5))
for mode in ("1", "L", "RGB", "RGBA"):
    Image.fromarray(small).convert(mode).save(f"{mode}.bmp")
Path("runs.bmp").write_bytes(bmp(6, 2, 2, 4, bytes([3, 9, 0, 3, 4, 5, 0, 0, 0, 2, 2, 0, 0, 1])))
Path("two.pgm").write_bytes(pgm(small) + pgm(small.astype(np.uint16)))
Path("colour.ppm").write_bytes(b"P6 # comment\n2 1 255\n123456")
for mode in (0, 1, 2, 6, 12):
    Path(f"{mode}.mrc").write_bytes(mrc_header(2, 3, 2, mode, extension=4) + bytes(52))
tifffile.imwrite(
    "imagej.tif", np.stack([small] * 2), imagej=True, truncate=True, metadata={"axes": "TYX"}
)
Path("beads.csv").write_text('\ufeffTitle\r\n"X";"Y"\r\n1,5;2,25\r\n;\r\n3;4\r\n')

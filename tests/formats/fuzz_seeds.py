"""Write a small valid file of each form that fuzz_readers.c explores, into the named folder."""

import os
import sys
from pathlib import Path

import camera_writers as cameras
import numpy as np
import tifffile
from PIL import Image
from test_electron_movies import electrons, write_eer
from test_formats import bmp, mrc_header, noise, pgm
from test_gatan import dm_file, document, image
from test_tiff_stacks import write_ome, write_stk

os.makedirs(sys.argv[1], exist_ok=True)
os.chdir(sys.argv[1])
small = noise(255, (3, 5))
for mode in ("1", "L", "RGB", "RGBA"):
    Image.fromarray(small).convert(mode).save(f"{mode}.bmp")
Path("runs.bmp").write_bytes(bmp(6, 2, 2, 4, bytes([3, 9, 0, 3, 4, 5, 0, 0, 0, 2, 2, 0, 0, 1])))
Path("two.pgm").write_bytes(pgm(small) + pgm(small.astype(np.uint16)))
Path("colour.ppm").write_bytes(b"P6 # comment\n2 1 255\n123456")
for mode in (0, 1, 2, 6, 12, 101):
    Path(f"{mode}.mrc").write_bytes(mrc_header(2, 3, 2, mode, extension=4) + bytes(52))
tifffile.imwrite(
    "imagej.tif", np.stack([small] * 2), imagej=True, truncate=True, metadata={"axes": "TYX"}
)
stack, grey = noise(255, (2, 2, 3, 5)), {"photometric": "minisblack"}
stated = {"axes": "TCYX", "unit": "um", "finterval": 2}
tifffile.imwrite("hyper.tif", stack, imagej=True, resolution=(2, 2), metadata=stated)
tifffile.imwrite("shaped.tif", stack, metadata={"axes": "ZTYX"}, **grey)
tifffile.imwrite("samples.tif", stack, planarconfig="separate", **grey)
tifffile.imwrite("mixed.tif", stack, planarconfig="contig", **grey)
tifffile.imwrite("volume.tif", stack, volumetric=True, compression="zlib", **grey)
tifffile.imwrite("tiles.tif", stack, volumetric=True, tile=(2, 16, 16), compression="zlib", **grey)
tifffile.imwrite("half.tif", small, description="SerialEM, 4 bits packed", metadata=None)
tifffile.imwrite("scan.tif", stack, software="SI.hChannels.channelSave = [1;2]", metadata=None)
stated = {"axes": "CTYX", "PhysicalSizeX": 1, "Plane": {"DeltaT": [0, 1, 0, 1]}}
tifffile.imwrite("timed.ome.tif", stack, metadata=stated, **grey)
elsewhere = '<TiffData FirstC="1"><UUID FileName="b">urn:uuid:b</UUID></TiffData>'
write_ome(
    "set.tif", stack[0], 2, 2, '<TiffData IFD="0"/><TiffData IFD="1" FirstT="1"/>' + elsewhere
)
write_stk("planes.stk", stack[0].astype("<u2"), wavelengths=[1, 2])
for code in (65000, 65001, 65002):
    write_eer(f"{code}.eer", electrons(2, (24, 32)), code, strips=2)
for version in (3, 4):
    movie = image(np.stack([small] * 2), [(1.0, "nm"), (1.0, "nm"), (2.0, "s")])
    Path(f"movie.dm{version}").write_bytes(dm_file(document(movie), version))
Path("beads.csv").write_text('\ufeffTitle\r\n"X";"Y"\r\n1,5;2,25\r\n;\r\n3;4\r\n')
words = noise(4095, (4, 2, 14))
names = cameras.per_frame("CameraName", "1122") | {
    "AcqTimeSeries0": "5 ms",
    "FrameScaleX0": "1 0 m",
}
for pack in (0, 1, 2, 3, 20):
    Path(f"{pack}.im7").write_bytes(cameras.im7(words // 99, pack, 1, names, cameras.pulse_gap(8)))
for packing in (0, 10, 12):
    Path(f"{packing}.cine").write_bytes(cameras.cine(words, packing, range(4), setup_bytes=900))
Path("a.seq").write_bytes(cameras.seq(words, range(4), version=3))
Path("a.b16").write_bytes(cameras.b16(cameras.stamped(words[0], 1.5)))
Path("a.cih").write_bytes(cameras.cih(words.shape, 12))
Path("a.cihx").write_bytes(cameras.cihx(words.shape, 12))

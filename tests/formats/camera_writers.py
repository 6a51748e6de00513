"""Small files in the formats of camera makers. Each writer returns the bytes of one."""

import struct
import zlib

import imagecodecs
import numpy as np

EPOCH = 1_700_000_000


def packed(frame, bits):
    """One stream of samples, highest bit first."""
    return np.packbits(frame.reshape(-1, 1) >> np.arange(bits - 1, -1, -1) & 1).tobytes()


def padded_rows(frame):
    return b"".join(row.tobytes() + bytes(-row.nbytes % 4) for row in frame)


def cine(frames, packing=0, times=None, kind=0, mosaic=0, decimation=1.0, setup_bytes=10412):
    """Frames in colour are given as RGB. `packing` is 0, 10 or 12 bits."""
    count, height, width = frames.shape[:3]
    if packing:
        images = [packed(frame, packing) for frame in frames]
    else:
        stored = frames[:, ::-1, :, ::-1] if frames.ndim == 4 else frames[:, ::-1]
        images = [padded_rows(frame) for frame in stored]
    bits = 8 * frames[0, 0, 0].nbytes
    coding = {0: 0, 10: 256, 12: 1024}[packing]
    bitmap = struct.pack("<IiiHHII16x", 40, width, height, 1, bits, coding, len(images[0]))
    setup = bytearray(10412)
    struct.pack_into("<2sH", setup, 140, b"ST", setup_bytes)
    for place, value in {768: 1000, 808: mosaic, 896: packing or 8 * frames.itemsize}.items():
        struct.pack_into("<I", setup, place, value)
    struct.pack_into("<f", setup, 10388, decimation)
    del setup[setup_bytes:]
    blocks = struct.pack("<IHH", 8 + 4 * count, 1003, 1) + bytes(4 * count)
    if times is not None:
        blocks += struct.pack("<IHH", 8 + 8 * count, 1002, 0)
        blocks += b"".join(struct.pack("<Q", (EPOCH << 32) + round(t * 2**32) | 3) for t in times)
    table = 84 + len(setup) + len(blocks)
    header = struct.pack("<2sHHHiIiI", b"CI", 44, kind, 1, 0, count, 0, count)
    header += struct.pack("<5I", 44, 84, table, 0, EPOCH)
    places, body = b"", b""
    for index, image in enumerate(images):
        places += struct.pack("<q", table + 8 * count + len(body))
        remark = bytes(4 * (index % 2))
        body += struct.pack("<I", 8 + len(remark)) + remark + struct.pack("<I", len(image)) + image
    return header + bitmap + setup + blocks + places + body


def mraw(frames, bits):
    return packed(frames, 12) if bits == 12 else frames.tobytes()


def cih(shape, bits, rate=2000, step=1):
    count, height, width = shape
    lines = {
        "Record Rate(fps)": rate,
        "Original Total Frame": 9999,
        "Total Frame": count,
        "Save Step": step,
        "Image Width": width,
        "Image Height": height,
        "Color Type": "Mono",
        "Color Bit": bits,
        "File Format": "MRaw",
    }
    text = "".join(f"{key} : {value}\r\n" for key, value in lines.items())
    return f"#Camera Information Header\r\n{text}\r\nImage Width : 1\r\n".encode()


def cihx(shape, bits, rate=2000, step=1, colour="Raw", model="M"):
    count, height, width = shape
    text = f"""<?xml version='1.0' encoding='UTF-8'?>
<cih>
  <imageFileInfo>
    <fileFormat>Mraw</fileFormat>
    <resolution><width>1</width><height>2</height></resolution>
  </imageFileInfo>
  <imageDataInfo>
    <resolution><width>{width}</width><height>{height}</height></resolution>
    <colorInfo><type>{colour}</type><bit>{bits}</bit></colorInfo>
  </imageDataInfo>
  <frameInfo><totalFrame>{count}</totalFrame><skipFrame>{step}</skipFrame></frameInfo>
  <basicInfo><comment>\x83\x65 &lt;width&gt;</comment></basicInfo>
  <recordInfo><recordRate>{rate}</recordRate></recordInfo>
  <deviceInfo><deviceName>FASTCAM-Mini type 200K-{model}-16GB</deviceName></deviceInfo>
</cih>"""
    return b"CIHX\0\xff\x01<" + text.encode("latin-1") + b"\0\xfe"


def b16(frame, colour=0):
    height, width = frame.shape
    header = struct.pack("<4s4IiI", b"PCO-", 128 + frame.nbytes, 128, width, height, -1, colour)
    return header.ljust(128, b"\0") + frame.tobytes()


def stamped(frame, seconds, shift=0):
    """The frame with a PCO camera's stamp, for that many seconds past a minute."""
    digits = f"00000001202403171259{round(seconds * 1e6):08}"
    frame = frame.copy()
    frame[0, :14] = np.frombuffer(bytes.fromhex(digits), np.uint8).astype(np.uint16) << shift
    return frame


def seq(frames, times=None, version=5, form=None, claimed=None, compression=0, origin=0):
    """Frames in colour are given as RGB. The stated rate is 10 a second."""
    count, height, width = frames.shape[:3]
    size, bits = frames[0].nbytes, 8 * frames[0, 0, 0].nbytes
    step = (size + 8) // 512 * 512 + 512
    form = form or (200 if frames.ndim == 4 else 100)
    header = bytearray(8192 if version >= 5 else 1024)
    struct.pack_into("<I24sii", header, 0, 0xFEED, "Norpix seq".encode("utf-16-le"), version, 1024)
    fields = width, height, bits, bits, size, form, count if claimed is None else claimed
    struct.pack_into("<9Id", header, 548, *fields, origin, step, 10)
    struct.pack_into("<I", header, 620, compression)
    for index, frame in enumerate(frames[..., ::-1] if frames.ndim == 4 else frames):
        stamp = b""
        if times is not None:
            whole, micro = divmod(round(times[index] * 1e6), 10**6)
            last = micro % 1000 if version >= 5 else 777
            stamp = struct.pack("<IHH", EPOCH + whole, micro // 1000, last)
        header += (frame.tobytes() + stamp).ljust(step, b"\0")
    return bytes(header)


def im7_differences(values):
    """LaVision's packing 1, using each of its codes where the values allow."""
    values = [int(value) for value in values]
    steps = np.diff(values, prepend=0).tolist()
    out, at = bytearray(b"\2\3abcdef"), 0
    while at < len(values):
        small = large = 0
        while at + small < len(values) and abs(steps[at + small]) < 8:
            small += 1
        while large < 256 and at + large < len(values) and abs(steps[at + large]) > 126:
            large += 1
        if small >= 3:
            taken = small - 1 + small % 2
            halves = [step & 15 for step in steps[at : at + taken]] + [8]
            out += bytes([0x81, *(halves[i] << 4 | halves[i + 1] for i in range(0, taken, 2))])
        elif taken := large:
            out += b"\x80" if large == 1 else bytes([0x7F, large % 256])
            out += struct.pack(f"<{large}H", *values[at : at + large])
        else:
            taken = 1
            out.append(steps[at] & 255)
        at += taken
    return bytes(out)


def im7_12_bits(row):
    whole = len(row) // 4 * 4
    bits = row[:whole, None] >> np.arange(12) & 1
    return np.packbits(bits, bitorder="little").tobytes() + row[whole:].tobytes()


def im7_record(kind, data):
    return struct.pack("<ii", kind, len(data)) + data


def im7(frames, pack=0, planes=1, attributes=(), records=b""):
    count, height, width = frames.shape
    form = {"u1": -2, "f4": -3, "u2": -4, "f8": -5, "i4": -21}[frames.dtype.str[1:]]
    header = struct.pack(
        "<4h4i2h228x", 0, pack, form, 0, width, height, planes, count // planes, 0, 1
    )
    body = frames.tobytes()
    if pack == 1:
        body = im7_differences(frames.ravel())
    elif pack == 3:
        body = b"".join(map(im7_12_bits, frames.reshape(-1, width)))
    elif pack:
        body = zlib.compress(body) if pack == 2 else imagecodecs.lz4_encode(body, header=False)
        body = struct.pack("<i" if pack == 2 else "<q", len(body)) + body
    for name, value in dict(attributes).items():
        records += im7_record(6, f"{name}={value}".encode("latin-1"))
    return header + body + records + im7_record(0, b"")


def per_frame(name, values):
    return {f"{name}{index}": value for index, value in enumerate(values)}


def pulse_gap(microseconds):
    """The records in which DaVis logs the time between two laser pulses."""
    return (
        im7_record(6, b"DevDataAlias5=Reference time dt : dt 1")
        + im7_record(6, b"DevDataScaleI5=1\n0\n\xb5s\nReference time dt")
        + im7_record(8, b"DevDataTrace5\0\0\0" + struct.pack("<f", microseconds))
    )

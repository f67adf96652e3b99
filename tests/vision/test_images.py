import io
import itertools
import json
import os
import struct
import subprocess
import sys
import tarfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps, PngImagePlugin

import sampan
from sampan import _engine
from sampan.vision import get_image_backend, image_load, load_image, read_image, set_image_backend

pytestmark = pytest.mark.filterwarnings("error")

PIXELS = np.random.default_rng(0).integers(256, size=(40, 61, 3), dtype=np.uint8)
DEEP = np.random.default_rng(1).integers(65536, size=(5, 7, 3), dtype=np.uint16)
UPRIGHT = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a),
}


def encoded(format, image=None, **options):
    file = io.BytesIO()
    (image or Image.fromarray(PIXELS)).save(file, format, **options)
    return file.getvalue()


def pillow_pixels(content, mode="RGB"):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    image.info.pop("transparency", None)
    return np.asarray(image.convert(mode))


def exif_of(orientation, endian="<"):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x010F] = "a camera"
    exif[0x0112] = orientation
    return exif


def paletted(indices, colours=256):
    image = Image.fromarray(np.asarray(indices, np.uint8))
    image.putpalette(PIXELS.tobytes()[: 3 * colours])
    return image


def png(width, height, bits, colour_type, rows, **chunks):
    header = struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0)
    chunks = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    bodies = [name.encode() + data for name, data in chunks.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
        for body in bodies
    )


def tiff(shape, bits, photometric, data, order="<", compression=1):
    height, width, channels = shape
    tags = {256: width, 257: height, 258: bits, 259: compression, 262: photometric}
    tags |= {273: 8 + 2 + 8 * 12 + 4, 277: channels, 279: len(data)}
    entries = b"".join(struct.pack(f"{order}HHII", tag, 4, 1, v) for tag, v in tags.items())
    header = {"<": b"II", ">": b"MM"}[order] + struct.pack(f"{order}HIH", 42, 8, 8)
    return header + entries + bytes(4) + data


def patched(content, offset, layout, *values):
    content = bytearray(content)
    struct.pack_into(layout, content, offset, *values)
    return bytes(content)


def is_native(path):
    with open(path, "rb") as file:
        return _engine.decode_image(file.fileno(), True, False, False) is not None


@pytest.fixture(params=["engine", "without-stb"])
def route(request, monkeypatch):
    """Both builds: without stb_image, the engine decodes only JPEG."""
    decode = _engine.decode_image

    def decode_only_jpeg(descriptor, *options):
        return decode(descriptor, *options) if os.pread(descriptor, 1, 0) == b"\xff" else None

    if request.param == "without-stb":
        monkeypatch.setattr(_engine, "decode_image", decode_only_jpeg)


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "picture.JPG").write_bytes(content)
        return tmp_path / "picture.JPG"

    return save


@pytest.fixture
def formats():
    folder = Path(__file__).resolve().parents[3] / "shared" / "data" / "image-formats"
    if not folder.is_dir():
        pytest.skip("there is no ../shared/data beside the checkout")
    return folder


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_images_are_turned_upright_unless_told_otherwise(saved, route, format):
    stored = pillow_pixels(encoded(format))
    for orientation, endian in itertools.product(UPRIGHT, "<>"):
        path = saved(encoded(format, exif=exif_of(orientation, endian)))
        assert_array_equal(pillow_pixels(path.read_bytes()), UPRIGHT[orientation](stored))
        for read in (read_image, load_image, image_load):
            assert_array_equal(read(path), UPRIGHT[orientation](stored))
            assert_array_equal(read(path, upright=False), stored)
        assert_array_equal(ImageOps.exif_transpose(image_load(path)), read_image(path))


def test_an_orientation_in_xmp_counts_when_exif_has_none(saved, route):
    xmp = b'<rdf:Description tiff:Orientation="6"/>'
    jpeg = encoded("JPEG", exif=exif_of(3))
    segment = b"http://ns.adobe.com/xap/1.0/\0" + xmp
    segment = b"\xff\xd8\xff\xe1" + struct.pack(">H", len(segment) + 2) + segment
    stored = pillow_pixels(encoded("JPEG"))
    assert_array_equal(read_image(saved(segment + encoded("JPEG")[2:])), UPRIGHT[6](stored))
    assert_array_equal(read_image(saved(segment + jpeg[2:])), UPRIGHT[3](stored))
    for is_compressed in (False, True):
        info = PngImagePlugin.PngInfo()
        info.add_itxt("XML:com.adobe.xmp", xmp, zip=is_compressed)
        assert_array_equal(read_image(saved(encoded("PNG", pnginfo=info))), UPRIGHT[6](PIXELS))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_damaged_or_meaningless_exif_leaves_the_pixels_as_stored(saved, route, format):
    whole = exif_of(6).tobytes()
    for exif in (exif_of(0), exif_of(9), b"Exif\0\0nonsense", whole[:11], whole[:20]):
        path = saved(encoded(format, exif=exif))
        assert_array_equal(read_image(path), pillow_pixels(encoded(format)))


KINDS = [
    ("JPEG", "RGB", {"subsampling": 0}),
    ("JPEG", "RGB", {"subsampling": 1, "progressive": True}),
    ("JPEG", "RGB", {"subsampling": 2, "restart_marker_blocks": 2}),
    ("JPEG", "L", {}),
    ("JPEG", "CMYK", {}),
    ("MPO", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (9, 9))]}),
    *[("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
    ("PNG", "P", {"transparency": bytes(range(200))}),
    ("PNG", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (61, 40))]}),
    *[("BMP", mode, {}) for mode in ("1", "L", "P", "RGB", "RGBA")],
    *[("GIF", mode, {"interlace": mode == "P"}) for mode in ("1", "L", "P")],
    ("GIF", "P", {"transparency": 3, "background": 5, "comment": "x" * 300}),
    ("GIF", "P", {"save_all": True, "append_images": [Image.new("L", (61, 40))]}),
    *[("TIFF", mode, {"compression": "tiff_lzw"}) for mode in ("1", "LA", "P", "RGB", "CMYK")],
    *[("PPM", mode, {}) for mode in ("1", "L", "RGB")],
    ("WEBP", "RGBA", {}),
]


@pytest.mark.parametrize(("format", "mode", "options"), KINDS)
def test_each_kind_of_file_gives_pillows_pixels_whatever_its_name(
    saved, route, format, mode, options
):
    image = paletted(PIXELS[..., 0]) if mode == "P" else Image.fromarray(PIXELS).convert(mode)
    if mode in ("LA", "RGBA"):
        image.putalpha(Image.fromarray(PIXELS[::-1, :, 0] & 0x81))
    path = saved(encoded(format, image, **options))
    expected = pillow_pixels(path.read_bytes())
    grey = np.asarray(Image.fromarray(expected).convert("L"))[..., None]
    for pixels, reference in [
        (read_image(path), expected),
        (read_image(path, "gray"), grey),
        (read_image(path, dtype="uint16"), expected.astype(np.uint16) * 257),
    ]:
        assert_array_equal(pixels, reference, strict=True)
        assert pixels.flags.writeable and pixels.flags.c_contiguous


def test_the_engine_decodes_the_usual_files_itself(saved):
    for format, _, options in KINDS:
        path = saved(
            encoded(
                format,
                None if "transparency" not in options else paletted(PIXELS[..., 0]),
                **options,
            )
        )
        is_for_stb = format in ("PNG", "BMP", "GIF") and _engine.has_stb()
        assert is_native(path) == (format in ("JPEG", "MPO") or is_for_stb), (format, options)


BMP = encoded("BMP")
GIF = encoded("GIF", paletted(PIXELS[..., 0]), interlace=False)
JPEG = encoded("JPEG")
SCAN = JPEG.index(b"\xff\xda")
FRAME = JPEG.index(b"\xff\xc0")
ODD_FILES = {
    "top-down BMP": patched(BMP, 22, "<i", -40),
    "16-bit BMP": patched(BMP, 28, "<H", 16),
    "BMP with a short palette": encoded("BMP", paletted(PIXELS[..., 0], colours=7)),
    "GIF frame inside its screen": patched(GIF, 6, "<HHBB", 70, 50, GIF[10], 9),
    "PNG index past the palette": png(3, 1, 8, 3, b"\0\0\1\xf0", PLTE=bytes(range(1, 7))),
    "PNG with trailing bytes": encoded("PNG") + b"more",
    "JPEG with trailing bytes": JPEG + b"\0\xff\xd8\xff\xe1\xff\xff more",
    "JPEG with stray bytes": JPEG[:SCAN] + b"stray\xff\xff" + JPEG[SCAN:-2] + b"stray" + JPEG[-2:],
    "JPEG of an unknown JFIF version": patched(JPEG, 11, "B", 9),
}


@pytest.mark.parametrize("name", ODD_FILES)
def test_an_odd_but_complete_file_loads_as_in_pillow(saved, route, name):
    assert_array_equal(read_image(saved(ODD_FILES[name])), pillow_pixels(ODD_FILES[name]))


@pytest.mark.parametrize("marker", ["CMYK", "YCCK", None])
def test_four_channel_jpegs_match_pillow_with_and_without_the_adobe_marker(saved, marker):
    inks = Image.frombytes("CMYK", (61, 30), PIXELS.tobytes())
    content = encoded("JPEG", inks)
    at = content.index(b"\xff\xee\0\x0eAdobe")
    if marker is None:
        content = content[:at] + content[at + 16 :]
    else:
        content = patched(content, at + 15, "B", 2 if marker == "YCCK" else 0)
    assert_array_equal(read_image(saved(content)), pillow_pixels(content))


RAMP = np.arange(65536, dtype=np.uint16).reshape(256, 256, 1)
RAMPS = {
    "PNG": encoded("PNG", Image.fromarray(RAMP[..., 0])),
    "PGM": b"P5 256 256 65535\n" + RAMP.astype(">u2").tobytes(),
    "TIFF": tiff(RAMP.shape, 16, 1, RAMP.astype("<u2").tobytes()),
    "big-endian TIFF": tiff(RAMP.shape, 16, 1, RAMP.astype(">u2").tobytes(), ">"),
    "TIFF whose 0 is white": tiff(RAMP.shape, 16, 0, (~RAMP).astype("<u2").tobytes()),
}


@pytest.mark.parametrize("name", RAMPS)
def test_a_16_bit_ramp_stays_a_ramp(saved, route, name):
    path = saved(RAMPS[name])
    assert_array_equal(read_image(path, "gray", dtype="uint16"), RAMP, strict=True)
    assert_array_equal(read_image(path, dtype=np.uint16), RAMP.repeat(3, axis=2), strict=True)
    assert_array_equal(read_image(path), (RAMP // 256).repeat(3, axis=2))


def test_a_16_bit_ramp_becomes_distinct_levels_from_0_to_1(saved):
    pixels = read_image(saved(RAMPS["PNG"]), "gray", dtype="uint16")
    levels = sampan.vision.transforms.to_tensor(pixels).numpy().ravel()
    assert (levels[0], levels[-1]) == (0, 1)
    assert (np.diff(levels) > 0).all()


def test_a_12_bit_tiff_reaches_white(saved):
    path = saved(tiff((1, 2, 1), 12, 1, b"\x00\x0f\xff"))
    assert read_image(path, "gray", dtype="uint16").ravel().tolist() == [0, 65535]
    assert read_image(path, "mask", dtype="uint16").tolist() == [[0, 4095]]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_colour_tiff_keeps_its_16_bits(saved, order, is_compressed):
    data = DEEP.astype(f"{order}u2").tobytes()
    data, compression = (zlib.compress(data), 8) if is_compressed else (data, 1)
    path = saved(tiff(DEEP.shape, 16, 2, data, order, compression))
    assert_array_equal(read_image(path, dtype="uint16"), DEEP, strict=True)
    assert_array_equal(read_image(path), DEEP >> 8)
    grey = read_image(path, "gray", dtype="uint16")[..., 0]
    np.testing.assert_allclose(grey, DEEP @ [0.299, 0.587, 0.114], atol=1)


def test_16_bits_are_refused_where_only_8_can_be_read(saved):
    path = saved(b"P6 7 5 65535\n" + DEEP.astype(">u2").tobytes())
    assert_array_equal(read_image(path), np.rint(DEEP / 257))
    with pytest.raises(OSError, match="picture.JPG.*only 8 bits"):
        read_image(path, dtype="uint16")


@pytest.mark.parametrize("format", ["AVIF", "JPEG2000"])
def test_newer_formats_are_read_in_8_bits(saved, format):
    if format not in Image.registered_extensions().values():
        pytest.skip(f"this Pillow has no {format}")
    path = saved(encoded(format))
    assert_array_equal(read_image(path), pillow_pixels(path.read_bytes()))
    with pytest.raises(OSError, match="only 8 bits"):
        read_image(path, dtype="uint16")


@pytest.mark.parametrize("format", ["PNG", "BMP", "GIF", "TIFF"])
def test_a_mask_is_the_palette_indices(saved, format):
    indices = np.array([[0, 1, 20], [255, 7, 7]], np.uint8)
    path = saved(encoded(format, paletted(indices), optimize=False))
    assert_array_equal(read_image(path, "mask"), indices, strict=True)
    assert_array_equal(image_load(path), indices)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        (png(2, 1, 1, 0, b"\0\x40"), [[0, 1]]),
        (png(2, 1, 2, 0, b"\0\x60"), [[1, 2]]),
        (png(2, 1, 4, 0, b"\0\x3e"), [[3, 14]]),
        (png(2, 1, 8, 0, b"\0\x03\xfe", eXIf=exif_of(8).tobytes()[6:]), [[254], [3]]),
        (png(2, 1, 16, 0, b"\0\0\x03\0\xfe"), [[3, 254]]),
        (png(1, 1, 8, 4, b"\0\x03\xfe"), [[3]]),
        (b"P5 3 1 20\n\x00\x07\x14", [[0, 7, 20]]),
    ],
)
def test_a_grey_mask_is_the_stored_values(saved, content, values):
    assert_array_equal(read_image(saved(content), "mask"), np.uint8(values), strict=True)


def test_a_mask_that_would_lose_classes_is_refused(saved):
    with pytest.raises(OSError, match="picture.JPG.*palette indices or grey values.*RGB"):
        read_image(saved(encoded("PNG")), "mask")
    path = saved(RAMPS["PNG"])
    with pytest.raises(OSError, match="picture.JPG.*65535.*uint16"):
        read_image(path, "mask")
    assert_array_equal(read_image(path, "mask", dtype="uint16"), RAMP[..., 0], strict=True)


LZW = encoded("TIFF", compression="tiff_lzw")
SCANS = encoded("JPEG", progressive=True)
BAD_FILES = {
    **{
        f"cut {format}": (encoded(format)[:-600], "")
        for format in ("JPEG", "PNG", "BMP", "GIF", "TIFF", "PPM", "WEBP")
    },
    "cut JPEG padded with zeros": (JPEG[:-600] + bytes(600), "truncated"),
    "JPEG with no width": (patched(JPEG, FRAME + 7, ">H", 0), "damaged"),
    "JPEG with endless scans": (
        SCANS[:-2] + SCANS[SCANS.rindex(b"\xff\xda") : -2] * 500 + b"\xff\xd9",
        "500 scans",
    ),
    "PNG with a changed byte": (patched(encoded("PNG"), 500, "I", 0), ""),
    "GIF with too few pixels": (
        patched(patched(GIF, 8, "<H", 41), GIF.index(b",\0\0\0\0") + 7, "<H", 41),
        "",
    ),
    "TIFF with damaged data": (LZW[:100] + b"\xff" * 50 + LZW[150:], ""),
    "empty": (b"", "starts with b''"),
    "HTML": (b"<html>Not found</html>", "starts with b'<html>"),
    "PostScript": (encoded("EPS"), "expected an image in one of JPEG"),
    "floats": (encoded("TIFF", Image.new("F", (2, 2), 0.5)), "no known white"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named(saved, route, name):
    content, message = BAD_FILES[name]
    with pytest.raises(OSError, match=f"picture.JPG.*{message}"):
        read_image(saved(content))


HUGE_FILES = {
    "JPEG": patched(JPEG, FRAME + 5, ">HH", 14000, 14000),
    "PNG": png(14000, 14000, 8, 2, b""),
    "BMP": patched(BMP, 18, "<ii", 14000, -14000),
    "GIF": patched(GIF, 6, "<HH", 14000, 14000),
    "TIFF": tiff((14000, 14000, 3), 8, 2, b"few"),
    "PPM": b"P6 14000 14000 255\n",
    "WEBP": patched(encoded("WEBP"), 26, "<HH", 14000, 14000),
}


@pytest.mark.parametrize("name", HUGE_FILES)
@pytest.mark.parametrize("pillows_limit", [Image.MAX_IMAGE_PIXELS, None])
def test_an_image_past_the_limit_is_refused(saved, route, monkeypatch, name, pillows_limit):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", pillows_limit)
    for read in (read_image, image_load, lambda path: read_image(path, "mask")):
        with pytest.raises(OSError, match="picture.JPG.*exceeds limit of 178956970 pixels"):
            read(saved(HUGE_FILES[name]))


PEAK_GROWTH = """
import contextlib, pathlib, re, sys
from sampan.vision import read_image

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])

before = peak()
for path in pathlib.Path(sys.argv[1]).iterdir():
    with contextlib.suppress(OSError):
        read_image(path)
print((peak() - before) // 1024)
"""


def test_a_small_file_cannot_take_much_memory(tmp_path):
    inflating = png(1, 1, 8, 0, bytes(100 << 20))
    for name, content in {**HUGE_FILES, "inflating": inflating}.items():
        (tmp_path / name).write_bytes(content)
    assert int(subprocess.check_output([sys.executable, "-c", PEAK_GROWTH, tmp_path])) < 50


@pytest.mark.parametrize("name", ["猫.jpg", "🐈.PNG", "cafe\u0301", os.fsdecode(b"\xff\xe9.gif")])
def test_any_path_that_python_opens_loads_and_is_named(tmp_path, name):
    path = tmp_path / name
    for content in (JPEG, BMP, encoded("TIFF")):
        path.write_bytes(content)
        for spelling in (path, str(path), bytes(path)):
            assert_array_equal(read_image(spelling), pillow_pixels(content))
    path.write_bytes(JPEG[:-9])
    with pytest.raises(OSError, match="truncated") as error:
        read_image(path)
    assert repr(str(path)) in str(error.value)


def test_a_missing_file_and_bad_arguments_raise(tmp_path, saved):
    with pytest.raises(FileNotFoundError, match="missing.png"):
        read_image(tmp_path / "missing.png")
    with pytest.raises(IsADirectoryError):
        read_image(tmp_path)
    with pytest.raises(ValueError, match="mode must be.*'bgr'"):
        read_image(saved(JPEG), "bgr")
    with pytest.raises(ValueError, match="dtype must be.*'float32'"):
        read_image(saved(JPEG), dtype="float32")


def test_threads_decode_side_by_side(tmp_path):
    contents = [JPEG, BMP, GIF, LZW, encoded("PNG")]
    for index, content in enumerate(contents):
        (tmp_path / str(index)).write_bytes(content)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(read_image, sorted(tmp_path.iterdir()) * 20))
    for pixels, content in zip(results, contents * 20, strict=True):
        assert_array_equal(pixels, pillow_pixels(content))


EXIT_WHILE_DECODING = """
import sys, threading
from sampan.vision import read_image

def decode():
    while True:
        read_image(sys.argv[1])
        has_started.set()

has_started = threading.Event()
threading.Thread(target=decode, daemon=True).start()
has_started.wait()
assert "PIL" not in sys.modules
"""


def test_python_exits_cleanly_while_a_daemon_thread_decodes(saved):
    subprocess.run(
        [sys.executable, "-c", EXIT_WHILE_DECODING, saved(JPEG)], check=True, timeout=120
    )


def test_the_backend_chooses_what_image_load_gives(saved, request):
    request.addfinalizer(lambda: set_image_backend("pil"))
    path = saved(BMP)
    assert get_image_backend() == "pil"
    assert isinstance(image_load(path), Image.Image)
    set_image_backend("cv2")
    assert_array_equal(image_load(path), PIXELS[..., ::-1], strict=True)
    assert_array_equal(image_load(path, "tensor").numpy(), PIXELS.transpose(2, 0, 1), strict=True)
    for call in (set_image_backend, lambda backend: image_load(path, backend)):
        with pytest.raises(ValueError, match="backend must be one of.*'skimage'"):
            call("skimage")
    assert get_image_backend() == "cv2"


def test_every_png_colour_type_and_depth_gives_its_reference_pixels(formats, saved, route):
    with tarfile.open(formats / "pngsuite" / "pngsuite.tar.xz") as archive:
        files = {Path(m.name).name: archive.extractfile(m).read() for m in archive if m.isfile()}
    names = [name.removesuffix(".png") for name in files if name.endswith(".png")]
    assert len(names) == 161
    for name in names:
        content = files[f"{name}.png"]
        path = saved(content)
        width, height, bits, colour_type = struct.unpack_from(">IIBB", content, 16)
        expected = np.reshape(json.loads(files[f"{name}.json"]), (height, width, 4))[..., :3]
        deep = expected if bits == 16 else expected * 257
        assert_array_equal(read_image(path, dtype="uint16", upright=False), deep, name)
        assert_array_equal(read_image(path, upright=False), deep >> 8, name)
        if colour_type == 3:
            palette = np.frombuffer(content, np.uint8, offset=content.index(b"PLTE") + 4)
            indices = read_image(path, "mask", upright=False).astype(int)
            assert_array_equal(palette[3 * indices[..., None] + [0, 1, 2]], expected, name)
        elif colour_type == 0:
            values = read_image(path, "mask", dtype="uint16", upright=False)
            assert_array_equal(values * (65535 // (2**bits - 1)), deep[..., 0], name)


def test_every_other_sample_gives_pillows_pixels(formats, route):
    paths = [path for path in formats.glob("*/*") if path.suffix not in ("", ".xz")]
    assert len(paths) == 64
    for path in paths:
        content = path.read_bytes()
        assert_array_equal(read_image(path), pillow_pixels(content), path.name)


@pytest.mark.parametrize(
    ("name", "reference", "mean_error"),
    [
        ("blue-purple-pink.lossless.webp", "blue-purple-pink.png", 0),
        ("blue-purple-pink.lzwcompressed.tiff", "blue-purple-pink.png", 0),
        ("bmp_1bpp.bmp", "bmp_1bpp.png", 0),
        ("bmp_8bpp.bmp", "bmp_8bpp.png", 0),
        ("bw-packbits.tiff", "bw-gopher.png", 0),
        ("video-001.bmp", "video-001.png", 0),
        ("video-001.tiff", "video-001.png", 0),
        ("video-001-16bit.tiff", "video-001.png", 1),
        ("video-001.221212.jpeg", "video-001.221212.png", 8),
        ("video-001.cmyk.jpeg", "video-001.cmyk.png", 8),
        ("video-001.rgb.jpeg", "video-001.rgb.png", 8),
        ("video-001.progressive.jpeg", "video-001.png", 8),
        ("video-001.gif", "video-001.png", 8),
        ("video-001.lossy.webp", "video-001.png", 8),
        ("video-005.gray.jpeg", "video-005.gray.png", 8),
    ],
)
def test_encodings_match_the_pictures_they_were_made_from(formats, name, reference, mean_error):
    expected = pillow_pixels((formats / "go" / reference).read_bytes()).astype(int)
    assert np.abs(read_image(formats / "go" / name) - expected).mean() <= mean_error


def test_the_licences_of_the_image_libraries_are_shipped():
    licences = Path(sampan.__file__).parent / "_libs" / "licenses"
    notices = ["libjpeg-turbo/README.ijg", "libopencv/SoftFloat-COPYING.txt", "gcc/COPYING3.LIB"]
    notices += [f"{name}/LICENSE" for name in ("libopencv", "liblapack", "libblas", "libzlib")]
    assert [notice for notice in notices if not (licences / notice).is_file()] == []
    assert (licences / "stb/LICENSE").is_file() == _engine.has_stb()

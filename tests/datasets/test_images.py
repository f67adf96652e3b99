import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sampan.datasets import load_image

PIXELS = np.random.default_rng(0).integers(256, size=(40, 60, 3), dtype=np.uint8)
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


@pytest.fixture
def path(tmp_path):
    return tmp_path / "picture.jpg"


@pytest.fixture
def formats():
    folder = Path(__file__).resolve().parents[3] / "shared" / "data" / "image-formats"
    if not folder.is_dir():
        pytest.skip("there is no ../shared/data beside the checkout")
    return folder


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", UPRIGHT)
def test_images_are_turned_upright_unless_told_otherwise(path, orientation, format):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path.write_bytes(encoded(format, exif=exif))
    stored = np.asarray(Image.open(io.BytesIO(encoded(format))))
    np.testing.assert_array_equal(load_image(path), UPRIGHT[orientation](stored))
    if format != "TIFF":
        np.testing.assert_array_equal(load_image(path, upright=False), stored)


@pytest.mark.parametrize("format", ["PNG", "BMP", "PPM", "TIFF"])
def test_the_format_comes_from_the_content(path, format):
    path.write_bytes(encoded(format))
    np.testing.assert_array_equal(load_image(path), PIXELS)


@pytest.mark.parametrize(
    ("format", "dtype"), [("PNG", "<u2"), ("TIFF", "<u2"), ("TIFF", ">u2"), ("PGM", ">u2")]
)
def test_a_16_bit_ramp_stays_a_ramp(path, format, dtype):
    ramp = np.arange(65536).astype(dtype).reshape(256, 256)
    if format == "PGM":
        path.write_bytes(b"P5 256 256 65535\n" + ramp.tobytes())
    else:
        path.write_bytes(encoded(format, Image.fromarray(ramp)))
    expected = np.broadcast_to(np.arange(256)[:, None, None], (256, 256, 3))
    np.testing.assert_array_equal(load_image(path), expected)


@pytest.mark.filterwarnings("error")
def test_a_palette_with_transparency_gives_its_colours(path):
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    image.putpalette([10, 20, 30, 40, 50, 60])
    path.write_bytes(encoded("PNG", image, transparency=bytes([0, 128])))
    assert np.asarray(load_image(path)).tolist() == [[[10, 20, 30], [40, 50, 60]]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (encoded("JPEG")[:-600], "truncated"),
        (encoded("PNG")[:-600], "truncated"),
        (b"", "starts with b''"),
        (b"<html>Not found</html>", "starts with b'<html>"),
        (encoded("EPS"), "expected an image in one of JPEG"),
        (encoded("TIFF", Image.new("F", (2, 2), 0.5)), "no known white"),
        (b"P6 100000 100000 255\n", "exceeds limit"),
    ],
    ids=["cut-jpeg", "cut-png", "empty", "html", "postscript", "float", "huge"],
)
def test_a_bad_file_is_named(path, content, message):
    path.write_bytes(content)
    with pytest.raises(OSError, match=f"picture.jpg.*{message}"):
        load_image(path)


def test_every_png_colour_type_and_depth_gives_its_reference_pixels(formats, tmp_path):
    with tarfile.open(formats / "pngsuite" / "pngsuite.tar.xz") as archive:
        files = {Path(m.name).name: archive.extractfile(m).read() for m in archive if m.isfile()}
    names = [name.removesuffix(".png") for name in files if name.endswith(".png")]
    assert len(names) > 150
    for name in names:
        (tmp_path / name).write_bytes(files[f"{name}.png"])
        pixels = np.asarray(load_image(tmp_path / name, upright=False))
        rgba = np.array(json.loads(files[f"{name}.json"])) // (257 if name.endswith("16") else 1)
        expected = np.reshape(rgba, (*pixels.shape[:2], 4))[..., :3]
        assert np.abs(pixels - expected).max() <= 1, name


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("video-001.cmyk.jpeg", "video-001.cmyk.png"),
        ("video-001.progressive.jpeg", "video-001.png"),
        ("video-001-16bit.tiff", "video-001.png"),
        ("video-001.gif", "video-001.png"),
        ("video-001.lossy.webp", "video-001.png"),
        ("video-005.gray.jpeg", "video-005.gray.png"),
    ],
)
def test_other_encodings_are_close_to_their_reference_pictures(formats, name, reference):
    expected = np.asarray(Image.open(formats / "go" / reference).convert("RGB"), float)
    assert np.abs(np.asarray(load_image(formats / "go" / name)) - expected).mean() < 8

import io
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from frl_cli.errors import ImageError
from frl_cli.imaging.convert import convert
from frl_cli.imaging.files import encode_picture, read_picture
from frl_cli.imaging.formats import FORMATS
from frl_cli.imaging.picture import Picture
from tests.helpers import as_bytes, psnr, scene

ALL_TYPES = ("uint8", "uint16", "int16", "uint32", "float16", "float32", "float64")
COLOURS = as_bytes(scene().ambient[:37, :53])


def decode(data, limit=500, name="file"):
    return read_picture(Path(name), limit, bytes(data))


def encode(pixels, name):
    return encode_picture(convert(Picture.split(pixels), FORMATS[name], False)[0], FORMATS[name])


def saved(image, form, **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return file.getvalue()


def tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


@pytest.mark.parametrize("name", [name for name, form in FORMATS.items() if not form.lossy])
@given(data=st.data(), rows=st.integers(1, 40), columns=st.integers(1, 40), seed=st.integers(0, 99))
def test_lossless_round_trip(name, data, rows, columns, seed):
    form = FORMATS[name]
    dtype = np.dtype(data.draw(st.sampled_from(form.types or ALL_TYPES)))
    channels = data.draw(st.sampled_from([1, 2, 3, 4] if form.alpha else [1, 3]))
    top = 4 if dtype.kind == "f" else np.iinfo(dtype).max
    # libjxl cannot write tiny images of float32 with both signs. Larger ones have their own test.
    signed = dtype.kind != "u" and (name, dtype) != ("jxl", np.float32)
    shares = np.random.default_rng(seed).uniform(-0.25 * signed, 1, (rows, columns, channels))
    pixels = (shares * top).astype(dtype)
    picture, original = decode(encode(pixels, name)), Picture.split(pixels)
    assert (picture.format, picture.bands.dtype) == (name, dtype)
    assert picture.bands.shape == original.bands.shape or name in ("webp", "bmp")
    np.testing.assert_array_equal(
        picture.bands, np.broadcast_to(original.bands, picture.bands.shape)
    )
    np.testing.assert_array_equal(picture.alpha, original.alpha)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("jpeg", "uint8")] + [(n, t) for n in ("avif", "heic") for t in ("uint8", "uint16")],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_lossy_formats_do_not_undo_the_work(name, dtype, channels):
    clean, top = scene().ambient[:95, :131, :channels], np.iinfo(dtype).max
    picture = decode(encode(np.rint(clean * top).astype(dtype), name))
    assert (picture.bands.shape, picture.bands.dtype) == (clean.shape, dtype)
    assert psnr(picture.bands, clean, top) > (44 if dtype == "uint8" else 58)


@pytest.mark.parametrize("name", ["avif", "heic"])
def test_lossy_formats_keep_alpha_exactly(name):
    alpha = np.random.default_rng(0).integers(0, 256, (37, 53, 1), np.uint8)
    np.testing.assert_array_equal(decode(encode(np.dstack([COLOURS, alpha]), name)).alpha, alpha)


@pytest.mark.parametrize("form", ["PNG", "TIFF", "BMP", "PPM", "WEBP"])
def test_pillow_reads_and_writes_the_same_pixels(form):
    picture = decode(saved(Image.fromarray(COLOURS), form, lossless=True))
    np.testing.assert_array_equal(picture.bands, COLOURS)
    np.testing.assert_array_equal(Image.open(io.BytesIO(encode(COLOURS, picture.format))), COLOURS)


@pytest.mark.parametrize("form", ["PNG", "TIFF", "BMP"])
def test_palettes_and_single_bits(form):
    for mode, shown in (("P", "RGB"), ("1", "L")):
        image = Image.fromarray(COLOURS).convert(mode)
        np.testing.assert_array_equal(decode(saved(image, form)).joined(), image.convert(shown))


@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">"},
        {"bigtiff": True},
        {"tile": (16, 16), "compression": "lzw"},
        {"planarconfig": "separate"},
    ],
)
def test_tiff_layouts(options):
    pixels = COLOURS.astype(np.uint16) * 250
    stored = np.moveaxis(pixels, 2, 0) if "planarconfig" in options else pixels
    picture = decode(tiff(stored, photometric="rgb", **options))
    np.testing.assert_array_equal(picture.bands, pixels)
    np.testing.assert_array_equal(
        tifffile.imread(io.BytesIO(encode_picture(picture, FORMATS["tiff"]))), stored
    )


def test_tiff_with_white_at_zero_and_with_an_overview():
    np.testing.assert_array_equal(
        decode(tiff(COLOURS[..., 0], photometric="miniswhite")).joined(), 255 - COLOURS[..., 0]
    )
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(COLOURS)
        writer.write(COLOURS[::2, ::2], subfiletype=1)
    np.testing.assert_array_equal(decode(file.getvalue()).bands, COLOURS)


def test_netpbm_by_the_specification():
    picture = decode(b"P6 # ten bits\n1 1\n1023\n" + struct.pack(">3H", 1, 500, 1023))
    assert picture.bands.tolist() == [[[1, 500, 1023]]]
    assert encode_picture(picture, FORMATS["pnm"]) == b"P6\n1 1\n1023\n" + struct.pack(
        ">3H", 1, 500, 1023
    )
    assert decode(b"P2\n2 1\n255\n7 200\n").joined().tolist() == [[7, 200]]
    assert decode(b"Pf\n1 2\n1.0\n" + struct.pack(">2f", 1.5, -2)).joined().tolist() == [
        [-2],
        [1.5],
    ]


def test_npy_with_channels_first_stays_so():
    file = io.BytesIO()
    np.save(file, np.moveaxis(COLOURS, 2, 0))
    picture = decode(file.getvalue())
    np.testing.assert_array_equal(picture.bands, COLOURS)
    assert np.load(io.BytesIO(encode_picture(picture, FORMATS["npy"]))).shape == (3, 37, 53)


def test_jpeg_xl_of_12_bits_keeps_its_brightness():
    pixels = np.full((9, 9, 3), 2048, np.uint16)
    data = imagecodecs.jpegxl_encode(pixels, lossless=True, bitspersample=12)
    assert decode(data).bands[0, 0, 0] == round(2048 / 4095 * 65535)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("form", ["PNG", "WEBP", "JPEG", "AVIF"])
def test_orientation_is_pillows(form, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(Image.fromarray(COLOURS), form, exif=exif, lossless=True, quality=100)
    picture, shown = decode(data), np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert psnr(picture.upright(), shown / 255, 255) > 40
    np.testing.assert_array_equal(picture.with_upright(picture.upright()).bands, picture.bands)


@pytest.mark.parametrize("form", ["TIFF", "PNG", "WEBP"])
def test_multi_page_files_are_refused(form):
    first, second = Image.fromarray(COLOURS), Image.fromarray(255 - COLOURS)
    with pytest.raises(ImageError, match="multi-page"):
        decode(saved(first, form, save_all=True, append_images=[second]))


def test_a_phones_second_jpeg_frame_is_no_page():
    image = Image.fromarray(COLOURS)
    assert (
        decode(saved(image, "MPO", save_all=True, append_images=[image])).bands.shape
        == COLOURS.shape
    )


@pytest.mark.parametrize("name", FORMATS)
def test_the_size_limit_holds(name):
    data = encode(COLOURS, name)
    with pytest.raises(ImageError, match=r"53×37 is above the limit .* --max-megapixels"):
        decode(data, limit=0.0019)
    assert decode(data, limit=0.002).bands.shape == COLOURS.shape


def test_a_huge_image_is_refused_from_its_header():
    with pytest.raises(ImageError, match="30000×20000 is above the limit of 500"):
        decode(encode(COLOURS, "png")[:16] + struct.pack(">II", 30_000, 20_000))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.9])
def test_a_cut_file_is_never_a_partial_picture(name, share):
    data = encode(as_bytes(scene().ambient), name)
    with pytest.raises(ImageError, match="cannot read file"):
        decode(data[: int(len(data) * share)])


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (tiff(COLOURS), "a.NEF"),
        (b"FUJIFILMCCD-RAW", "a"),
        (tiff(COLOURS[..., 0], photometric=32803), "a.tif"),
    ],
    ids=["nef", "raf", "cfa"],
)
def test_camera_raw_gets_advice(data, name):
    with pytest.raises(ImageError, match="camera RAW; develop it"):
        decode(data, name=name)


def test_a_missing_extra_gets_advice(monkeypatch):
    import sys

    data = encode(COLOURS, "exr")
    monkeypatch.delitem(sys.modules, "frl_cli.imaging.formats.exr")
    monkeypatch.setitem(sys.modules, "OpenImageIO", None)
    with pytest.raises(ImageError, match=r"pip install '.\[exr\]'"):
        decode(data)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("grain", [0, 0.1])
def test_jpeg_xl_holds_floats_of_both_signs(channels, grain):
    shape = 70, 90, channels
    ramp = np.indices(shape).sum(0) / 160 - 0.2
    pixels = np.random.default_rng(0).normal(ramp, grain).astype(np.float32)
    np.testing.assert_array_equal(np.atleast_3d(decode(encode(pixels, "jxl")).joined()), pixels)

"""One file in, one file out: everything beside the noise survives."""

import weakref
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from frl_cli.api import one_file
from frl_cli.inference.engine import Engine
from tests.helpers import (
    depth_pair,
    exiftool,
    names,
    needs_exiftool,
    photo_pair,
    psnr,
    read_png,
    rms,
    write_png,
)

CLEAN, NOISY, GUIDE = photo_pair()
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
TAGS = {
    "Make": "Acme",
    "FocalLength": 5.5,
    "DateTimeOriginal": "2020:01:02 03:04:05",
    "GPSLatitude": 47.25,
    "GPSLatitudeRef": "N",
    "GPSAltitude": 431.5,
    "Title": "Band 4",
}
FLASH = "denoise --task flash --guide g.png"


@pytest.fixture(autouse=True)
def _files(_sandbox):
    write_png(Path("a.png"), NOISY)
    write_png(Path("g.png"), GUIDE)


def test_the_command_gives_the_pixels_of_the_api(frl, denoiser):
    outcome = frl(FLASH, "a.png", "--device", "cpu")
    assert (outcome.code, outcome.out) == (0, "")
    assert "a_denoised.png" in outcome.err
    np.testing.assert_array_equal(read_png(Path("a_denoised.png")), denoiser("flash")(NOISY, GUIDE))
    assert names(Path()) == ["a.png", "a_denoised.png", "g.png"]


def test_16_bits_and_alpha(frl):
    alpha = np.random.default_rng(0).integers(0, 65536, NOISY.shape[:2], np.uint16)
    frl(FLASH, write_png(Path("b.png"), np.dstack([NOISY.astype(np.uint16) * 257, alpha])))
    result = read_png(Path("b_denoised.png"))
    np.testing.assert_array_equal(result[..., 3], alpha)
    assert psnr(result[..., :3], CLEAN, 65535) > 33
    assert len(np.unique(result[..., :3] % 257)) > 200


def test_a_narrower_format_is_used_when_asked_with_a_notice(frl):
    outcome = frl(FLASH, write_png(Path("b.png"), NOISY.astype(np.uint16) * 257), "--format", "jpg")
    assert "holds no uint16" in outcome.err
    assert psnr(Image.open("b_denoised.jpg"), CLEAN, 255) > 33


def test_float_depth_to_png_names_its_unit(frl):
    clean, target, _ = depth_pair()
    tifffile.imwrite("d.tif", np.where(clean > 4000, np.nan, target / 1000).astype(np.float32))
    assert "multiplied by 10000" in frl("denoise d.tif --task depth --no-guide -o d.png").err
    result = read_png(Path("d.png"))
    np.testing.assert_array_equal(result == 0, clean > 4000)
    assert rms((result / 10 - clean)[clean <= 4000]) < 6


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_stays_cmyk(frl, suffix):
    Image.fromarray(NOISY).convert("CMYK").save(
        f"c.{suffix}", **{"jpg": {"quality": 100}}.get(suffix, {})
    )
    assert frl(FLASH, f"c.{suffix}").code == 0
    result = Image.open(f"c_denoised.{suffix}")
    assert result.mode == "CMYK"
    assert psnr(result.convert("RGB"), CLEAN, 255) > 30


def test_every_band_of_a_multispectral_file_is_cleaned(frl):
    bands = np.dstack([NOISY, NOISY[..., :2]])
    tifffile.imwrite("m.tif", bands, photometric="minisblack", planarconfig="contig")
    assert frl(FLASH, "m.tif").code == 0
    assert psnr(tifffile.imread("m_denoised.tif")[..., 4], CLEAN[..., 1], 255) > 30


@pytest.mark.parametrize("turned", [("a",), ("g",), ("a", "g")])
@pytest.mark.parametrize("options", ["", "--strip-metadata", "--format bmp"])
def test_rotated_files_are_compared_and_shown_upright(frl, denoiser, turned, options):
    exif = Image.Exif()
    exif[274] = 6
    for name in turned:
        Image.open(f"{name}.png").transpose(Image.Transpose.ROTATE_90).save(
            f"{name}.png", exif=exif
        )
    assert frl(f"{FLASH} a.png --device cpu {options}").code == 0
    shown = ImageOps.exif_transpose(Image.open(next(Path().glob("a_denoised.*"))))
    np.testing.assert_array_equal(shown, denoiser("flash")(NOISY, GUIDE))


@needs_exiftool
@pytest.mark.parametrize("source", ["jpg", "png", "tif"])
@pytest.mark.parametrize("output", ["jpg", "png", "tif", "webp"])
def test_metadata_survives(frl, source, output):
    Image.fromarray(NOISY).save(f"m.{source}", icc_profile=ICC)
    exiftool(
        f"m.{source}",
        *(f"-{'XMP:' if tag == 'Title' else 'EXIF:'}{tag}={value}" for tag, value in TAGS.items()),
    )
    assert frl(FLASH, f"m.{source}", "-o", f"out.{output}").code == 0
    found = exiftool(f"out.{output}")
    assert {tag: found.get(tag) for tag in TAGS} == TAGS
    assert Image.open(f"out.{output}").info["icc_profile"] == ICC


@needs_exiftool
@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_strip_metadata(frl, suffix):
    Image.fromarray(NOISY).save(f"m.{suffix}")
    exiftool(f"m.{suffix}", "-GPSLatitude=47", "-XMP:Title=secret", "-Artist=secret")
    frl(FLASH, f"m.{suffix}", "--strip-metadata")
    assert not {"GPSLatitude", "Title", "Artist"} & set(exiftool(f"m_denoised.{suffix}"))


@pytest.mark.parametrize("options", [{"byteorder": ">"}, {"bigtiff": True}])
def test_geotiff_tags_and_no_data_survive(frl, options):
    clean, target, _ = depth_pair()
    target = target.astype(np.float32)
    target[:30, :30] = -9999
    tags = {
        33550: (0.5, 0.25, 0.0),
        33922: (0, 0, 0, 5e5, 4e6, 0),
        34735: (1, 1, 0, 1, 1024, 0, 1, 1),
        42113: "-9999",
    }
    extra = [
        (tag, kind, len(value), value)
        for (tag, value), kind in zip(tags.items(), "ddHs", strict=True)
    ]
    tifffile.imwrite("d.tif", target, extratags=extra, **options)
    assert frl("denoise d.tif --task depth --no-guide").code == 0
    with tifffile.TiffFile("d_denoised.tif") as file:
        assert {tag: file.pages[0].tags[tag].value for tag in tags} == tags
        result = file.asarray()
    np.testing.assert_array_equal(result == -9999, target == -9999)
    assert rms((result - clean)[target > 0]) < 6


def test_a_mislabelled_file_is_read_by_content(frl):
    Path("a.png").rename("a.JPG")
    assert frl(FLASH, "a.JPG").code == 0
    assert psnr(read_png(Path("a_denoised.JPG")), CLEAN, 255) > 33


def test_names_are_printed_as_text(frl):
    name = "[bold]ночь 夜[red] \x1b[31m"
    outcome = frl(FLASH, Path("a.png").rename(f"{name}.png"))
    assert Path(f"{name}_denoised.png").exists()
    assert "[bold]ночь 夜[red] \\x1b[31m_denoised.png" in outcome.err


@pytest.mark.parametrize(
    ("content", "word"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"hello", "not an image"),
        (b"\x89PNG\r\n", "cut short"),
    ],
)
@pytest.mark.parametrize("broken", ["a.png", "g.png"])
def test_a_bad_file_gives_one_line_and_no_output(frl, broken, content, word):
    Path(broken).unlink() if content is None else Path(broken).write_bytes(content)
    frl(FLASH, "a.png").fails(1, broken, word)
    assert set(names(Path())) <= {"a.png", "g.png"}


def test_a_mismatched_guide_gives_one_line_and_no_output(frl):
    write_png(Path("g.png"), GUIDE[:100])
    frl(FLASH, "a.png").fails(1, "256×100", "256×192", "--fit")
    assert names(Path()) == ["a.png", "g.png"]


def test_a_wrong_guide_is_named_in_a_notice(frl):
    write_png(Path("g.png"), photo_pair(1)[2])
    outcome = frl(FLASH, "a.png", "--json", "--quiet")
    assert (outcome.code, outcome.lines[0]["alignment"]["status"]) == (0, "no-match")
    assert "notice: a.png: the guide g.png matches the target nowhere" in outcome.err


def test_an_existing_output_is_left_alone(frl):
    output = Path("a_denoised.png")
    output.write_text("mine")
    frl(FLASH, "a.png").fails(1, "a_denoised.png exists", "--overwrite")
    assert frl(FLASH, "a.png", "--skip-existing").code == 0
    assert output.read_text() == "mine"
    assert frl(FLASH, "a.png", "--overwrite").code == 0
    assert read_png(output).shape == NOISY.shape


@pytest.mark.parametrize(
    "output", ["-o a.png", "-o g.png", "-o link.png", "-o .", "--compare g.png"]
)
def test_no_output_replaces_an_input(frl, output):
    Path("link.png").symlink_to("a.png")
    frl(f"{FLASH} a.png --overwrite {output}").fails(2, "would replace the input")
    np.testing.assert_array_equal(read_png(Path("a.png")), NOISY)


def test_a_full_disk_leaves_nothing(frl, monkeypatch):
    def full(self, target):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "replace", full)
    frl(FLASH, "a.png").fails(1, "cannot write a_denoised.png: No space left")
    assert names(Path()) == ["a.png", "g.png"]


@pytest.mark.parametrize(
    ("options", "columns"), [("flash --guide g.png", 3), ("depth --no-guide", 2)]
)
def test_compare_draws_a_column_for_each_image(frl, options, columns):
    if "depth" in options:
        write_png(Path("a.png"), depth_pair()[1])
    assert frl(f"denoise a.png --compare c.png --task {options}").code == 0
    sheet = read_png(Path("c.png")).astype(float)
    assert sheet.shape[1] == 520 * columns + 8
    before, after = (
        abs(np.diff(sheet[430:660, x : x + 240], axis=1)).mean() for x in (14, 520 * columns - 506)
    )
    assert after < before


def test_decompose_draws_input_base_residual_and_sum(frl):
    frl(FLASH, "a.png", "--decompose").fails(2, "needs --compare")
    assert frl(FLASH, "a.png", "--decompose", "--compare", "c.png").code == 0
    sheet = read_png(Path("c.png")).astype(float)
    noisy, base, residual, total = (sheet[430:660, x : x + 240] for x in range(14, 2080, 520))
    assert abs(total - base).mean() < abs(total - noisy).mean()
    assert np.corrcoef((total - base).ravel(), residual.ravel())[0, 1] > 0.9


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (70, 3)])
@pytest.mark.parametrize("task", ["flash", "depth"])
def test_thin_files_work_and_can_be_compared(frl, task, shape):
    write_png(Path("a.png"), np.full(shape, 900, np.uint16))
    write_png(Path("g.png"), np.full(shape, 90, np.uint8))
    assert frl(f"denoise a.png --guide g.png --compare c.png --task {task}").code == 0
    np.testing.assert_array_equal(read_png(Path("a_denoised.png")), np.full(shape, 900))


def test_a_guide_is_freed_once_it_has_been_warped(frl, monkeypatch):
    write_png(Path("g.png"), np.roll(GUIDE, 5, axis=1))
    read, run, references, alive = one_file.read_picture, Engine.run, {}, {}

    def watched(path, *rest):
        picture = read(path, *rest)
        bands = picture.bands
        references[path.name] = weakref.ref(bands if bands.base is None else bands.base)
        return picture

    def counted(*arguments):
        alive.update({name: each() is not None for name, each in references.items()})
        run(*arguments)

    monkeypatch.setattr(one_file, "read_picture", watched)
    monkeypatch.setattr(Engine, "run", counted)
    assert "realigned" in frl(FLASH, "a.png").err
    assert alive == {"a.png": True, "g.png": False}

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from vehreid.data.images import decode, decode_all, find_images
from vehreid.errors import InputError

SIZE = (6, 8)
ORANGE = (200, 100, 50)
NOISE = np.random.default_rng(0).integers(0, 256, (60, 80, 3), dtype=np.uint8)


def plain(color=ORANGE, mode="RGB"):
    return Image.new(mode, (32, 24), color)


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("rgb.jpg", plain(), ORANGE),
        ("rgb.png", plain(), ORANGE),
        ("rgb.webp", plain(), ORANGE),
        ("grey.jpg", plain(90, "L"), 90),
        ("bits.png", plain(1, "1"), 255),
        ("palette.png", plain().quantize(), ORANGE),
        ("opaque.png", plain((*ORANGE, 255), "RGBA"), ORANGE),
        ("clear.png", plain((*ORANGE, 0), "RGBA"), 255),
        ("half.png", plain((0, 128), "LA"), 127),
        ("cmyk.jpg", plain().convert("CMYK"), ORANGE),
        ("deep.png", plain(90 * 257, "I;16"), 90),
        ("deep.tif", plain(90 * 257, "I;16B"), 90),
        ("deep.pgm", plain(90 * 257, "I"), 90),
    ],
)
def test_every_kind_of_file_gives_its_colour(tmp_path, name, image, expected):
    image.save(tmp_path / name, quality=95)
    pixels = decode(tmp_path / name, SIZE)
    assert (pixels.shape, pixels.dtype) == ((*SIZE, 3), np.uint8)
    assert np.abs(pixels.astype(int) - expected).max() <= 2
    with Image.open(tmp_path / name) as opened:
        np.testing.assert_array_equal(decode(opened, SIZE), pixels)


def test_a_path_an_open_image_and_an_array_agree(tmp_path):
    Image.fromarray(NOISE).save(file := tmp_path / "noise.jpg")
    with Image.open(file) as opened:
        pixels = decode_all([opened, str(file), file, opened, np.array(Image.open(file))], SIZE)
    assert (pixels == pixels[0]).all()


def test_exif_rotation_is_undone(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera lay on its side
    Image.fromarray(np.rot90(NOISE)).save(file := tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(decode(file, (60, 80)), NOISE)
    with Image.open(file) as opened:
        np.testing.assert_array_equal(decode(opened, (60, 80)), NOISE)
        assert opened.size == (60, 80)  # the caller's image is left alone


def test_shrinking_averages_fine_detail():
    stripes = np.tile(np.array([0, 255], dtype=np.uint8), (54, 36))
    assert np.abs(decode(stripes, SIZE).astype(int) - 127).max() <= 8


def test_decode_all_keeps_the_order(tmp_path):
    files = [tmp_path / f"{shade}.png" for shade in range(70)]
    for shade, file in enumerate(files):
        plain(shade, "L").save(file)
    assert decode_all(files, SIZE)[:, 0, 0, 0].tolist() == list(range(70))
    assert decode_all([], SIZE).shape == (0, *SIZE, 3)


def test_bad_files_are_named(tmp_path):
    Image.fromarray(NOISE).save(whole := tmp_path / "whole.jpg")
    (tmp_path / "cut.jpg").write_bytes(whole.read_bytes()[:1500])
    (tmp_path / "text.jpg").write_text("<html>")
    (tmp_path / "phone.jpg").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99))
    causes = {"absent.jpg": "no such file", "cut.jpg": "truncated", "text.jpg": "corrupt"}
    causes["phone.jpg"] = "a HEIC photo"
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            decode_all([whole, tmp_path / name], SIZE)
    with Image.open(tmp_path / "cut.jpg") as opened, pytest.raises(InputError, match=r"cut\.jpg"):
        decode(opened, SIZE)


@pytest.mark.parametrize("side", [9_000, 100_000])
def test_an_oversized_image_is_refused_from_its_header(tmp_path, side):
    plain().save(file := tmp_path / "huge.png")
    png = file.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    file.write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(InputError, match=r"huge\.png: .*80,000,000 pixels"):
        decode(file, SIZE)


@pytest.mark.parametrize("array", [NOISE / 255, NOISE.transpose(2, 0, 1), NOISE[:0], NOISE[0, 0]])
def test_other_arrays_are_refused(array):
    with pytest.raises(InputError, match="must be uint8"):
        decode(array, SIZE)


def test_find_images_skips_system_files_and_follows_links(tmp_path):
    wanted = ["A.JPG", "b/1.png", "b/2.webp"]
    for name in [*wanted, "Thumbs.db", ".DS_Store", "b/._1.png", "__MACOSX/A.JPG", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b" / "up").symlink_to(tmp_path)
    (tmp_path / "a").symlink_to(tmp_path / "b")
    assert find_images(tmp_path) == [tmp_path / name for name in wanted]
    assert find_images(tmp_path / "a") == [tmp_path / "a/1.png", tmp_path / "a/2.webp"]
    with pytest.raises(InputError, match="absent: no such folder"):
        find_images(tmp_path / "absent")


def test_folders_that_link_to_each_other_are_each_listed_once(tmp_path):
    folders = [tmp_path / name for name in "abcdefghijkl"]
    for folder in folders:
        folder.mkdir()
        (folder / "1.jpg").touch()
        for other in folders:
            (folder / f"to {other.name}").symlink_to(other)
    images = [folder / "1.jpg" for folder in folders]
    assert find_images(tmp_path) == images
    assert [image.resolve() for image in find_images(folders[0])] == images


def test_a_box_is_cut_from_the_upright_picture(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(NOISE)).save(file := tmp_path / "frame #1.png", exif=exif)
    inside, overhanging = decode_all([f"{file}#xywh=10,20,8,6", f"{file}#xywh=72,54,50,50"], SIZE)
    np.testing.assert_array_equal(inside, NOISE[20:26, 10:18])
    np.testing.assert_array_equal(overhanging, NOISE[54:, 72:])
    with pytest.raises(InputError, match="holds none of the picture, which is 80 x 60"):
        decode(f"{file}#xywh=80,0,8,6", SIZE)

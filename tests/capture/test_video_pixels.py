"""Frames come out as a player shows them."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from capture.videos import write_video
from PIL import Image, JpegImagePlugin

from planargs.capture.video.frames import sample_frames, write_chosen_frames, write_frames_at
from planargs.capture.video.hdr import to_srgb
from planargs.capture.video.probe import probe

COLOURS = np.uint8(
    [
        [(200, 40, 40), (40, 200, 40), (40, 40, 200)],
        [(10, 10, 10), (118, 118, 118), (215, 170, 140)],
    ]
)


def chart(colours=COLOURS):
    return colours.repeat(32, axis=0).repeat(32, axis=1)


def patches(image):
    return np.asarray(image, int)[16::32, 16::32]


def only_frame(video):
    (name,) = write_chosen_frames(video, video.parent / "out")
    return Image.open(video.parent / "out" / name)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), Image.Transpose.ROTATE_270),  # A phone held upright.
        ((-1, 0, 0, -1), Image.Transpose.ROTATE_180),
        ((0, -1, 1, 0), Image.Transpose.ROTATE_90),
        ((-1, 0, 0, 1), Image.Transpose.FLIP_LEFT_RIGHT),
        ((1, 0, 0, -1), Image.Transpose.FLIP_TOP_BOTTOM),
        ((0, 1, 1, 0), Image.Transpose.TRANSPOSE),
        ((0, -1, -1, 0), Image.Transpose.TRANSVERSE),
    ],
)
def test_frames_are_upright_unless_poses_come_with_them(tmp_path, matrix, shown):
    video = write_video(tmp_path / "a.mov", [chart()] * 2)
    data, (a, b, c, d) = bytearray(video.read_bytes()), (n << 16 for n in matrix)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, a, b, 0, c, d)
    video.write_bytes(data)
    expected, info = Image.fromarray(chart()).transpose(shown), probe(video)
    assert (info.width, info.height) == expected.size
    for image in (only_frame(video), *sample_frames(video, 1)):
        np.testing.assert_allclose(patches(image), patches(expected), atol=3)
    write_frames_at(video, {1: tmp_path / "1.png"})
    np.testing.assert_allclose(patches(Image.open(tmp_path / "1.png")), COLOURS, atol=3)


@pytest.mark.parametrize(
    ("aspect", "rotation", "size"),
    [
        (Fraction(4, 3), 0, (128, 64)),
        (Fraction(4, 3), 90, (64, 128)),
        (Fraction(1, 2), 0, (96, 128)),
    ],
)
def test_pixels_are_made_square(tmp_path, aspect, rotation, size):
    video = write_video(tmp_path / "a.mp4", [chart()], pixel_aspect=aspect, rotation=rotation)
    assert only_frame(video).size == size


def test_large_frames_are_shrunk_and_colour_is_not_subsampled(tmp_path):
    image = only_frame(write_video(tmp_path / "a.mp4", [np.zeros((1440, 2560, 3), np.uint8)]))
    assert image.size == (1920, 1080) and JpegImagePlugin.get_sampling(image) == 0


@pytest.mark.parametrize("matrix", ["bt601", "bt709", "bt2020"])
@pytest.mark.parametrize("full_range", [False, True])
def test_matrices_and_ranges(tmp_path, matrix, full_range):
    video = write_video(tmp_path / "a.mp4", [chart()], matrix=matrix, full_range=full_range)
    np.testing.assert_allclose(patches(only_frame(video)), COLOURS, atol=3)


@pytest.mark.parametrize("hdr", ["hlg", "pq"])
@pytest.mark.parametrize("full_range", [False, True])
def test_hdr_video_has_the_colours_of_sdr_video(tmp_path, hdr, full_range):
    video = write_video(
        tmp_path / "a.mov", [chart()], hdr=hdr, full_range=full_range, codec="libx265"
    )
    assert probe(video).hdr == hdr.upper()
    np.testing.assert_allclose(patches(only_frame(video)), COLOURS, atol=4)


@pytest.mark.parametrize(("hdr", "grey", "white"), [("HLG", 0.38, 0.75), ("PQ", 0.38, 0.58)])
def test_the_reference_levels_of_bt2408(hdr, grey, white):
    signal = np.rint(65535 * np.array([0, grey, white, white + 0.05, 1])).astype(np.uint16)
    shown = to_srgb(np.dstack([signal] * 3), hdr, 9)[0].astype(int)
    assert np.ptp(shown, axis=1).max() <= 1
    # BT.709's camera curve puts a grey card of 18% at 104 of 255.
    assert shown[0, 0] == 0 and abs(shown[1, 0] - 104) <= 5
    assert 238 <= shown[2, 0] < shown[3, 0] < shown[4, 0] <= 255


def test_highlights_keep_their_hue(tmp_path):
    lamp = np.full((32, 32, 3), (3.0, 1.5, 0.75))
    colour = patches(only_frame(write_video(tmp_path / "a.mp4", [lamp], hdr="pq")))[0, 0]
    light = ((colour / 255 + 0.055) / 1.055) ** 2.4
    np.testing.assert_allclose(light / light[0], [1, 0.5, 0.25], atol=0.02)


def test_display_p3_becomes_srgb():
    # sRGB's pure red, as Display P3 states it.
    red = np.rint(65535 * np.array([[[0.9175, 0.2003, 0.1386]]])).astype(np.uint16)
    np.testing.assert_allclose(to_srgb(red, None, 12)[0, 0], (255, 0, 0), atol=1)


def test_interlaced_frames_show_one_moment(tmp_path):
    woven = chart()
    woven[1::2] = chart()[1::2, ::-1]
    options = {"flags": "+ildct", "crf": "1"}
    video = write_video(tmp_path / "a.mp4", [woven] * 2, options=options)
    with av.open(video) as container:
        assert next(container.decode(video=0)).interlaced_frame
    grey = np.asarray(only_frame(video).convert("L"), int)
    np.testing.assert_allclose(grey[40:56, 8:24], 10, atol=12)

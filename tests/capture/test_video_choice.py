"""Which frames are chosen, from a camera whose motion is known."""

import cv2
import numpy as np
import pytest
from capture.videos import write_video
from PIL import Image

from planargs.capture.video import frames
from planargs.capture.video.choice import choose
from planargs.capture.video.frames import write_chosen_frames
from planargs.core.errors import PlanargsError

WIDTH, HEIGHT = 240, 160


def wall(seed=0, grain=12):
    noise = np.random.default_rng(seed).uniform(30, 225, (480 // grain, 960 // grain))
    return cv2.resize(noise, (960, 480), interpolation=cv2.INTER_NEAREST).astype(np.uint8)


def film(picture, xs, ys=0.0, zooms=1.0, noise=2):
    """Views of a wall. `xs` and `ys` are in widths of the view."""
    random, views = np.random.default_rng(1), []
    for x, y, zoom in np.broadcast(xs, ys, zooms):
        left, top = WIDTH / 2 - zoom * (200 + x * WIDTH), HEIGHT / 2 - zoom * (240 + y * WIDTH)
        view = cv2.warpAffine(picture, np.array([[zoom, 0, left], [0, zoom, top]]), (WIDTH, HEIGHT))
        views.append((view + random.normal(0, noise, view.shape)).clip(0, 255).astype(np.uint8))
    return views


def chosen(views):
    return np.array(list(choose(enumerate(views))))


def chosen_from_file(tmp_path, views, **options):
    video = write_video(tmp_path / "a.mp4", [np.dstack([v] * 3) for v in views], **options)
    return np.array([int(name[:6]) for name in write_chosen_frames(video, tmp_path / "out")])


def assert_even(xs, picks):
    gaps = np.diff(xs[picks])
    assert gaps.min() > 0.03 and gaps.max() < 0.11
    assert xs[picks[0]] - xs[0] < 0.06 and xs[-1] - xs[picks[-1]] < 0.1


def test_frames_are_spaced_by_motion_whatever_the_speed():
    xs = np.cumsum([0.001] * 120 + [0.02] * 30 + [0] * 40 + [0.006] * 60)
    assert_even(xs, chosen(film(wall(), xs)))


def test_a_pause_with_tremor_noise_and_changing_exposure_gives_one_frame():
    xs, ys = np.random.default_rng(2).normal(0, 0.004, (2, 200))
    views = film(wall(), xs, ys, noise=5)
    gains = np.linspace(1, 0.6, len(views))
    assert len(chosen([(v * g).astype(np.uint8) for v, g in zip(views, gains, strict=True)])) == 1


def test_noise_on_a_bare_wall_gives_one_frame():
    assert len(chosen(film(np.full_like(wall(), 128), np.zeros(60), noise=6))) == 1


def test_one_small_picture_on_a_bare_wall_shows_the_motion():
    picture, xs = np.full_like(wall(), 128), np.linspace(0, 0.7, 70)
    picture[220:260, 260:300] = wall()[:40, :40]
    assert_even(xs, chosen(film(picture, xs)))


def test_walking_straight_ahead_is_motion():
    zooms = np.geomspace(1, 2, 90)
    steps = np.diff(np.log(zooms[chosen(film(wall(), 0, zooms=zooms))]))
    assert len(steps) >= 6 and steps.max() < 0.15


@pytest.mark.parametrize("grain", [3, 12])
def test_blurred_frames_lose_to_sharp_ones_nearby(grain):
    xs = np.linspace(0, 0.8, 100)
    views = film(wall(grain=grain), xs)
    picks = chosen([v if n % 4 == 2 else cv2.blur(v, (15, 5)) for n, v in enumerate(views)])
    assert (picks[:-1] % 4 == 2).all()
    assert_even(xs, picks)


def test_a_blurred_stretch_leaves_no_gap():
    xs = np.linspace(0, 1, 100)
    views = film(wall(), xs)
    views[25:75] = [cv2.blur(view, (21, 3)) for view in views[25:75]]
    assert_even(xs, chosen(views))


@pytest.mark.parametrize(("rate", "repeats"), [(1, 1), (30, 1), (30, 4)])
def test_a_slide_show_keeps_each_photo_once(tmp_path, rate, repeats):
    photos = film(wall(), np.cumsum([0, 0.1, 0.2, 0.02, 0.08, 0.6, 0.03, 0.1]))
    photos += [film(wall(seed, grain), 0)[0] for seed, grain in enumerate([3, 3, 12, 40, 40], 1)]
    picks = chosen_from_file(tmp_path, np.repeat(photos, repeats, axis=0), rate=rate)
    assert list(picks // repeats) == list(range(len(photos)))


def test_a_variable_rate_gives_even_frames_and_no_duplicates(tmp_path):
    times = np.cumsum([1 / 120] * 60 + [1 / 10] * 15 + [5] + [1 / 30] * 30)
    xs = 0.2 * np.where(times > 5, times - 5, times)
    assert_even(xs, chosen_from_file(tmp_path, film(wall(), xs), times=times))


def test_the_same_video_gives_the_same_files(tmp_path):
    views = [np.dstack([view] * 3) for view in film(wall(), np.linspace(0, 0.3, 30))]
    video = write_video(tmp_path / "a.mp4", views)
    names = write_chosen_frames(video, tmp_path / "1", "a/")
    assert names == write_chosen_frames(video, tmp_path / "2", "a/") and len(names) > 3
    for name in names:
        assert (tmp_path / "1" / name).read_bytes() == (tmp_path / "2" / name).read_bytes()
        written = np.asarray(Image.open(tmp_path / "1" / name), float)
        assert np.abs(written - views[int(name[2:8])]).mean() < 3


def test_too_many_views_stop_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "MOST_VIEWS", 4)
    with pytest.raises(PlanargsError, match=r"a\.mp4 gives more than 4 distinct frames"):
        chosen_from_file(tmp_path, film(wall(), np.arange(10) / 10))
    assert len(list((tmp_path / "out").iterdir())) == 4

"""Containers, streams, damage and limits."""

import av
import numpy as np
import pytest
from capture.videos import write_video
from PIL import Image

from planargs.capture.video import frames
from planargs.capture.video.frames import sample_frames, write_chosen_frames, write_frames_at
from planargs.capture.video.probe import probe
from planargs.core.errors import PlanargsError
from planargs.core.progress import Note, listening

COUNT = 20
INDEX_FIRST = {"movflags": "faststart"}


def numbered():
    """Unrelated pictures, with their number as the brightness of a corner."""
    cells = np.random.default_rng(0).integers(0, 256, (COUNT, 8, 12, 1), np.uint8)
    cells[:, :2, :2] = 10 * np.arange(COUNT).reshape(-1, 1, 1, 1)
    return cells.repeat(8, axis=1).repeat(8, axis=2).repeat(3, axis=3)


def number(image):
    return round(np.asarray(image)[2:12, 2:12].mean() / 10)


def read(video):
    """The numbers that the chosen frames show, and the notes."""
    events, folder = [], video.parent / "out"
    with listening(events.append):
        names = write_chosen_frames(video, folder)
    notes = [event.text for event in events if isinstance(event, Note)]
    return [number(Image.open(folder / name)) for name in names], notes


def read_at(video, wanted):
    targets = {n: video.parent / f"at/{n}.jpg" for n in wanted}
    write_frames_at(video, targets)
    return {n: number(Image.open(path)) for n, path in targets.items() if path.exists()}


def add_sound(container):
    stream = container.add_stream("aac", rate=8000, layout="mono")
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    container.mux([*stream.encode(frame), *stream.encode()])


def add_cover_and_sound(container):
    cover = container.add_stream("png")
    coder = cover.codec_context
    coder.width, coder.height, coder.pix_fmt = 256, 256, "rgb24"
    cover.disposition = av.stream.Disposition.attached_pic
    picture = av.VideoFrame.from_ndarray(np.zeros((256, 256, 3), np.uint8))
    packets = [*cover.encode(picture), *cover.encode()]
    add_sound(container)
    container.mux(packets)


@pytest.mark.parametrize(
    "name",
    ["a.MOV", "a.mkv", "a.avi", "a.MTS", "a.flv", "a.h264", "Küche 客厅 %d.mp4", "concat:a.mp4"],
)
def test_containers_and_names(tmp_path, monkeypatch, name):
    write_video(tmp_path / name, numbered(), rate=25)
    monkeypatch.chdir(tmp_path)
    video = (tmp_path / name).relative_to(tmp_path)
    info = probe(video)
    assert (info.width, info.height, info.rotation, info.hdr) == (96, 64, 0, None)
    assert info.frames == pytest.approx(COUNT, abs=2)
    assert info.seconds == pytest.approx(COUNT / 25, abs=0.1)
    assert read(video) == (list(range(COUNT)), [])
    assert read_at(video, [0, 1, 2, 19, 20]) == {0: 0, 1: 1, 2: 2, 19: 19}


def test_a_browser_recording_that_states_no_length(tmp_path):
    video = tmp_path / "a.mkv"
    write_video(video, numbered(), container_options={"live": "1"})
    assert probe(video).frames == COUNT


@pytest.mark.parametrize(("name", "extra"), [("a.mp4", add_cover_and_sound), ("a.mkv", add_sound)])
def test_other_streams_are_passed_over(tmp_path, name, extra):
    def add_streams(container):
        container.metadata["timecode"] = "01:00:00:00"  # A data stream, in MP4.
        extra(container)

    video = write_video(tmp_path / name, numbered(), extra_streams=add_streams)
    assert read(video) == (list(range(COUNT)), [])


def test_cover_art_is_no_video(tmp_path):
    with av.open(tmp_path / "a.mp4", "w") as container:
        add_cover_and_sound(container)
    with pytest.raises(PlanargsError, match=r"a\.mp4 has no video stream"):
        probe(tmp_path / "a.mp4")


def test_an_edit_list_trims_a_video_but_does_not_shift_its_poses(tmp_path):
    video = write_video(tmp_path / "a.mp4", numbered(), times=(np.arange(COUNT) - 3) / 30)
    assert read(video) == (list(range(3, COUNT)), [])
    assert read_at(video, [0, 3, 19]) == {0: 0, 3: 3, 19: 19}


def test_a_damaged_frame_does_not_shift_later_poses(tmp_path):
    video = write_video(tmp_path / "a.mp4", numbered(), options={"g": "1"})
    with av.open(video) as container:
        place = list(container.demux())[5].pos
    data = video.read_bytes()
    video.write_bytes(data[:place] + b"\xff" * 16 + data[place + 16 :])
    assert read_at(video, [4, 5, 6, 19]) == {4: 4, 6: 6, 19: 19}
    assert "19 frames that decode" in read(video)[1][0]


@pytest.mark.parametrize(("name", "options"), [("a.mp4", INDEX_FIRST), ("a.mkv", {})])
def test_a_file_that_is_cut_off_gives_what_decodes(tmp_path, name, options):
    video = write_video(tmp_path / name, numbered(), container_options=options)
    video.write_bytes(video.read_bytes()[: video.stat().st_size * 2 // 3])
    numbers, (note,) = read(video)
    assert numbers[:8] == list(range(8)) and len(numbers) < COUNT
    assert name in note and "cut off" in note
    assert len(sample_frames(video, 4)) >= 2


@pytest.mark.parametrize(
    ("options", "kept", "cause"),
    [
        ({}, -1, "is empty"),
        ({}, 3000, "cut off"),
        (INDEX_FIRST, 50, "no frame that can be decoded"),
    ],
)
def test_a_file_with_nothing_to_decode_stops(tmp_path, options, kept, cause):
    video = write_video(tmp_path / "a.mp4", numbered(), container_options=options)
    data = video.read_bytes()
    video.write_bytes(data[: data.index(b"mdat") + kept] if kept > 0 else b"")
    with pytest.raises(PlanargsError, match=rf"a\.mp4 .*{cause}"):
        read(video)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_playlists_are_not_followed(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.ts", numbered())
    (tmp_path / name).write_text(text)
    with av.open(name) as unguarded:
        assert next(unguarded.decode(video=0))
    with pytest.raises(PlanargsError, match="is not a video"):
        probe(tmp_path / name)


def test_absurd_length_and_size_are_refused(tmp_path):
    with pytest.raises(PlanargsError, match=r"too long: 5\.6 hours"):
        probe(write_video(tmp_path / "long.mkv", numbered(), times=1060 * np.arange(COUNT)))
    with pytest.raises(PlanargsError, match="8200×16 pixels"):
        probe(write_video(tmp_path / "wide.mp4", [np.zeros((16, 8200, 3), np.uint8)]))


@pytest.mark.parametrize(
    ("name", "affordable", "expected"),
    [("a.mp4", COUNT, [2, 7, 12, 17]), ("a.mp4", 8, [0, 5, 10, 15]), ("a.h264", 8, [1, 3, 5, 7])],
)
def test_samples_are_spread_over_the_video(tmp_path, monkeypatch, name, affordable, expected):
    monkeypatch.setattr(frames, "_SAMPLING_PIXELS", affordable * 640 * 480)
    video = write_video(tmp_path / name, numbered(), options={"g": "5", "sc_threshold": "0"})
    assert [number(image) for image in sample_frames(video, 4)] == expected


def test_colours_that_cannot_be_converted_stop(tmp_path):
    video = write_video(tmp_path / "a.h264", numbered(), options={"colorspace": "ictcp"})
    with pytest.raises(PlanargsError, match="colours"):
        probe(video)

import shutil
import stat
import struct
import zipfile
from types import SimpleNamespace

import pytest

from planargs.capture import archive as limits
from planargs.capture.archive import unpack, unpacked_root
from planargs.core.errors import PlanargsError
from planargs.core.progress import Note, listening

FLAGS, METHOD, SIZE = (8, "<H"), (10, "<H"), (24, "<I")
"""Fields of an entry in the directory."""


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in files.items():
            file.writestr(name, content)
    return path


def declare(path, field, value):
    """Overwrite a field in every entry of the directory."""
    head, *entries = map(bytearray, path.read_bytes().split(b"PK\1\2"))
    for entry in entries:
        struct.pack_into(field[1], entry, field[0] - 4, value)
    path.write_bytes(b"PK\1\2".join([head, *entries]))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def assert_refused(archive, cause):
    """With the file and the cause named, and nothing written."""
    before = contents(archive.parent)
    with pytest.raises(PlanargsError, match=f"{archive.name}.*{cause}"):
        unpack(archive, archive.parent / "out/unpacked")
    assert contents(archive.parent) == before


def test_files_come_out_and_clutter_does_not(tmp_path):
    wanted = {"metadata": b"{}", "rgbd/0.jpg": bytes(range(256)) * 999, "rgbd/é 1.jpg": b""}
    clutter = ["/", "rgbd/", "__MACOSX/rgbd/0.jpg", "rgbd/._0.jpg", ".git/head", "rgbd/Thumbs.db"]
    unpack(write_zip(tmp_path / "a.r3d", dict.fromkeys(clutter, b"") | wanted), tmp_path / "out")
    assert contents(tmp_path / "out") == wanted


def test_backslashes_separate_folders(tmp_path):
    files = {"room\\": b"", "room\\images\\1.jpg": b"1", ".\\room\\2.jpg": b"2"}
    unpack(write_zip(tmp_path / "a.zip", files), tmp_path / "out")
    assert contents(tmp_path / "out") == {"room/images/1.jpg": b"1", "room/2.jpg": b"2"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_names_without_the_utf8_flag(tmp_path, encoding):
    name = "Küche.jpg".encode(encoding)
    archive = write_zip(tmp_path / "a.zip", {"x" * len(name): b"1"})
    archive.write_bytes(archive.read_bytes().replace(b"x" * len(name), name))
    unpack(archive, tmp_path / "out")
    assert contents(tmp_path / "out") == {"Küche.jpg": b"1"}


@pytest.mark.parametrize("name", ["../x", "a/../../x", "..\\x", "{}/x", "C:\\x", "./c:x"])
def test_no_name_leads_outside(tmp_path, name):
    archive = write_zip(tmp_path / "a.zip", {"1.jpg": b"1", name.format(tmp_path): b"2"})
    assert_refused(archive, "points outside")


def test_links_are_left_out_and_never_followed(tmp_path):
    link = zipfile.ZipInfo("images")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    archive, events = write_zip(tmp_path / "a.zip", {link: str(tmp_path), "images/1.jpg": b"1"}), []
    with listening(events.append):
        unpack(archive, tmp_path / "out")
    assert set(contents(tmp_path)) == {"a.zip", "out/images/1.jpg"}
    assert any(isinstance(event, Note) and "'images'" in event.text for event in events)


@pytest.mark.parametrize(
    ("entries", "field", "value", "cause"),
    [
        (17, SIZE, 4 * 10**9, "68.0 GB, where the limit is 64 GB"),
        (1, SIZE, 10**9, "100 times its own size"),
        (1, SIZE, 10, "damaged"),
        (1, FLAGS, 1, "encrypted"),
        (1, FLAGS, 0x20, "unsupported feature"),
        (1, METHOD, 9, "unsupported compression"),
    ],
)
def test_what_the_directory_declares(tmp_path, entries, field, value, cause):
    archive = write_zip(tmp_path / "a.zip", {f"{n}.jpg": bytes(10**5) for n in range(entries)})
    declare(archive, field, value)
    assert_refused(archive, cause)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([".DS_Store"], "no files"),
        (["a", "a/b/c"], "as a file and as a folder"),
        (["a/" * 1500 + "b"], "deep"),
        (["a" * 300], "unusable name"),
    ],
)
def test_names_that_cannot_be_written(tmp_path, names, cause):
    assert_refused(write_zip(tmp_path / "a.zip", dict.fromkeys(names, b"1")), cause)


def test_too_many_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ENTRIES", 3)
    assert_refused(write_zip(tmp_path / "a.zip", dict.fromkeys("abcd", b"")), "too many entries")


def test_a_huge_directory_is_not_even_parsed(tmp_path):
    size = 10**8
    with (tmp_path / "a.zip").open("wb") as file:
        file.seek(size)
        file.write(struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, size, 0, 0))
    with pytest.raises(PlanargsError, match="too many entries"):
        unpack(tmp_path / "a.zip", tmp_path / "out")


def test_too_little_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=99))
    assert_refused(write_zip(tmp_path / "a.zip", {"1.jpg": bytes(100)}), "free")


def test_any_damage_is_explained_or_harmless(tmp_path):
    content = bytes(range(20)) * 9
    whole = write_zip(tmp_path / "a.zip", {"1.jpg": content}).read_bytes()
    (tmp_path / "a.zip").write_bytes(whole[:-30])
    assert_refused(tmp_path / "a.zip", "cut off")
    for place in range(len(whole)):
        (tmp_path / "a.zip").write_bytes(whole[:place] + b"\xf3" + whole[place + 1 :])
        try:
            unpack(tmp_path / "a.zip", tmp_path / str(place))
        except PlanargsError:
            continue
        assert contents(tmp_path / str(place)) == {"1.jpg": content}


@pytest.mark.parametrize(
    ("names", "root"),
    [
        (["1.jpg"], "."),
        (["a/1.jpg", "b/1.jpg"], "."),
        (["a/b/1.jpg", "a/b/c/2.jpg", "a/.DS_Store", "__MACOSX/a/1.jpg"], "a/b"),
        (["a/Images/1.jpg"], "a"),
        (["keyframes/images/1.jpg"], "."),
    ],
)
def test_wrapper_folders_are_seen_through(tmp_path, names, root):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert unpacked_root(tmp_path) == tmp_path / root

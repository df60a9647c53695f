"""ScanNet++'s DSLR and iPhone captures, in the frame of their COLMAP models and of the mesh."""

from dataclasses import replace
from pathlib import Path

from planargs.capture.colmap import read_colmap
from planargs.capture.data import Capture
from planargs.capture.depth_files import depth_file
from planargs.capture.files import colmap_models
from planargs.capture.scans.frames import MAP_SUFFIXES, by_stem, unposed
from planargs.capture.scans.scan import Scan
from planargs.capture.scans.text import damaged, read_object


def read_dslr(scan: Scan) -> Capture:
    capture = _read_model(scan, "resized_images", "resized_anon_masks")
    path = scan.root / "train_test_lists.json"
    names = read_object(path).get("test", []) if path.is_file() else []
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise damaged(path, '"test" is no list of names')
    tests = {Path(name).stem for name in names}
    photos = [replace(photo, held_out=photo.path.stem in tests) for photo in capture.photos]
    skipped = capture.skipped + unposed(scan.root / "resized_images", (p.path for p in photos))
    return replace(capture, photos=photos, skipped=skipped)


def read_iphone(scan: Scan) -> Capture:
    """Its model poses only some of the video's frames, so the others go unmentioned."""
    capture = _read_model(scan, "rgb", "rgb_masks")
    depths = by_stem(scan.root / "depth", MAP_SUFFIXES)
    photos = [replace(p, depth=depth_file(depths.get(p.path.stem))) for p in capture.photos]
    return replace(capture, photos=photos)


def _read_model(scan: Scan, photo_folder: str, mask_folder: str) -> Capture:
    model = read_colmap(scan.root, colmap_models(scan.root / "colmap"))
    files, masks = by_stem(scan.root / photo_folder), by_stem(scan.root / mask_folder)
    photos, skipped = [], []
    for photo in model.photos:
        if path := files.get(stem := photo.path.stem):
            photos.append(replace(photo, path=path, mask=masks.get(stem)))
        else:
            skipped.append(f"{photo.name}: the file is missing")
    return Capture(scan.root, scan.kind, photos, model.points, skipped, metric=True)

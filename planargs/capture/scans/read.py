"""A recognised export to a Capture. No pixels are decoded."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from planargs.capture.data import Capture, Photo
from planargs.capture.files import natural_order
from planargs.capture.scans import scan as kinds
from planargs.capture.scans.mushroom import read_mushroom
from planargs.capture.scans.polycam import read_polycam
from planargs.capture.scans.record3d import read_record3d
from planargs.capture.scans.replica import read_replica
from planargs.capture.scans.scan import Scan
from planargs.capture.scans.scannet import read_scannet
from planargs.capture.scans.scannetpp import read_dslr, read_iphone
from planargs.capture.scans.stray import read_stray
from planargs.capture.scans.thinning import thinned

_READERS: dict[str, Callable[[Scan], Capture]] = {
    kinds.POLYCAM: read_polycam,
    kinds.RECORD3D: read_record3d,
    kinds.STRAY: read_stray,
    kinds.SCANNET: read_scannet,
    kinds.SCANNETPP_DSLR: read_dslr,
    kinds.SCANNETPP_IPHONE: read_iphone,
    kinds.REPLICA: read_replica,
    kinds.MUSHROOM: read_mushroom,
}
_STILLS = (kinds.POLYCAM, kinds.SCANNETPP_DSLR)
_Y_UP = (kinds.POLYCAM, kinds.RECORD3D, kinds.STRAY)
_CLEARLY_UP = 0.5


def read_scan(scan: Scan) -> Capture:
    capture = _READERS[scan.kind](scan)
    photos = sorted(capture.photos, key=lambda photo: natural_order(photo.name))
    source = capture.source
    if scan.kind not in _STILLS and capture.metric:
        # Each set apart, so that a held-out frame never takes the place of a used one.
        sets = ([p for p in photos if p.held_out == held_out] for held_out in (False, True))
        kept = {photo for frames in sets for photo in thinned(frames)}
        if len(kept) < len(photos):
            source += f", {len(kept):,} of {len(photos):,} frames"
        photos = [photo for photo in photos if photo in kept]
    if scan.kind in _Y_UP and photos:
        turns = _turns(photos)
        photos = [replace(photo, turns=turns) for photo in photos]
    return replace(capture, source=source, photos=photos)


def _turns(photos: list[Photo]) -> int:
    """Phones store a scan's frames as the sensor lies, however they were held."""
    right, down = np.mean([photo.camera_from_world[:2, 1] for photo in photos], axis=0)
    up_towards_side = np.array([-down, right, down, -right])
    return int(up_towards_side.argmax()) if up_towards_side.max() > _CLEARLY_UP else 0

"""Maps, masks and boxes in colour. Each picture has the size of the photo that it is given."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float, Int
from PIL import Image, ImageColor, ImageDraw

from planargs.geometry.frame import MEDIAN_DEPTH
from planargs.scene.masks import Mask, resize_mask
from planargs.scene.regions import Box

_DEPTH_RANGE = 3.0
"""The colours span this factor to either side of the median depth, in every view alike."""
_GOLDEN_ANGLE = 137.5
_LEAST_NAMED_SHARE = 0.005
_STRIPES = 60


def draw_depth(depth: Float[np.ndarray, "_ _"], photo: Image.Image) -> Image.Image:
    """Red is near, blue is far and black is unknown."""
    level = 0.5 - np.log(np.maximum(depth, 1e-6) / MEDIAN_DEPTH) / (2 * np.log(_DEPTH_RANGE))
    colours = cv2.applyColorMap(_bytes(level), cv2.COLORMAP_TURBO)[..., ::-1]
    return _sized(colours * (depth > 0)[..., None], photo)


def draw_normal(normal: Float[np.ndarray, "_ _ 3"], photo: Image.Image) -> Image.Image:
    """Red faces right, green up and blue the camera."""
    return _sized(_bytes((normal * (1, -1, -1) + 1) / 2) * np.any(normal, 2, keepdims=True), photo)


def draw_share(share: Float[np.ndarray, "_ _"], photo: Image.Image) -> Image.Image:
    return _sized(_bytes(share), photo)


def draw_labels(
    label: Int[np.ndarray, "_ _"], names: Sequence[str], photo: Image.Image
) -> Image.Image:
    """A tint for each label above 0, and the name of each large one that has a name."""
    label = cv2.resize(label, photo.size, interpolation=cv2.INTER_NEAREST_EXACT)
    counts = np.bincount(label.ravel())
    palette = np.zeros((len(counts), 3), np.uint8)
    for number in np.flatnonzero(counts):
        palette[number] = ImageColor.getrgb(f"hsv({number * _GOLDEN_ANGLE % 360},85%,100%)")
    palette[0] = 0
    picture = Image.blend(photo, Image.fromarray(palette[label]), 0.5)
    for number in np.flatnonzero(counts[1 : len(names) + 1] > _LEAST_NAMED_SHARE * label.size):
        inside = np.pad(label == number + 1, 1).astype(np.uint8)
        deepest = cv2.minMaxLoc(cv2.distanceTransform(inside, cv2.DIST_L2, 3))[3]
        _write(picture, deepest, names[int(number)], "white", "mm")
    return picture


def draw_boxes(boxes: Sequence[Box], photo: Image.Image) -> Image.Image:
    """Green from the detector, blue from another view, red dropped as nested."""
    picture = photo.copy()
    for box in boxes:
        colour = "red" if not box.is_kept else "deepskyblue" if box.is_carried else "lime"
        corners = np.multiply((box.left, box.top, box.right, box.bottom), photo.size * 2).tolist()
        ImageDraw.Draw(picture).rectangle(corners, outline=colour, width=2)
        _write(picture, (corners[0] + 4, corners[1] + 3), box.name, colour, "la")
    return picture


def hatch_masked(mask: Mask | None, picture: Image.Image) -> Image.Image:
    """Grey stripes over what the user's mask hides."""
    if mask is None:
        return picture
    diagonal = np.add.outer(np.arange(picture.height), np.arange(picture.width))
    stripes = np.where(diagonal * _STRIPES // picture.width % 2, 96, 160).astype(np.uint8)
    counts = resize_mask(mask, picture.size)[..., None]
    return Image.fromarray(np.where(counts, np.asarray(picture.convert("RGB")), stripes[..., None]))


def _write(
    picture: Image.Image, place: tuple[float, float], text: str, colour: str, anchor: str
) -> None:
    size = max(10, picture.width // 40)
    ImageDraw.Draw(picture).text(
        place, text, colour, anchor=anchor, font_size=size, stroke_width=1, stroke_fill="black"
    )


def _bytes(share: np.ndarray) -> np.ndarray:
    return np.rint(255 * np.clip(share, 0, 1)).astype(np.uint8)


def _sized(pixels: np.ndarray, photo: Image.Image) -> Image.Image:
    return Image.fromarray(pixels).resize(photo.size, Image.Resampling.NEAREST)

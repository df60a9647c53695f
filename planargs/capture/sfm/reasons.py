"""Why a photo has no pose, in the user's words."""

from planargs.capture.sfm.graph import Graph
from planargs.capture.sfm.seeds import is_a_turn

DAMAGED = "the image is cut short or damaged"
BARE = "too little detail, as of a bare wall, darkness or blur"
ALONE = "too little overlap with the other photos"
ON_THE_SPOT = "no parallax: the camera turned on the spot, or hardly moved"
LOOK_ALIKE = "joined to the rest only by a place that looks like another"
BEYOND_A_TURN = "joined to the rest only by a turn on the spot, which leaves its scale unknown"
LOOSE = "what it shares with the rest does not fix its position"
TOO_FEW = "too few other photos are usable"

_LEAST_DETAIL = 40


def apart(count: int) -> str:
    return f"in a separate group of {count}, cut off by a gap or a turn on the spot"


def unposed(graph: Graph, view: int) -> str:
    """For a view that joined no model."""
    if graph.photos[view].detail < _LEAST_DETAIL:
        return BARE
    links = sorted(graph.links[view].values(), key=lambda link: -link.share)[:3]
    if links and links[0].share > 0.1 and all(is_a_turn(graph, link) for link in links):
        return ON_THE_SPOT
    return ALONE

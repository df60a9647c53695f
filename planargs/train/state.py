"""Everything that changes during training, and the checkpoint that holds it."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path

import torch

from planargs.core.errors import PlanargsError
from planargs.core.files import read_arrays, write_arrays
from planargs.render.table import to_table
from planargs.scene.gaussians import Gaussians
from planargs.train.adam import Parameters
from planargs.train.density import Evidence, no_evidence
from planargs.train.settings import TrainSettings

FORMAT = 1
_GROUPS = ("gaussians", "exposures")


@dataclass(eq=False)
class State:
    step: int
    """How many steps are done. With the seed, it is all the state that randomness has."""
    gaussians: Parameters
    exposures: Parameters
    """The logarithm of each view's gain in red, green and blue. Their mean over views is 0."""
    evidence: Evidence

    @staticmethod
    def starting_at(gaussians: Gaussians, views: int, device: str) -> "State":
        parameters = Parameters.starting_at(to_table(gaussians, device))
        exposures = Parameters.starting_at(torch.zeros(views, 3, device=device))
        return State(0, parameters, exposures, no_evidence(parameters))

    def replace_gaussians(self, gaussians: Parameters) -> None:
        self.gaussians, self.evidence = gaussians, no_evidence(gaussians)


def save_checkpoint(path: Path, state: State, settings: TrainSettings) -> None:
    tensors = {"evidence": state.evidence}
    for group in _GROUPS:
        tensors |= {f"{group}_{name}": t for name, t in vars(getattr(state, group)).items()}
    arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    write_arrays(path, FORMAT, {"step": state.step, "settings": asdict(settings)}, arrays)


def load_checkpoint(path: Path, settings: TrainSettings, views: int, device: str) -> State:
    header, arrays = read_arrays(path, FORMAT)
    # A setting that is newer than the checkpoint has a default that changes nothing.
    stored = asdict(TrainSettings()) | header["settings"]
    if stored != asdict(settings) or len(arrays["exposures_values"]) != views:
        raise PlanargsError(f"{path} is from another training. Delete it and run again.")
    tensors = {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
    gaussians, exposures = (
        Parameters(*(tensors[f"{group}_{field.name}"] for field in fields(Parameters)))
        for group in _GROUPS
    )
    return State(header["step"], gaussians, exposures, tensors["evidence"])

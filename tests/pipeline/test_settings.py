from typing import get_args

import pytest

from planargs.core.errors import PlanargsError
from planargs.pipeline.settings import Preset, Settings, resolve_settings


def test_flags_override_the_file_which_overrides_the_preset(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_bytes(b"\xef\xbb\xbf[train]\r\nsteps = 7\r\nseed = 3\r\nsh-degree = 2")
    settings = resolve_settings({}, "fast", config, {"train.steps": 9, "train.loss.ssim": 0})
    assert (settings.train.steps, settings.train.seed, settings.train.loss.ssim) == (9, 3, 0)
    assert settings.train.sh_degree == 2
    assert settings.stereo == resolve_settings({}, "fast", None, {}).stereo != Settings().stereo


def test_earlier_settings_hold_only_until_a_preset_is_named():
    earlier = {"train": {"steps": 7}}
    assert resolve_settings(earlier, None, None, {}).train.steps == 7
    assert resolve_settings(earlier, "default", None, {}) == Settings()


def test_a_sensor_shortens_a_presets_training_but_not_the_users():
    def steps(overrides, has_sensor):
        return resolve_settings({}, None, None, overrides, has_sensor).train.steps

    assert steps({}, has_sensor=True) < steps({}, has_sensor=False)
    assert steps({"train.steps": 4000}, has_sensor=True) == 4000


def test_the_presets_all_load_and_differ():
    assert len({resolve_settings({}, name, None, {}) for name in get_args(Preset)}) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[train]\nstep = 5", "train.step is not a setting"),
        ("steps = 5", "steps is not a setting"),
        ("[train]\nsteps = 'many'", "train.steps cannot be 'many'"),
        ("[train]\nsteps = true", "train.steps cannot be True"),
        ("[mesh]\nvoxel = nan", "mesh.voxel must be"),
        ("[mesh]\nvoxel = 0,02", "not a TOML file"),
    ],
)
def test_a_bad_config_names_the_file_and_the_setting(tmp_path, text, message):
    config = tmp_path / "mine.toml"
    config.write_text(text)
    with pytest.raises(PlanargsError, match=f"mine.toml.*{message}"):
        resolve_settings({}, None, config, {})

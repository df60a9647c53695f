import pytest
import torch
from planargs.priors.linear import speed_up
from planargs.priors.speed import in_words, seconds_for


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("rows", [1, 400])
def test_fast_linear_layers_multiply_like_plain_ones(rows, bias):
    torch.manual_seed(0)
    layer, values = torch.nn.Linear(96, 33, bias), torch.randn(rows, 2, 96).transpose(0, 1)
    expected = values.double() @ layer.weight.double().T + (layer.bias if bias else 0)
    with torch.inference_mode():
        torch.testing.assert_close(speed_up(layer)(values), expected.float())


def test_expected_time_is_that_of_a_cpu_and_follows_the_work():
    assert 0.01 < seconds_for(1e12, "cpu") < 2000
    assert seconds_for(3e12, "cpu") == pytest.approx(3 * seconds_for(1e12, "cpu"))


def test_durations_are_rounded():
    words = [in_words(seconds) for seconds in (0.1, 12.4, 43, 200, 9000)]
    assert words == ["1 s", "12 s", "40 s", "3 min", "2.5 h"]

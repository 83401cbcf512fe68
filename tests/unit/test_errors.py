import pickle

import pytest

from errandry.calls import ModelError
from errandry.client import TurnNotCompleted, Unreachable
from errandry.trees.routes import TreeError


@pytest.mark.parametrize(
    "error",
    [
        TreeError("dead_end", "No edge."),
        Unreachable("gateway_unreachable", "No answer."),
        TurnNotCompleted("timeout", "It goes on.", "turn-1"),
        ModelError("unavailable", "model_busy", "Busy.", 2),
    ],
)
def test_an_error_crosses_to_another_process_whole(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), error.detail, vars(error))

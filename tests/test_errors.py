import pickle
import time
from email.utils import formatdate

import pytest

from errandry.client import TurnNotCompleted, Unreachable
from errandry.conversation.calls import ModelError
from errandry.errors import seconds_to_wait
from errandry.tasks.trees.routes import TreeError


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


@pytest.mark.parametrize("written", [formatdate, lambda moment: time.asctime(time.gmtime(moment))])
def test_a_date_with_no_zone_is_in_utc(written):
    assert seconds_to_wait(written(time.time() + 1000)) == pytest.approx(1000, abs=100)

import time
from email.utils import formatdate

import pytest

from errandry.retry_after import seconds_to_wait


@pytest.mark.parametrize("written", [formatdate, lambda moment: time.asctime(time.gmtime(moment))])
def test_a_date_with_no_zone_is_in_utc(written):
    assert seconds_to_wait(written(time.time() + 1000)) == pytest.approx(1000, abs=100)

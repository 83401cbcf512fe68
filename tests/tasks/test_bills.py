import runpy

import pytest

from errandry.settings.root import bundled_tasks


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((86.4, 4), "The bill is 86.40. Each person pays 21.60."),
        ((100, 3), "The bill is 100.00. 2 people pay 33.33 and 1 person pays 33.34."),
        ((1.15, 1), "The bill is 1.15. Each person pays 1.15."),
        ((10.1, 2, 15), "The bill with a 15% tip is 11.62. Each person pays 5.81."),
    ],
)
def test_shares_add_up_to_the_cent(arguments, expected):
    divide_bill = runpy.run_path(str(bundled_tasks() / "tools/bills.py"))["divide_bill"]
    assert divide_bill(*arguments) == expected

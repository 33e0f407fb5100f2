import pytest

from vehreid.prefetch import prefetched


@pytest.mark.parametrize("ahead", [1, 3, 20])
def test_items_come_in_order_and_are_taken_only_so_far_ahead(ahead):
    taken = []
    items = (taken.append(number) or number for number in range(10))
    for number, result in enumerate(prefetched(str, items, ahead)):
        assert result == str(number)
        assert len(taken) == min(10, number + 1 + ahead)
    assert number == 9


def test_an_error_comes_at_its_items_turn():
    results = prefetched(int, ["1", "two", "3"], ahead=2)
    assert next(results) == 1
    with pytest.raises(ValueError, match="two"):
        next(results)

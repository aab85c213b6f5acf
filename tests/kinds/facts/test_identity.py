"""Telling that two facts are the same."""

from memdb.kinds.facts.identity import sameness


def test_marks_are_put_in_order_only_within_a_bounded_stretch():
    above, below = "\u0301", "\u0323"
    assert sameness(f"a{above}{below}") == sameness(f"\u1ea0{above}")
    assert sameness(f"a{above * 29}{below}") == sameness(f"a{below}{above * 29}")
    assert sameness(f"a{above * 30}{below}") != sameness(f"a{below}{above * 30}")

"""After any mix of writes, a collection answers as one built afresh does."""

from contextlib import suppress
from datetime import UTC, datetime
from uuid import UUID, uuid4

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from memdb import Experience
from tests.support.audit import faults
from tests.support.samples import MODES

KEYS = st.sampled_from([str(UUID(int=n)) for n in range(8)])
TAGS = st.sampled_from(["a", "b"])
ITEMS = st.builds(
    Experience,
    uuid=KEYS,
    req=st.lists(st.sampled_from(["apple", "pears", "the", "getPear", "连接"]), max_size=4).map(" ".join),
    resp=st.just(""),
    tag=TAGS,
    timestamp=st.none(),
    created_at=st.sampled_from([datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2)]),
)
ADDS = st.tuples(st.just("add"), st.lists(ITEMS, min_size=1, max_size=6), st.sampled_from(["replace", "skip"]))
WRITES = st.one_of(
    ADDS,
    st.tuples(st.just("update"), st.lists(KEYS, max_size=4), TAGS),
    st.tuples(st.just("delete"), st.lists(KEYS, max_size=3)),
    st.tuples(st.just("delete_tagged"), TAGS),
    st.just(("clear",)),
)


def write(pool, model, step):
    """Make one write to the collection, check its count, and return what the collection should now hold."""
    match step:
        case "add", items, "replace":
            given = {str(item.uuid): item for item in items}
            assert pool.add(items) == len(given)
            return model | given
        case "add", items, "skip":
            after = {str(item.uuid): item for item in reversed(items)} | model
            assert pool.add(items, on_conflict="skip") == len(after) - len(model)
            return after
        case "update", keys, tag:
            changed = {key: model[key].model_copy(update={"tag": tag}) for key in keys if key in model}
            assert pool.update(keys, set={"tag": tag}) == len(changed)
            return model | changed
        case "delete", keys:
            removed, after = pool.delete(keys), {key: item for key, item in model.items() if key not in keys}
        case "delete_tagged", tag:
            removed, after = pool.delete(where={"tag": tag}), {k: v for k, v in model.items() if v.tag != tag}
        case _:
            removed, after = pool.clear(), {}
    assert removed == len(model) - len(after)
    return after


def answers(pool):
    hits = [hit for mode in MODES for hit in pool.search("apple", 3, mode=mode)]
    hits += pool.search("pear 连接", 8, where={"tag": "a"})
    return [(hit.item, pytest.approx((hit.score, hit.keyword_score, hit.vector_score))) for hit in hits]


def test_any_mix_of_writes_equals_a_collection_built_afresh(db, url):
    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.pool, self.model = db.experiences(uuid4().hex), {}

        @rule(first=ADDS, second=WRITES)
        def write_alone(self, first, second):
            self.model = write(self.pool, write(self.pool, self.model, first), second)

        @rule(steps=st.lists(WRITES, min_size=1, max_size=3), commit=st.booleans())
        def write_in_a_transaction(self, steps, commit):
            with suppress(ZeroDivisionError), db.transaction() as tx:
                model = self.model
                for step in steps:
                    model = write(tx.experiences(self.pool.name), model, step)
                if not commit:
                    raise ZeroDivisionError
                self.model = model

        @rule(step=WRITES)
        def write_and_optimize(self, step):
            self.model = write(self.pool, self.model, step)
            self.pool.optimize()

        @invariant()
        def equals_a_fresh_collection(self):
            items = [self.model[key] for key in sorted(self.model)]
            fresh = db.experiences(uuid4().hex)
            fresh.add(items)
            assert (list(self.pool.scan()), self.pool.count()) == (items, len(items))
            assert answers(self.pool) == [(item, scores.expected) for item, scores in answers(fresh)]

    run_state_machine_as_test(
        Machine, settings=settings(max_examples=10, stateful_step_count=10, phases=[Phase.generate])
    )
    assert faults(url) == {}

"""Any sequence of commands leaves what a few dicts would hold."""

from itertools import count

import pytest
from helpers import animals, exported, start
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

import acquire

BUDGET, NAMES = 10, count()
LABELS = st.sampled_from(["cat", "NA", "01", "=1+1"])


class Campaign(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.campaign = start(animals(8), strategy="random", budget=BUDGET, name=f"run {next(NAMES)}")
        self.rows, self.pending, self.skipped, self.answers, self.corrections = 8, set(), set(), {}, 0

    @rule(size=st.integers(1, 4))
    def ask(self, size):
        ids, taken = (
            {proposal.id for proposal in self.campaign.ask(size)},
            {*self.pending, *self.skipped, *self.answers},
        )
        assert len(ids) == min(size, self.rows - len(taken), BUDGET - len(taken - self.skipped)) and not ids & taken
        self.pending |= ids

    @precondition(lambda self: self.pending)
    @rule(data=st.data())
    def tell(self, data):
        told = data.draw(st.dictionaries(st.sampled_from(sorted(self.pending)), LABELS, min_size=1))
        with pytest.raises(acquire.InputError):
            self.campaign.tell(told | {"unknown": "cat"})
        assert self.campaign.tell(told)["new"] == len(told)
        self.answers, self.pending = self.answers | told, self.pending - told.keys()

    @precondition(lambda self: self.answers)
    @rule(data=st.data(), label=LABELS)
    def correct(self, data, label):
        id = data.draw(st.sampled_from(sorted(self.answers)))
        assert self.campaign.tell({id: label})["corrected"] == (label != self.answers[id])
        self.corrections, self.answers[id] = self.corrections + (label != self.answers[id]), label

    @precondition(lambda self: self.pending)
    @rule(data=st.data())
    def skip(self, data):
        self.campaign.skip(id := data.draw(st.sampled_from(sorted(self.pending))))
        self.pending, self.skipped = self.pending - {id}, self.skipped | {id}

    @rule(more=st.integers(1, 3))
    def add(self, more):
        assert self.campaign.add(animals(more, first=self.rows).assign(label=None))["added"] == more
        self.rows += more

    @rule()
    def reopen(self):
        self.campaign = acquire.resume(self.campaign.name)

    @invariant()
    def agrees(self):
        status, expected = self.campaign.status(), (self.rows, len(self.pending), len(self.skipped), len(self.answers))
        assert (status["rows"], status["pending"], status["skipped"], status["done"]) == expected

    def teardown(self):
        proposals = [proposal for round in self.campaign.history()["rounds"] for proposal in round["proposals"]]
        assert (
            exported(self.campaign) == self.answers and {p.id for p in self.campaign.ask(pending=True)} == self.pending
        )
        assert sum(len(proposal["earlier_answers"]) for proposal in proposals) == self.corrections


def test_ask_tell_correct_skip_add_and_reopen(db):
    run_state_machine_as_test(Campaign, settings=settings(max_examples=4, stateful_step_count=20))

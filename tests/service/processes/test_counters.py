"""Counters in shared memory add up over processes, and a claim never passes a limit."""

import os
import subprocess
import sys
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.service.processes.counters import HELD, CounterFile, SharedCounters

# It claims units, many times over, and notes in a second counter each one that it is granted.
CLAIMANT = """
import sys
from dragoman.service.processes.counters import CounterFile, SharedCounters

own, *others = (CounterFile(int(argument)) for argument in sys.argv[1:])
counters = SharedCounters(own, others)
counters.add(("ready",), 1)
while counters.total(("ready",)) < len(counters.files):
    pass
for number in map(str, range(3000)):
    name = ("claimed", number)
    while counters.claim([name], 1, lambda claimed: counters.total(name) - claimed < 5):
        counters.add(("granted", number), 1)
"""


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 1), st.text(max_size=9), st.integers(-9, 9)), max_size=40))
def test_totals_are_what_all_have_added_however_far_the_files_grow(additions):
    files = [CounterFile(), CounterFile()]
    reader, expected = SharedCounters(CounterFile(files[0].descriptor)), Counter()
    reader.files.append(CounterFile(files[1].descriptor))
    for writer, label, amount in additions:
        label *= 1000  # So that a few outgrow a new file.
        files[writer].add(("kind", label), amount)
        expected[label,] += amount
        assert reader.total(("kind", label)) == expected[label,]
    assert (reader.totals("kind"), reader.totals("other")) == (dict(expected), {})
    for file in files:
        file.close()


def test_a_successor_keeps_what_was_counted_but_not_what_was_held():
    first = CounterFile()
    first.add((f"{HELD}places",), 3)
    first.add(("answered",), 7)
    CounterFile(first.descriptor).release_holds()
    successor = CounterFile(first.descriptor)
    successor.add(("answered",), 1)
    assert (successor.get((f"{HELD}places",)), first.get(("answered",))) == (0, 8)


def test_a_claim_that_meets_another_steps_back():
    ours, theirs = CounterFile(), CounterFile()
    counters, name = SharedCounters(ours, [theirs]), ("places",)

    def fits(claimed):
        is_free = counters.total(name) - claimed < 1
        theirs.set(name, 1)  # Just after our first look.
        return is_free

    assert (counters.claim([name], 1, fits), ours.get(name)) == (False, 0)


def test_processes_that_race_are_granted_exactly_the_limit():
    files = [CounterFile() for _ in range(3)]
    descriptors = [file.descriptor for file in files]
    claimants = [
        subprocess.Popen(
            [sys.executable, "-c", CLAIMANT, *map(str, descriptors[i:] + descriptors[:i])],
            pass_fds=descriptors,
        )
        for i in range(len(files))
    ]
    assert [claimant.wait() for claimant in claimants] == [os.EX_OK] * 3
    granted = SharedCounters(files[0], files[1:]).totals("granted")
    assert Counter(granted.values()) == {5: 3000}

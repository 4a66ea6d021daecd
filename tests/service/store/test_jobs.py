"""Claims on jobs, as several replicas make them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from dragoman.service.store.database import Database
from dragoman.service.store.records import NewJob
from tests.support.databases import sql


class Replica:
    def __init__(self, url):
        self.url, self._database = url, Database(url)

    def run(self, work):
        return self._database.run(work, writes=True)

    def add(self, owner="", models="ours"):
        new = NewJob(owner, "a.txt", "de", models, {"file": b""})
        return self.run(lambda db: db.jobs.add(new, 2**30)).id

    def claim(self):
        while candidate := self.run(lambda db: db.queue.next("ours", (), ())):
            if claim := self.run(lambda db, candidate=candidate: db.queue.claim(candidate)):
                return claim
        return None

    def finish(self, claim):
        return self.run(lambda db: db.queue.finish(claim, {"result": b""}, [], 1, 1, 60))


@pytest.fixture
def replica(new_database):
    return Replica(new_database())


def test_replicas_that_start_together_claim_each_job_once(new_database):
    def work(replica):
        added = [replica.add() for _ in range(5)]
        return added, [claim.job for claim in iter(replica.claim, None)]

    with ThreadPoolExecutor(4) as pool:
        url = new_database()
        added, claimed = zip(*pool.map(work, [Replica(url) for _ in range(4)]), strict=True)
    assert sorted(job for own in claimed for job in own) == sorted(j for own in added for j in own)


def test_only_the_latest_claim_finishes_a_job_and_only_once(replica):
    replica.add()
    first = replica.claim()
    assert replica.claim() is None
    sql(replica.url, "UPDATE dragoman_jobs SET held_until = 0")
    second = replica.claim()
    assert (first.failures, second.failures) == (0, 1)
    assert [replica.finish(claim) for claim in (first, second, second)] == [False, True, False]


def test_owners_take_turns(replica):
    for owner in "aaabb":
        replica.add(owner)
    assert "".join(claim.owner for claim in iter(replica.claim, None)) == "ababa"


def test_a_server_with_other_models_keeps_its_jobs_while_it_runs(replica):
    job = replica.add(models="theirs")
    sql(replica.url, "UPDATE dragoman_jobs SET models_seen = 0")
    replica.run(lambda db: db.queue.keep_up("theirs"))
    assert replica.claim() is None
    sql(replica.url, "UPDATE dragoman_jobs SET models_seen = 0")
    replica.run(lambda db: db.queue.keep_up("ours"))
    assert replica.claim().job == job

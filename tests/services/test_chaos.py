import pytest

from benchmarks.chaos import chaos

pytestmark = pytest.mark.anyio


async def test_nothing_is_lost_or_repeated_under_kills_a_pause_and_a_database_crash(new_postgres_database, tmp_path):
    report = await chaos(
        new_postgres_database, tmp_path.resolve(), runs=16, seed=1, takeover=1, gap=0, outage=0, every=3, kills=1
    )
    assert report.wrong == []
    assert set(report.faults) == {"SIGKILL", "SIGSTOP", "database crash"}
    assert report.counts["runs"] == 16 and report.takeovers

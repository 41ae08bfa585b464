import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from tenure import InputError, Tenure
from tenure.plugins import open_host
from tests.support import tenure_json


def test_records_keep_any_json_and_change_atomically(database_url):
    with open_host("any") as host:
        kept = host.records("any.things")
        kept.put_all({"a%": {"odd": "\0\udc80"}, "ab": 0, "Ab": False})
        kept.put("ac", [1])
        assert kept.get("a%") == {"odd": "\0\udc80"}
        assert list(kept.items("a")) == ["ac", "a%", "ab"]
        assert list(kept.items("a%")) == ["a%"]
        assert kept.items(limit=1) == {"ac": [1]}
        assert host.records("any.other").items() == {}
        with pytest.raises(InputError, match="key"):
            kept.put_all({"fine": 1, "not\0": 2})
        assert kept.get("fine") is kept.get("not\0") is None
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: kept.change("count", lambda old: (old or 0) + 1), range(12)))
        with pytest.raises(ZeroDivisionError):
            kept.change("count", lambda old: old / 0)
        assert kept.get("count") == 12
        assert [kept.delete("count"), kept.delete("count")] == [True, False]


def test_records_are_one_users_and_go_with_them(home, monkeypatch):
    from tenure.app.system import System
    from tenure.store.records import StoredRecords

    tenure_json("users", "add", "ann")
    with monkeypatch.context() as patch:
        patch.setenv("TENURE_USER", "ann")
        with open_host("any") as host:
            assert host.confined
            host.records("any").put("key", "hers")
    for user, expected in (("ann", "hers"), (None, None)):
        agent = Tenure(user=user)
        assert agent.host("any").records("any").get("key") == expected
        asyncio.run(agent.aclose())
    tenure_json("users", "remove", "ann", "--erase")
    system = System(announce=print)
    assert StoredRecords(system.database, "ann", "any").items() == {}
    asyncio.run(system.aclose())

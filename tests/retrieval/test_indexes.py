import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tenure.memory.retrieval import folders, indexes, mirror, packing
from tenure.memory.retrieval.indexes import builtin, lance
from tenure.memory.retrieval.indexes.builtin import BuiltinIndex
from tenure.store import expiry
from tenure.store.chain import Chain
from tenure.store.journal import Journal
from tenure.store.memories import Memories
from tenure.store.schema.retrieval import vectors
from tenure.testing import MemoryIndexContract

FACTS = ["my dog", "my car", "my tea"]
both_indexes = pytest.mark.parametrize("index", ["builtin", "lancedb"])


class TestBuiltin(MemoryIndexContract):
    name = "builtin"

    @pytest.fixture(autouse=True)
    def small_segments(self, monkeypatch):
        monkeypatch.setattr(builtin, "_ROWS", 64)


class TestLance(MemoryIndexContract):
    name = "lancedb"

    @pytest.fixture(autouse=True)
    def early_index_and_compaction(self, monkeypatch):
        monkeypatch.setattr(lance, "_INDEX_FROM", 300)
        monkeypatch.setattr(lance, "_COMPACT_EVERY", 2)


def test_the_contract_catches_an_index_that_only_hides_what_it_erases(tmp_path):
    class Hoarder(BuiltinIndex):
        def erase(self, keys):
            shutil.copytree(self._folder, tmp_path / "old versions", dirs_exist_ok=True)
            super().erase(keys)

    class Contract(MemoryIndexContract):
        def open(self, folder):
            return Hoarder(folder, {})

    with pytest.raises(AssertionError):
        Contract().test_erasing_leaves_no_trace(tmp_path)


def files(tmp_path):
    return [path for path in (tmp_path / "indexes").rglob("*") if path.is_file()]


def flip_a_bit(tmp_path):
    largest = max(files(tmp_path), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-1] + bytes([largest.read_bytes()[-1] ^ 1]))


DAMAGE = {
    "deleted": lambda tmp_path: shutil.rmtree(tmp_path / "indexes"),
    "overwritten": lambda tmp_path: [path.write_bytes(b"junk" * 50) for path in files(tmp_path)],
    "emptied": lambda tmp_path: [path.write_bytes(b"") for path in files(tmp_path) if path.suffix != ".json"],
    "data deleted": lambda tmp_path: [path.unlink() for path in files(tmp_path) if path.suffix != ".json"],
}


@both_indexes
def test_a_damaged_index_answers_says_so_and_is_rebuilt(open_store, toy, tmp_path, index):
    store = open_store(**toy, index=index)
    store.add(*FACTS)
    assert store.search("puppy").degraded == ""
    for name, damage in (DAMAGE | ({"flipped": flip_a_bit} if index == "builtin" else {})).items():
        damage(tmp_path)
        found = store.search("puppy")
        assert found.hits[0].memory.text == "my dog"
        assert "has been rebuilt" in found.degraded, name
        assert store.search("puppy") == type(found)(found.hits)


def test_an_index_that_missed_withdrawals_which_retention_trimmed_starts_afresh(open_store, toy, monkeypatch):
    monkeypatch.setattr(expiry, "KEPT_WITHDRAWALS", 0)
    store = open_store(**toy)
    dog, car, _ = store.add(*FACTS)
    with Memories(store.database, store.owner).changing() as change:
        change.delete([dog, car])
    expiry.Expiry(Journal(store.database, Chain(b""), store.owner)).trim_indexes()
    assert "too far behind" in store.search("chai").degraded
    assert store.search("chai").degraded == ""


def test_a_large_index_is_rebuilt_over_several_searches(open_store, toy, tmp_path, database_url, monkeypatch):
    monkeypatch.setattr(mirror, "_STEP", 2)
    store = open_store(**toy)
    store.add(*FACTS)
    shutil.rmtree(tmp_path / "indexes")
    found = store.search("chai")
    assert (found.hits[0].memory.text, "is being rebuilt" in found.degraded) == ("my tea", True)
    assert store.search("chai").degraded == ""


def test_an_index_that_is_down_catches_up_and_erases_later(open_store, toy, database_url, monkeypatch):
    def refuse(folder, options):
        raise ConnectionError("no answer")

    monkeypatch.setattr(indexes, "opener", lambda name: BuiltinIndex)
    dog, *_ = open_store(**toy, index="far").add(*FACTS)
    monkeypatch.setattr(indexes, "opener", lambda name: refuse)
    store = open_store(**toy, index="far")
    found = store.search("vehicle")
    assert (found.hits[0].memory.text, "`far` is down: no answer" in found.degraded) == ("my car", True)
    assert "may hold the vector" in store.delete(dog)
    monkeypatch.setattr(indexes, "opener", lambda name: BuiltinIndex)
    assert store.retriever.status().degraded == ""
    assert sorted(store.texts("puppy")) == ["my car", "my tea"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"index": "lance"}, "may be builtin or lancedb"),
        ({"index_options": {"x": 1}}, "takes no `memory.index_options`"),
        ({"index": "lancedb", "index_options": {"nprobes": "many"}}, "each a positive number"),
    ],
)
def test_a_wrong_setting_is_named(open_store, toy, config, cause):
    store = open_store(**toy, **config)
    store.add(*FACTS)
    found = store.search("puppy")
    assert (found.hits[0].memory.text, cause in found.degraded) == ("my dog", True)


def test_a_search_does_not_wait_long_for_another_process(open_store, toy, tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "_SECONDS_OF_PATIENCE", 0.01)
    store = open_store(**toy)
    store.add(*FACTS)
    with folders.locked(folders.of_owner(tmp_path / "indexes", "ann")):
        found = store.search("puppy")
    assert (found.hits[0].memory.text, "Another process" in found.degraded) == ("my dog", True)


def test_an_index_of_another_database_is_not_trusted(open_store, toy, tmp_path):
    first = open_store(**toy)
    first.add(*FACTS)
    first.database.close()
    (tmp_path / "tenure.db").unlink()
    (tmp_path / "indexes").rename(tmp_path / "kept")
    second = open_store(**toy)
    second.add(*reversed(FACTS))
    shutil.copytree(tmp_path / "kept", tmp_path / "indexes", dirs_exist_ok=True)
    assert "did not match the database" in second.search("puppy").degraded


@both_indexes
@pytest.mark.parametrize("forgetter", ["same", "other index", "no embedder"])
def test_forgetting_leaves_no_byte_of_the_vector(open_store, toy, tmp_path, index, forgetter):
    store = open_store(**toy, index=index)
    dog, *_ = store.add(*FACTS)
    store.add(*(f"note {number}" for number in range(30)))
    with store.database.read() as connection:
        vector = packing.unpack([connection.execute(vectors.select().filter_by(key=dog.key)).one().vector])[0]
    trace = vector.tobytes()[:32] if index == "lancedb" else np.packbits(vector > 0).tobytes()[:8]
    assert any(trace in path.read_bytes() for path in files(tmp_path))
    settings = {"same": toy | {"index": index}, "other index": toy | {"index": "lancedb"}, "no embedder": {}}
    assert open_store(**settings[forgetter]).delete(dog) == ""
    assert not any(trace in path.read_bytes() for path in files(tmp_path))
    assert len(store.texts("puppy", 100)) == 32


def test_several_writers_and_readers_at_once(open_store, toy, database_url):
    def work(store):
        for number in range(5):
            _, gone = store.add(f"dog {number}", "car")
            assert store.texts("puppy")[0].startswith("dog")
            assert store.delete(gone) == ""

    stores = [open_store(**toy) for _ in range(2)]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(work, [*stores, stores[0]]))
    status, fresh = stores[1].retriever.status(), open_store(**toy)
    assert (status.rows, status.embedded, status.degraded, fresh.search("puppy").degraded) == (15, 15, "", "")
    assert len(fresh.retriever.meaning().mirror.search(["/user"], np.ones(128, np.float32), 100)[0]) == 15

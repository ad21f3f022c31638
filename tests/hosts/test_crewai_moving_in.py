"""A store that real crewAI wrote is imported, and the crew finds what it found before."""

import random
import shutil
from datetime import datetime, timedelta

import pytest

import memcli
from tests.hosts.crewai_fakes import Backend, Memory, MemoryRecord, Model, Stock
from tests.support import texts, told, tree

SCOPES = ("/", "/crew", "/crew/scout", "/users/ida", "/users/una")


class Embedder:
    """The same text always gets the same vector, which half precision would not hold."""

    def __init__(self, size=48):
        self.size, self.texts = size, []

    def __call__(self, texts):
        self.texts += texts
        chances = map(random.Random, texts)
        return [[chance.gauss(0, 0.15) for _ in range(self.size)] for chance in chances]


def record(number, text=None, size=48, **fields):
    text = f"Saw bird number {number}" if text is None else text
    usual = {
        "scope": SCOPES[number % 5],
        "categories": ["bird", "rare"][: number % 3],
        "metadata": {"ring": number % 7, "status": "archived"},
        "importance": number % 10 / 10,
        "created_at": datetime(2026, 1, 1) + timedelta(hours=number),
        "source": ("ida", "una", None)[number % 3],
        "private": number % 4 == 0,
        "embedding": Embedder(size)([text])[0],
    }
    return MemoryRecord(content=text, **(usual | fields))


def stock_with(folder, records):
    stock = Stock(storage=str(folder), embedder=Embedder(), llm=Model())
    stock._storage.save(records)
    return stock


@pytest.fixture
def new(tmp_path, notices):
    return memcli.Memory(tmp_path / "new.json", on_warning=notices.append)


def test_the_same_queries_give_the_same_records_and_embed_no_stored_text(cli, new, tmp_path):
    stock = stock_with(tmp_path / "store", [record(number) for number in range(1000)])
    before = tree(tmp_path / "store")
    ran = cli("import", tmp_path / "store", "--format", "lancedb", "--file", new.path)
    assert ran.code == 0
    assert len(texts(new)) == 1000
    assert tree(tmp_path / "store") == before
    moved = Memory(path=new.path, embedder=(embedder := Embedder()), llm=Model())
    queries = [f"query {number}" for number in range(100)]
    for number, query in enumerate(queries):
        options = {"scope": (None, *SCOPES)[number % 6], "source": ("ida", None)[number % 2]}
        found = [it.recall(query, limit=20, depth="shallow", **options) for it in (stock, moved)]
        theirs, ours = (
            [it.record.model_dump(exclude={"last_accessed", "embedding"}) for it in matches]
            for matches in found
        )
        assert ours == theirs != []
    assert embedder.texts == queries
    moved.close()
    stock.close()


def test_records_with_one_text_both_come_but_only_once(cli, new, tmp_path):
    stock_with(tmp_path / "memory", [record(1, "Saw a tern"), record(6, "Saw a tern")]).close()
    for folder in (tmp_path, tmp_path / "memory", tmp_path / "memory/memories.lance"):
        assert cli("import", folder, "--scope", "/old", "--file", new.path).code == 0
        assert [(it.content, it.scope) for it in new.facts()] == [("Saw a tern", "/old/crew")] * 2
    new.forget(word="tern")
    assert not new.import_facts(tmp_path / "memory", format="lancedb").added


def test_a_record_that_cannot_be_kept_is_named_and_stops_no_other(new, notices, tmp_path):
    records = [record(1, " ", id="blank"), record(2), record(3, embedding=None)]
    stock_with(tmp_path / "store", records).close()
    added = new.import_facts(tmp_path / "store", format="lancedb").added
    assert [bool(Backend(new.path).get_record(it.id).embedding) for it in added] == [True, False]
    assert "1 record: content is empty (blank)" in told(notices, "left_out")


def test_embeddings_of_another_model_are_refused(new, tmp_path):
    Backend(new.path).save([record(1, size=8)])
    stock_with(tmp_path / "store", [record(2)]).close()
    with pytest.raises(memcli.InvalidError, match="8 and 48"):
        new.import_facts(tmp_path / "store", format="lancedb")


def test_what_is_no_store_is_refused_and_left_as_it_is(cli, new, tmp_path):
    stock_with(folder := tmp_path / "store", [record(1)]).close()
    shutil.rmtree(folder / "memories.lance/data")
    before = tree(tmp_path)
    for source, cause in ((folder, "cannot read it"), (tmp_path / "none", "no store of")):
        ran = cli("import", source, "--format", "lancedb", "--file", new.path)
        assert ran.code == 2
        assert cause in ran.err
        assert source.name in ran.err
    assert tree(tmp_path) == before

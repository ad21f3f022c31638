"""Commands, slow writers, restores and damage in any order, each checked against the model.

A rule says what may become of the facts that it names. Every other fact has to be unchanged.
"""

import itertools
import json
import os
import random
import re
import shutil
import tempfile
import time
from math import inf
from pathlib import Path
from typing import NamedTuple

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from memcli import ConflictError, Memory
from memcli._cli.main import execute
from tests.guarantees.machine.model import (
    ANY_TEXT,
    CATEGORIES,
    CHATS,
    HOLD,
    LITERALS,
    MAYBE,
    NO,
    SCOPES,
    SENTENCES,
    SIDE_TEXTS,
    SOURCES,
    TEXTS,
    YES,
    Model,
    State,
    Stone,
    Sweep,
    Version,
    fold,
    has,
)
from tests.hosts.stand_in_adapter import ErasingHost
from tests.support import (
    changed,
    create,
    document,
    fact,
    host_of,
    load,
    plus,
    save,
    sidecar,
    tree,
    with_summary,
    without,
)

one_of = st.sampled_from
PICK = st.integers(0, 7)
SIDE = one_of((None, *SIDE_TEXTS))
NEW = st.builds(
    Version, st.just(""), *map(one_of, (TEXTS, SCOPES, CATEGORIES, SOURCES)), SIDE, st.just(False)
)
UNCHANGED = object()
SECTIONS = ("topOfMind", "cognitiveStyle")  # memcli has never heard of the second
STATEMENTS = one_of(["if_revision", "if_match", "if_fact_revision"])


class Reading(NamedTuple):
    """What a careful script has read, and the numbers that it was given."""

    state: State
    stated: dict
    fact_revisions: dict[str, int]


class Copy(NamedTuple):
    """What a slow writer read, which also serves as a backup and as an export."""

    state: State
    document: dict
    files: dict[Path, bytes]


def version_of(found):
    fields = found.id, found.content, found.scope, found.category, found.source
    assert found.metadata.keys() <= {"note"}
    return Version(*fields, found.metadata.get("note"), found.get("pinned", False))


def fields_of(version):
    labels = {"scope": version.scope, "category": version.category, "source": version.source}
    return labels | ({"metadata": {"note": version.side}} if version.side else {})


def either(verdict, if_stopped, otherwise):
    return {YES: [if_stopped], NO: [otherwise], MAYBE: [if_stopped, otherwise]}[verdict]


def is_alike(text, sentence):
    return any(word[:3] in fold(sentence) for word in fold(text or "").split())


def pick(choices, number):
    """Counted from the newest, so that rules often meet on one fact or one revision."""
    return list(choices)[-1 - number % len(choices)]


with_facts = precondition(lambda self: self.facts)
with_copies = precondition(lambda self: self.copies)


class Promises(RuleBasedStateMachine):
    """One memory, and the model of it."""

    def __init__(self, layout):
        super().__init__()
        chats = CHATS if layout == "json" else SOURCES
        self.model, self.copies, self.numbers = Model(chats), [], itertools.count()
        self.folder = Path(tempfile.mkdtemp())
        self.path = create(self.folder, layout, with_summary(document(), "", SECTIONS[1]))
        self.section, self.readings = SECTIONS[0], []
        self.floor = 0  # the model does not go back past an expiry, since that fact would not stay
        self.host, self.archives, self.prunes = host_of(self.path), [], set()
        self.shelf = Path(tempfile.mkdtemp())
        self.has_summaries = layout != "agent"  # a write to all of an agent's memory leaves them
        self.memory = Memory(self.path, on_warning=lambda _: None)
        start, chance, store = time.time(), random.Random(0), self.memory._store
        store.sources = store.sources._replace(
            clock=lambda: start + self.model.now,
            random_hex=lambda digits: chance.randbytes(digits // 2).hex(),
        )
        self.memory.snapshot()
        self.is_synced = True
        self.model.state = self.observe()

    def teardown(self):
        shutil.rmtree(self.folder)
        shutil.rmtree(self.shelf)

    @property
    def facts(self):
        return self.model.state.facts

    def files(self):
        return self.host.files() if self.host else {self.path: self.path.read_bytes()}

    def observe(self):
        """That this works after every step shows that the file opens."""
        status, summary = self.memory.status(), self.memory.summaries()[self.section]
        # An outside write that waits is in the log already, with the number that it will get.
        revision = max([status["revision"], *(e["revision"] for e in self.memory.log(limit=1))])
        self.oldest = max(status["oldestRevision"], self.floor)
        facts = {found.id: version_of(found) for found in self.memory.facts()}
        return State(revision, facts, tuple(re.findall(r"\S[^.]*\.?", summary)))

    def expect(self, named=None, sentences=UNCHANGED, **how):
        """`named` has, by id, what each fact may be now. `sentences` has a verdict on each."""
        before, after, named = self.model.state, self.observe(), named or {}
        for key in {*before.facts, *after.facts, *named}:
            found, allowed = after.facts.get(key), named.get(key, [before.facts.get(key)])
            assert found in allowed, f"{key} is {found}, not one of {allowed}"
        if sentences is UNCHANGED:
            assert after.sentences == before.sentences, (before.sentences, after.sentences)
        else:
            least = {sentence for sentence, stopped in sentences.items() if stopped == NO}
            most = {sentence for sentence, stopped in sentences.items() if stopped != YES}
            assert least <= {*after.sentences} <= most, (least, after.sentences, most)
        assert after.revision >= before.revision + (after[1:] != before[1:])
        self.model.advance(after, **how)

    def twins_of(self, version):
        return [v for v in self.facts.values() if v.saying == version.saying and v.id != version.id]

    # What a person does.

    @initialize(
        new=st.lists(NEW, min_size=2, max_size=4),
        sentence=one_of(SENTENCES),
        section=one_of(SECTIONS),
    )
    def begin(self, new, sentence, section):
        self.section = section
        for version in new:
            self.add(version)
        self.summarise([sentence])
        self.read_slowly()

    @rule(new=NEW)
    def add(self, new):
        added = self.memory.add(new.text, **fields_of(new))
        new = new._replace(id=added.id)
        if old := self.facts.get(added.id):  # it had the text already, and takes what is given
            assert old.saying == new.saying
            new = new._replace(text=old.text, side=new.side or old.side, pinned=old.pinned)
        else:
            assert not self.twins_of(new)
        self.expect({added.id: [new]}, by_person=True)

    @with_facts
    @rule(number=PICK, text=one_of(TEXTS))
    def correct(self, number, text):
        old = pick(self.facts.values(), number)
        self.memory.update(old.id, content=text, summaries=False)
        self.expect({old.id: [old._replace(text=text)]}, hold=HOLD, by_person=True)

    @with_facts
    @rule(number=PICK, side=one_of(SIDE_TEXTS))
    def annotate(self, number, side):
        old = pick(self.facts.values(), number)
        self.memory.update(old.id, metadata={"note": side})
        self.expect({old.id: [old._replace(side=side)]})

    @with_facts
    @rule(number=PICK)
    def pin_or_unpin(self, number):
        old = pick(self.facts.values(), number)
        self.memory.update(old.id, pinned=not old.pinned)
        self.expect({old.id: [old._replace(pinned=not old.pinned)]})

    @rule(sentences=st.lists(one_of(SENTENCES), max_size=2, unique=True))
    def summarise(self, sentences):
        self.memory.set_summary(self.section, " ".join(sentences))
        self.expect(sentences=dict.fromkeys(sentences, NO))

    @with_facts
    @rule(number=PICK)
    def delete(self, number):
        self.memory.delete(key := pick(self.facts, number), summaries=False)
        self.expect({key: [None]}, hold=HOLD)

    @with_facts
    @rule(number=PICK, text=st.none() | one_of(TEXTS))
    def remove_with_its_sentences(self, number, text):
        """A delete or a correction, as it is by default."""
        old = pick(self.facts.values(), number)
        if text:
            self.memory.update(old.id, content=text)
        else:
            self.memory.delete(old.id)
        named = {old.id: [text and old._replace(text=text)]}
        self.expect(named, self.mended([old], text), hold=HOLD, by_person=True)

    def mended(self, removed, text=None):
        """A verdict on each sentence, once these facts are deleted or have the new `text`."""
        others = [it for it in self.facts.values() if it not in removed]
        verdicts = dict.fromkeys(self.model.state.sentences, NO)
        for old, sentence in itertools.product(removed, self.model.state.sentences):
            # With no new wording, it goes by an earlier one.
            if is_alike(old.text, sentence) or text == old.text:
                is_needed = any(is_alike(it, sentence) for it in (text, *(v.text for v in others)))
                is_exact = fold(sentence) == fold(f"{old.text} today.")
                verdict = YES if is_exact and not is_needed else MAYBE
                verdicts[sentence] = max(verdicts[sentence], verdict)
        corrected = dict.fromkeys(SENTENCES, MAYBE) if text else {}
        return corrected | verdicts

    @rule(back=st.booleans())
    def replace(self, back):
        old, new = ("Wombat", "Quollish tastes")[:: -1 if back else 1]
        self.memory.replace(old, new)
        changing = [it for it in self.facts.values() if it.text == old]
        sentences = {it.replace(old, new): NO for it in self.model.state.sentences}
        named = {it.id: [it._replace(text=new)] for it in changing}
        if not self.has_summaries:
            sentences = self.mended(changing, new)
        self.expect(named, sentences, hold=HOLD, by_person=True)

    @with_facts
    @rule(number=PICK, rewrites=st.booleans())
    def delete_in_an_erasing_host(self, number, rewrites):
        """It erases as `forget ID` does, and holds as `delete` does."""
        self.sync()
        key = pick(self.facts, number)
        texts = {fold(it.text) for it in self.model.versions if it.id == key and it.text}
        others = [it.text for it in self.facts.values() if it.id != key]
        if any(has(other, text, True) for other in others for text in texts):
            return  # a fact that stays keeps its sentences, which the model does not follow
        (host := ErasingHost(self.memory)).delete(key)
        known = len(self.model.stones)
        # Nobody sees its cut, so a sentence with a word of its own may wait for the rewrite.
        self.expect_forgotten(sweep := Sweep(self.model.state.revision + 1), key, MAYBE)
        # Facts that only history has go with it, if they said the same.
        sweep.doubtful_ids |= {it.id for it in self.model.versions if it.id not in self.facts}
        self.model.limit_holds(known)
        if rewrites and self.model.state.sentences:
            self.rewrite(host)

    def rewrite(self, host):
        """The host's model drops the first sentence, which may go from history too."""
        _, *kept = self.model.state.sentences
        if not host.flush(lambda document: with_summary(document, " ".join(kept), self.section)):
            return self.expect()  # a twin says the same, or the text was forgotten
        self.expect(sentences=dict.fromkeys(kept, NO))
        revision = self.model.state.revision
        self.model.sweeps.append(Sweep(revision))
        for text in TEXTS:  # the sentences that resemble it may have gone as well
            self.model.stones.append(
                Stone(revision, (fold(text), ""), -inf, None, True, MAYBE, MAYBE)
            )
        return None

    @rule(for_good=st.booleans())
    def clear(self, for_good):
        revision = self.model.state.revision + 1
        sweep = Sweep(revision, for_good, selects_all=True, takes_summaries=self.has_summaries)
        if for_good:
            self.memory.forget(everything=True)
            self.model.forget(sweep)
        else:
            self.memory.clear()
            self.model.sweeps.append(sweep)
        self.expect({key: [None] for key in self.facts}, self.if_own({}), hold=HOLD)

    def if_own(self, sentences):
        return sentences if self.has_summaries else UNCHANGED

    @precondition(lambda self: self.model.commits)
    @rule(number=PICK)
    def forget_by_id(self, number):
        """Of a fact that is there, or one that was deleted."""
        ids = dict.fromkeys(key for _, after in self.model.commits for key in after.facts)
        if ids:
            self.memory.forget(key := pick(ids, number))
            self.expect_forgotten(Sweep(self.model.state.revision + 1), key)

    @rule(literal=one_of(LITERALS), as_word=st.booleans(), scope=one_of([None, None, SCOPES[1]]))
    def forget_a_text(self, literal, as_word, scope):
        self.memory.forget(**{"word" if as_word else "match": literal}, scope=scope)
        revision = self.model.state.revision + 1
        self.expect_forgotten(Sweep(revision, True, False, scope, literal, as_word, True))

    @rule()
    def forget_a_scope(self):
        self.memory.forget(scope=SCOPES[1])
        self.expect_forgotten(Sweep(self.model.state.revision + 1, True, True, SCOPES[1]))

    def expect_forgotten(self, sweep, named=None, in_summaries=YES):
        left, sentences = self.model.forget(sweep, named, in_summaries), self.model.state.sentences
        verdicts = {sentence: self.model.erases(sentence, sweep.revision) for sentence in sentences}
        self.expect({key: [left.get(key)] for key in self.facts}, verdicts)

    @precondition(lambda self: self.model.stones or self.model.sweeps)
    @rule(number=PICK)
    def release(self, number):
        revision = pick(sorted({s.revision for s in self.model.stones + self.model.sweeps}), number)
        self.memory.release(revision)
        assert revision not in self.holds()
        self.model.release(revision)
        self.expect()

    def holds(self):
        return [hold["revision"] for hold in self.memory.status()["holds"]]

    @rule()
    def dedupe(self):
        kept = {self.facts[group["kept"]["id"]] for group in self.memory.dedupe()["groups"]}
        doomed = {twin for version in kept for twin in self.twins_of(version)}
        self.expect({twin.id: [None, twin][: 1 + twin.pinned] for twin in doomed})
        assert all(
            v.pinned or not any(twin.pinned for twin in doomed if twin.saying == v.saying)
            for v in kept
        )
        assert not any(self.twins_of(v) for v in self.facts.values() if not v.pinned)

    @with_copies
    @rule(number=PICK, replace=st.booleans(), version=one_of(["1.0", "2.0"]))
    def import_an_export(self, number, replace, version):
        state, export, _ = pick(self.copies, number)
        data = json.dumps({**export, "version": version}).encode()
        result = self.memory.import_facts(data, replace=replace)
        let_in = {key: self.imported(old, result) for key, old in state.facts.items()}
        self.model.hear(let_in.values())
        there = {} if replace else dict(self.facts)
        for new in filter(None, (let_in[found["id"]] for found in export["facts"])):
            if all(new.saying != other.saying for other in there.values()):
                if new.id in there:  # it has been reworded since, so the old wording gets a new id
                    (key,) = (f.id for f in result.added if version_of(f)[1:] == new[1:])
                    new = new._replace(id=key)
                there[new.id] = new
        named = {key: [there.get(key)] for key in {*there, *self.facts}}
        pinned = {new.saying for new in let_in.values() if new and new.pinned}
        for key, version in there.items():  # a pinned duplicate passes its pin on
            named[key] += [version._replace(pinned=True)] if version.saying in pinned else []
        sentences = {it: self.stops_imported_sentence(it) for it in state.sentences}
        erasures = (it for it in self.model.unreleased().sweeps if it.is_forget and it.selects_all)
        if any(it.revision > state.revision and not it.scope for it in erasures):
            # A summary from before a forget of everything stays out, so the present one stays.
            sentences = dict.fromkeys(self.model.state.sentences, MAYBE) | sentences
        how = {"hold": HOLD, "by_person": True}
        self.expect(named, self.if_own(sentences) if replace else UNCHANGED, **how)
        if replace and result.changed:
            clear = Sweep(result.revision, False, True, takes_summaries=self.has_summaries)
            self.model.sweeps.append(clear)

    def imported(self, version, result):
        """What an import has let in of a version. What was forgotten has to stay out."""
        left_out = [s for s in result.skipped if s["reason"] == "forgotten"]
        fields = {skip.get("field") for skip in left_out if skip["id"] == version.id}
        twins = [it for it in self.facts.values() if it.saying == version.saying]
        verdict = NO if twins else self.model.stops_import(version)
        assert (None in fields) in either(verdict, True, False), (version, verdict)
        if None in fields:
            return None
        model = self.model.unreleased()
        was_there = any(version.id in after.facts for _, after in model.commits)
        is_back = version.id in {found.id for found in self.memory.facts()}
        if twins and was_there and not is_back and any(it.is_forget for it in model.sweeps):
            return twins[0]  # only the text of a forgotten fact was added again
        is_hit = version != model.let_in(version, inf)
        if not any(twin.side == version.side for twin in twins):
            assert fields or not is_hit, version
        assert not fields or any(sweep.is_forget for sweep in model.sweeps)
        return version._replace(side=None) if fields else version

    def stops_imported_sentence(self, sentence):
        model = self.model.unreleased()
        if sentence in model.state.sentences or not any(it.is_forget for it in model.sweeps):
            return NO
        return max(MAYBE, model.stops_sentence(sentence, inf))

    @rule(new=st.lists(NEW, min_size=1, max_size=3))
    def seed(self, new):
        """Twice: the second run must change no byte."""
        new = list({version.saying: version for version in reversed(new)}.values())
        new = [version._replace(id=f"seed-{next(self.numbers)}") for version in new]
        lines = [json.dumps({"id": it.id, "content": it.text, **fields_of(it)}) for it in new]
        own = [found.id for found in self.memory.facts() if found.get("seed") == "team"]
        result = self.memory.import_facts("\n".join(lines).encode(), format="jsonl", seed="team")
        self.model.hear(new := list(filter(None, (self.imported(it, result) for it in new))))
        others = {v.saying for key, v in self.facts.items() if key not in own}
        known = {self.facts[key].saying: key for key in reversed(own)}
        known |= {version_of(found).saying: found.id for found in result.added}
        named = {key: [None] for key in own}
        for version in new:
            if key := known.get(version.saying):
                is_pinned = key in self.facts and self.facts[key].pinned
                named[key] = [version._replace(id=key, pinned=is_pinned)]
            else:
                assert version.saying in others
        self.expect(named, hold=HOLD, by_person=True)
        files = tree(self.folder)
        self.memory.import_facts("\n".join(lines).encode(), format="jsonl", seed="team")
        assert tree(self.folder) == files

    @rule(new=NEW, is_read_meanwhile=st.booleans(), then=one_of(["sync", "add", "stale write"]))
    def add_and_let_expire(self, new, is_read_meanwhile, then):
        """Its time passes within this rule, so that no other one has to reckon with it."""
        if self.twins_of(new):
            return
        added = self.memory.add(new.text, **fields_of(new), expires="30s")
        self.expect({added.id: [new._replace(id=added.id)]}, by_person=True)
        stale = self.memory.snapshot()
        self.model.now += 29
        self.expect()
        self.model.now += 2
        assert not is_read_meanwhile or added.id not in self.observe().facts
        if then == "stale write":
            self.memory.merge(changed(stale, added.id, confidence=0.1))
        else:
            self.memory.sync() if then == "sync" else self.memory.apply([])
        assert added.id not in [found["id"] for found in load(self.path)["facts"]]
        self.expect({added.id: [None]})
        self.oldest = self.floor = self.model.state.revision

    # Going back.

    def in_history(self):
        return [pair for pair in self.model.commits if pair[0].revision > self.oldest]

    @precondition(lambda self: self.in_history())
    @rule(number=PICK)
    def undo(self, number):
        before, after = pick(self.in_history(), number)
        if any(s.is_forget and s.revision == after.revision for s in self.model.sweeps):
            return
        if after.revision in self.prunes:
            return
        named, is_contested = {}, after.sentences != self.model.state.sentences
        for key in {*before.facts, *after.facts}:
            old, new, now = (state.facts.get(key) for state in (before, after, self.model.state))
            if old == new:
                continue
            named[key] = self.brought_back(key, before)
            if now != new or self.model.left_of(new, after.revision) != (new, True):
                is_contested, named[key] = True, self.mixtures(now, *named[key])
            elif old and self.twins_of(old):
                named[key].append(now)
        sentences = UNCHANGED
        if before.sentences != after.sentences:
            sentences = self.sentences_back(before, is_sure=not self.is_erased_since(before))
        try:
            self.memory.undo(after.revision)
        except ConflictError:
            assert is_contested or self.changed_and_back(named, after)
            self.expect()
        else:
            self.expect(named, sentences, by_person=True, stops=MAYBE)

    def changed_and_back(self, keys, since):
        later = [after for _, after in self.model.commits if after.revision > since.revision]
        return any(state.facts.get(key) != since.facts.get(key) for state in later for key in keys)

    def is_erased_since(self, state):
        return any(s.is_forget and s.revision > state.revision for s in self.model.sweeps)

    @staticmethod
    def mixtures(*versions):
        """What a merge, field by field, can make of them."""
        fields = zip(*filter(None, versions), strict=True)
        return [None, *(Version(*mix) for mix in itertools.product(*map(set, fields)) if mix)]

    def brought_back(self, key, state):
        """What a fact may be once it is put back as it was in `state`."""
        old, now = state.facts.get(key), self.facts.get(key)
        left, is_sure = self.model.left_of(old, state.revision)
        if old is None or (left and is_sure):
            return [left]
        if now:  # only its wording may be erased
            older = left or old._replace(text=now.text)
            return self.mixtures(now, older, now._replace(side=None))
        return [left, now]

    def sentences_back(self, state, is_sure, is_a_copy=False):
        model = self.model.unreleased() if is_a_copy else self.model
        verdicts = dict.fromkeys(self.model.state.sentences, YES if is_sure else MAYBE)
        for sentence in state.sentences:
            stopped = model.stops_sentence(sentence, state.revision, holds=False)
            is_new = sentence not in self.model.state.sentences
            verdicts[sentence] = NO if is_sure else max(MAYBE, stopped * is_new)
        return verdicts

    @precondition(lambda self: self.in_history())
    @rule(number=PICK)
    def undo_to(self, number):
        state, _ = pick(self.in_history(), number)
        self.memory.undo(to=state.revision)
        named = {key: self.brought_back(key, state) for key in {*state.facts, *self.facts}}
        sentences = self.sentences_back(state, is_sure=not self.is_erased_since(state))
        self.expect(named, self.if_own(sentences), by_person=True, stops=MAYBE)

    @with_copies
    @rule(number=PICK, times=st.integers(1, 2))
    def restore_a_backup(self, number, times):
        for _ in range(times):
            self.sync()
            state, _, files = pick(self.copies, number)
            is_known = state.revision > self.oldest
            named = self.all_restored(state, is_known)
            is_sure = is_known and not self.is_erased_since(state)
            sentences = self.sentences_back(state, is_sure, is_a_copy=True)
            self.hear_again(state, model=self.model.unreleased())
            for path in self.files().keys() - files.keys():
                path.unlink()
            for path, raw in files.items():
                path.write_bytes(raw)
            self.is_synced = False
            self.expect(named, sentences, by_person=True, stops=MAYBE)
            if not (is_known or state.facts or state.sentences):  # a blank replacement is a clear
                self.copies = []
                return

    @rule()
    def back_up(self):
        """The archive lies outside the folder: it keeps what is forgotten later."""
        self.archives.append((self.model.state, self.shelf / f"{next(self.numbers)}.tar"))
        self.memory.backup(self.archives[-1][1])

    @precondition(lambda self: self.archives)
    @rule(number=PICK)
    def restore_an_archive(self, number):
        state, archive = pick(self.archives, number)
        self.sync()
        named = self.all_restored(state, is_known=True)
        sentences = self.sentences_back(state, not self.is_erased_since(state), is_a_copy=True)
        self.hear_again(state, model=self.model.unreleased())
        self.memory.restore(archive)
        self.expect(named, self.if_own(sentences), by_person=True, stops=MAYBE)

    @precondition(lambda self: self.in_history())
    @rule(number=PICK)
    def undo_since(self, number):
        """With no actor, all that has happened but the forgets."""
        state, _ = pick(self.in_history(), number)
        self.memory.undo(since=state.revision)
        named = {key: self.brought_back(key, state) for key in {*state.facts, *self.facts}}
        sentences = self.sentences_back(state, is_sure=not self.is_erased_since(state))
        if self.is_erased_since(state):  # the forget's tombstones stop more than it erased
            named = {
                key: [*allowed, *self.mixtures(self.facts.get(key), *allowed)]
                for key, allowed in named.items()
            }
            sentences = {sentence: max(it, MAYBE) for sentence, it in sentences.items()}
        self.expect(named, self.if_own(sentences), by_person=True, stops=MAYBE)

    @rule()
    def prune(self):
        self.sync()
        if (result := self.memory.prune("0s")).changed:
            self.prunes.add(result.revision)
        self.expect()
        history = sidecar(getattr(self.host, "manifest", self.path)) / "history.jsonl"
        sentences = self.model.state.sentences if self.has_summaries else self.model.sentences
        live = [*sentences, *(t for v in self.facts.values() for t in v)]
        assert set(re.findall(ANY_TEXT, history.read_text())) <= set(live)

    def all_restored(self, state, is_known):
        named = {key: self.restored(key, state, is_known) for key in {*state.facts, *self.facts}}
        stopped = (old for old in state.facts.values() if None in named[old.id])
        for twin in (twin for old in stopped for twin in self.twins_of(old)):
            named[twin.id].append(twin)  # it stays, if the backup's is forgotten
        return named

    def restored(self, key, state, is_known):
        old, now = state.facts.get(key), self.facts.get(key)
        if old is None:
            return [None] if is_known else [None, now]
        model = self.model.unreleased()
        left, is_sure = model.left_of(old, state.revision)
        stopped = model.stops(old, state.revision, forgotten_only=True, holds=False)
        if left is None or stopped:
            is_back = self.was_put_back(key, state) or (left and stopped == MAYBE)
            return [
                None,
                now,
                *[model.let_in(old, state.revision, False), old] * bool(is_back),
            ]
        if is_sure and is_known:
            return [left, now] if now == old else [left]
        return [left, left._replace(side=None), now, None]

    def was_put_back(self, key, since):
        pairs = (pair for pair in self.model.commits if pair[1].revision > since.revision)
        return any(key in after.facts and key not in before.facts for before, after in pairs)

    def hear_again(self, state, holds=False, model=None):
        """An old copy says once more whatever has not been forgotten since."""
        model, began = model or self.model, state.revision
        kept = (v for v in state.facts.values() if model.stops(v, began, True, holds) != YES)
        model.hear(
            (
                model.let_in(v, began, holds)
                for v in kept
                if model.left_of(v, began)[0] or self.was_put_back(v.id, state)
            ),
            (s for s in state.sentences if model.stops_sentence(s, began, holds) != YES),
        )

    @with_copies
    @rule(which=PICK, number=st.none() | PICK, lines=one_of([1, 2, 9, 20]))
    def cut_and_repair(self, which, number, lines):
        """A file, or an old copy of it, is saved only in part. It brings no news."""
        self.sync()
        path, raw = pick(sorted(self.files().items()), which)
        if path == getattr(self.host, "manifest", None):
            number = None  # an old manifest has an old revision, which makes it a restore
        if number is not None and (copy := pick(self.copies, number)).state.revision > self.oldest:
            self.hear_again(copy.state)
            # The copy that is kept may have lost its age, and has no structure to find a scope in.
            loose = {key: v._replace(id="", scope="") for key, v in copy.state.facts.items()}
            gone = {
                key: v
                for key, v in loose.items()
                if copy.state.facts[key] not in self.model.versions
            }
            self.hear_again(State(inf, gone, copy.state.sentences), holds=True)
            raw = copy.files.get(path, raw)
        # A fact's file that lacks only its last lines is a fact with a shorter text.
        lines += 4 * (path.suffix == ".md")
        path.write_bytes(b"\n".join(raw.splitlines()[:-lines]))
        for saved in self.files():
            os.utime(saved, (0, 0))  # so that memcli does not wait for the rest
        self.memory.repair()
        self.expect()

    # What an updater does.

    @rule()
    def read_slowly(self):
        self.sync()
        self.copies.append(Copy(self.model.state, self.memory.snapshot(), self.files()))

    def base(self, number, ignores_lock):
        """A copy that history can still merge from. With no number, a fresh one."""
        self.sync()  # or an outside write could overwrite one that memcli has not seen
        known = [copy for copy in self.copies if copy.state.revision > self.oldest + 1]
        # deer-flow 2.1 makes its changes to the newest revision, whatever its model was shown.
        if number is None or not known or (self.host and ignores_lock):
            self.read_slowly()
            return self.copies[-1]
        return pick(known, number)

    def hand_in(self, base, edited, ignores_lock):
        self.hear_again(base.state)
        if self.host and edited == base.document:
            return  # history has no record of a host's commit that only raises the revision
        if ignores_lock:
            self.host.apply(base.document, edited) if self.host else save(self.path, edited)
            self.is_synced = False
        else:
            self.memory.merge(edited)

    @rule(
        age=st.none() | PICK,
        ignores_lock=st.booleans(),
        new=NEW,
        again=st.none() | PICK,
        drops_stamp=st.booleans(),
    )
    def extract(self, age, ignores_lock, new, again, drops_stamp=False):
        """A new fact, or once more the text of a past one from the same conversation."""
        if again is not None and self.model.commits:
            past = [v for before, _ in self.model.commits for v in before.facts.values()]
            new = pick(past or [new], again)._replace(side=new.side, pinned=False)
        base, new = self.base(age, ignores_lock), new._replace(id=f"slow-{next(self.numbers):03}")
        began = base.state.revision
        entry = fact(new.id, new.text, **fields_of(new))
        edited = plus(base.document, entry)
        if drops_stamp and ignores_lock and not self.host:
            del edited["revisionId"]
        self.hand_in(base, edited, ignores_lock)
        if self.model.stops(new, began, forgotten_only=True) != YES:
            self.model.hear([self.model.let_in(new, began)])
        stopped = YES if self.twins_of(new) else self.model.stops(new, began)
        self.expect({new.id: either(stopped, None, self.model.let_in(new, began))})

    @with_facts
    @rule(number=PICK, ignores_lock=st.booleans(), source=one_of(SOURCES), minutes=one_of([1, 16]))
    def delete_and_hear_again(self, number, ignores_lock, source, minutes):
        """Three steps that chance would seldom put in a row."""
        old = pick(self.facts.values(), number)
        self.delete(number)
        self.time_passes(minutes)
        self.extract(None, ignores_lock, old._replace(source=source, pinned=False), None)

    @rule(age=st.none() | PICK, ignores_lock=st.booleans(), number=PICK)
    def evict(self, age, ignores_lock, number):
        if (base := self.base(age, ignores_lock)).state.facts:
            old = pick(base.state.facts.values(), number)
            now = self.facts.get(old.id)
            self.hand_in(base, without(base.document, old.id), ignores_lock)
            is_twin = now and any(
                v.saying == now.saying and v.id not in self.facts for v in base.state.facts.values()
            )
            stopped = YES if now and now.pinned else MAYBE if is_twin else NO
            self.expect({old.id: either(stopped, now, None)})

    @rule(age=st.none() | PICK, ignores_lock=st.booleans(), number=PICK, text=one_of(TEXTS))
    def reword(self, age, ignores_lock, number, text):
        if not (base := self.base(age, ignores_lock)).state.facts:
            return
        old, began = pick(base.state.facts.values(), number), base.state.revision
        new, now = old._replace(text=text), self.facts.get(old.id)
        self.hand_in(base, changed(base.document, old.id, content=text), ignores_lock)
        if self.model.stops(new, began, forgotten_only=True) != YES:
            self.model.hear([self.model.let_in(new, began)])
        stopped = self.model.stops(new, began)
        if now is None or now.pinned or text == old.text:
            stopped = YES
        elif new.saying == now.saying:
            stopped = MAYBE
        elif now.text != old.text or not all(self.model.left_of(old, began)):
            stopped = max(stopped, MAYBE)
        self.expect({old.id: either(stopped, now, now and now._replace(text=text))})

    @rule(age=st.none() | PICK, ignores_lock=st.booleans(), sentence=one_of(SENTENCES))
    def extend_the_summary(self, age, ignores_lock, sentence):
        base, now = self.base(age, ignores_lock), self.model.state.sentences
        began, old = base.state.revision, base.state.sentences
        if sentence in old:
            return
        edited = with_summary(base.document, " ".join((*old, sentence)), self.section)
        self.hand_in(base, edited, ignores_lock)
        if self.model.stops_sentence(sentence, began) != YES:
            self.model.hear(sentences=[sentence])
        if self.model.is_cleared_since(began):
            self.expect()
            return
        # A clear of this agent's facts stops what was made of its conversation, too.
        is_cleared = any(it.selects_all and it.revision > began for it in self.model.sweeps)

        def doubt(sentence):
            says_a_removed_fact = any(is_alike(it.saying[0], sentence) for it in self.model.stones)
            return MAYBE if old != now or is_cleared or says_a_removed_fact else NO

        verdicts = {s: max(doubt(s), self.model.stops_sentence(s, began)) for s in (*old, sentence)}
        self.expect(sentences=verdicts | {s: min(verdicts.get(s, MAYBE), MAYBE) for s in now})

    # What a careful script does.

    @rule()
    def read_numbers(self):
        status = self.memory.status()
        stated = {"if_revision": status["revision"], "if_match": status["etag"]}
        revisions = {found.id: found.revision for found in self.memory.facts()}
        self.readings.append(Reading(self.observe(), stated, revisions))

    def passes(self, reading, statement, key):
        """Whether a write that changes nothing is let through. If so, it has to be right."""
        seen, now = reading.state, self.observe()
        try:
            if statement == "if_fact_revision":
                stated = reading.fact_revisions[key]
                self.memory.update(key, scope=now.facts[key].scope, if_fact_revision=stated)
            else:
                self.memory.apply([], **{statement: reading.stated[statement]})
        except ConflictError:
            return False
        if statement != "if_fact_revision":
            assert seen[1:] == now[1:], f"{statement} passed, though {seen} is now {now}"
        elif seen.revision > self.oldest and not self.is_erased_since(seen):
            assert seen.facts[key] == now.facts[key], f"{seen.facts[key]} is now {now.facts[key]}"
        return True

    @precondition(lambda self: self.readings)
    @rule(age=PICK, number=PICK, statement=STATEMENTS)
    def rely_on_a_reading(self, age, number, statement):
        reading = pick(self.readings, age)
        if keys := [key for key in self.facts if key in reading.fact_revisions]:
            self.passes(reading, statement, pick(keys, number))
            self.expect()

    @with_facts
    @rule(
        number=PICK,
        statement=STATEMENTS,
        before=st.booleans(),
        after=st.booleans(),
        then_sync=st.booleans(),
    )
    def rely_beside_an_outside_writer(self, number, statement, before, after, then_sync):
        """It may write on each side of the read, and memcli may see that only later."""
        self.sync()
        now = pick(self.facts.values(), number)
        for is_writing, moment in ((before, "before"), (after, "after")):
            if is_writing:
                now = now._replace(category=f"{moment}-{next(self.numbers)}")
                save(self.path, changed(load(self.path), now.id, category=now.category))
            if moment == "before":
                self.read_numbers()
        if then_sync:
            self.memory.sync()
            self.expect({now.id: [now]})  # a refusal may add a revision that changes nothing
        if not self.passes(self.readings[-1], statement, now.id):
            assert statement != "if_match" or after
            self.read_numbers()
            if not self.passes(refused := self.readings[-1], statement, now.id):
                # After a restore, the new number may be one that the fact has had before.
                assert statement == "if_fact_revision" and then_sync
                self.read_numbers()
                assert self.readings[-1].fact_revisions[now.id] > refused.fact_revisions[now.id]
                assert self.passes(self.readings[-1], statement, now.id)
        self.expect({now.id: [now]})

    @rule(text=one_of((*TEXTS, *SIDE_TEXTS, *LITERALS, "matters")))
    def trace(self, text):
        files = filter(None, tree(self.folder).values())
        is_there = any(fold(text) in fold(raw.decode(errors="replace")) for raw in files)
        assert execute(["trace", text, "--strict", "--file", str(self.path)]) == is_there

    # Time, and what is on disk.

    @rule(minutes=one_of([1, 16]))
    def time_passes(self, minutes):
        self.sync()
        self.model.now += 60 * minutes + 0.1

    @rule()
    def sync(self):
        if not self.is_synced:
            self.memory.sync()
            self.is_synced = True
            self.expect()
        stored = {found["id"]: found["content"] for found in load(self.path)["facts"]}
        assert stored == {key: version.text for key, version in self.facts.items()}
        self.no_forgotten_text_is_on_disk()

    @invariant()
    def no_forgotten_text_is_on_disk(self):
        allowed = self.model.may_be_on_disk()
        for name, raw in tree(self.folder).items() if self.is_synced else ():
            found = set(re.findall(ANY_TEXT, (raw or b"").decode(errors="replace")))
            assert found <= allowed, f"{name} has {found - allowed}"

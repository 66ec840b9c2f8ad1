"""The topic model: a growing vocabulary, topics with lasting ids, and scores on held-out text."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self, TypedDict

import numpy as np
import polars as pl
from scipy import sparse

from ...core.array import Array
from ...core.errors import InputError
from ...core.extras import need_gensim
from ...core.types import Json
from ...learners.identities import Identities, IdentitiesState, match_greedily
from ...learners.lda import topic_scores as scores
from ...learners.lda.gensim_topics import GensimHdp, GensimLda, as_lda_model
from ...learners.lda.rounds import count_rounds
from ...learners.lda.topic_count import choose_topic_count
from ...learners.lda.topics import Inference, RehearsingTopics, Topics, moved_rows
from ...learners.seen_rows import SeenRows
from ...sources.columns.arrays import list_column, matrix_columns
from ...sources.reader import Chunk
from ..agreement import agreement
from ..base import Model, Predictions
from ..blocks import Blocks
from ..drift import Profile
from ..encoders.text.encoder import MOST_DESCRIBED, TextEncoder
from ..gate import Losses, Objection
from ..packed_frames import array_to_frame, frame_to_array
from ..samples import Samples
from ..windows import Given, given_rows
from .description import describe_topics
from .junk import junk_objection
from .lexicon import Lexicon, LexiconState, pruning_limits
from .rounds import BlockCorpus, ScoredRounds, hash_documents
from .timeline import shares_over_time
from .vocabulary import Vocabulary

_HDP_LIMIT = 50
# Limits on `likeness`.
_SAME_TOPIC = 0.6
_UNCHANGED = 0.85
_HELD_OUT = {
    "new": "of this run's documents before they were learned",
    "all": "documents before they were learned again, starting from the live version's topics",
    "changed": "of this run's documents before they were learned in their present form",
}


class RunScores(TypedDict):
    given: Given
    held_out: int
    perplexity: float | None
    bound: float | None
    served_perplexity: float | None
    # How many new documents the served perplexity is of, if not those that were held out.
    served: int
    # By topic, its share of the run's words.
    shares: list[float]
    new_terms: int


class TopicsState(TypedDict):
    keys: Array
    words: list[str]
    lexicon: LexiconState
    # The state of the engine's `Topics`.
    topics: Mapping[str, Any]
    identities: IdentitiesState
    # A packed frame: the terms of the documents that the learner is still refining.
    rehearsed: Array
    choice: Json
    run: RunScores
    seen: Array


_NO_SCORES: RunScores = {
    "given": "new",
    "held_out": 0,
    "perplexity": None,
    "bound": None,
    "served_perplexity": None,
    "served": 0,
    "shares": [],
    "new_terms": 0,
}


class TopicsModel(Model):
    encoder_class = TextEncoder
    encoder: TextEncoder

    def __init__(self, encoder: TextEncoder, state: TopicsState | None) -> None:
        super().__init__(encoder, state)
        settings, self._state = self.settings, state
        self.vocabulary = (
            Vocabulary(state["keys"], state["words"]) if state else Vocabulary(np.empty(0), [])
        )
        self.identities = Identities(state["identities"] if state else None)
        self._choice: Json = state["choice"] if state else {}
        self._run = state["run"] if state else _NO_SCORES.copy()
        stored: Any = state["topics"] if state else None
        self._measured: tuple[pl.DataFrame, Any, Array, Array] | None = None
        self._forebear: Self | None = None
        self._seen = SeenRows(state["seen"] if state else None)
        self.topics: Topics
        if settings.method == "hdp":
            self.topics = GensimHdp(settings.seed, stored)
        elif settings.engine == "gensim":
            self.topics = GensimLda(settings.seed, settings.workers, stored)
        else:
            self.topics = RehearsingTopics(len(self.vocabulary), settings.seed, stored)

    @cached_property
    def lexicon(self) -> Lexicon:
        stored = self._state["lexicon"] if self._state else None
        return Lexicon(self.settings.max_terms, self.encoder.is_classic, stored)

    @cached_property
    def _rehearsed(self) -> pl.DataFrame:
        if self._state:
            return array_to_frame(self._state["rehearsed"])
        return pl.DataFrame(schema={"keys": pl.List(pl.UInt64)})

    def _inference(self) -> Inference:
        return Inference(self.topics.word_chances(), self.topics.alpha)

    inference = cached_property(_inference)

    def begin_run(self) -> None:
        self.identities.events = []
        self._run = {**_NO_SCORES, "shares": [0.0] * len(self.identities.ids)}

    def inherit(self, live: Self) -> None:
        self.vocabulary, self._choice = live.vocabulary, live._choice
        self.identities = live.identities.successor()
        self.topics.start_from(live.topics)

    def succeed(self, live: Self) -> None:
        self.identities, self._forebear = live.identities.successor(), live

    def learn(self, blocks: Blocks, samples: Samples, live: Self | None) -> None:
        if not blocks.rows:
            return
        self._run["given"] = given_rows(samples, self._run["given"])
        self._measured, is_first = None, not self.lexicon.n_documents
        random = np.random.default_rng([self.settings.seed, self.lexicon.n_documents])
        forebear, self._forebear = self._forebear or self, None
        before, known_before = self.vocabulary, forebear.vocabulary
        chances_before, names_before = forebear.topics.word_chances(), forebear._short_names()
        n_keys = self._survey(parts := blocks.parts(self.workers.count))
        sources = before.numbers_of(self.vocabulary)
        self.topics.move_words(sources)
        n_topics = self._topic_count(samples)
        # About half of a document's keys are entries; the others repeat, or are rare or breaks.
        n_rounds = count_rounds(-(-n_keys // 2), blocks.rows, n_topics)
        corpus = BlockCorpus(self.vocabulary, n_rounds, int(random.integers(2**32)))
        rounds = ScoredRounds(self.topics, corpus, n_topics, self._rehearsed, random, is_first)
        rounds.learn_all(parts, self.workers)
        unseen = self._unseen(rounds.held, parts)
        if len(self.topics.alpha):
            self.inference = self._inference()
            self._score(unseen, samples, live)
        rounds.learn(rounds.held, explore=False)
        self._rehearsed = rounds.rehearsed
        if not len(self.topics.alpha):
            raise InputError("These documents share no terms, so they have no topics. Add more.")
        self.inference = self._inference()
        places = known_before.numbers_of(self.vocabulary)
        self._follow(moved_rows(chances_before, places), names_before)
        counts = self.vocabulary.counts(rounds.probe)
        self._run["shares"] = (
            counts.sum(axis=1) @ self.inference.mixtures(counts) / max(1, counts.sum())
        ).tolist()
        self._run["new_terms"] = int((sources < 0).sum())

    def _survey(self, parts: list[Blocks]) -> int:
        """Count the new documents' terms, and choose the vocabulary. Returns their keys' count."""
        before = self.lexicon.n_keys
        self.workers.feed(self.lexicon, Lexicon.add, parts)
        n_keys = self.lexicon.n_keys - before
        self.vocabulary = self.lexicon.vocabulary()
        if len(self.vocabulary) < 2:
            least, most = pruning_limits(self.lexicon.n_documents, self.encoder.is_classic)
            ceiling = f" and at most {most:.0f}" * self.encoder.is_classic
            way_out = (
                "leave out --recipe classic"
                if self.encoder.is_classic
                else "check --text and --format"
            )
            raise InputError(
                f"{self.lexicon.n_documents:,} documents give too few terms for topics, in the "
                f'column "{self.encoder.text_column}". A term is a word between spaces or '
                f"punctuation, in at least {least} of them{ceiling}. Add documents, or {way_out}."
            )
        return n_keys

    def _topic_count(self, samples: Samples) -> int:
        """With "auto", chosen again whenever the documents have doubled."""
        wanted, seen = self.settings.topics, self.lexicon.n_documents
        if wanted != "auto":
            return int(wanted)
        if self.settings.method == "hdp":
            return _HDP_LIMIT
        can_change = self.settings.engine == "native" or not self._choice
        if can_change and seen >= 2 * (self._choice["documents"] if self._choice else 0):
            counts = self.vocabulary.counts(self.encoder.joined(samples.current))
            chosen, curve = choose_topic_count(counts, self.settings.seed)
            self._choice = {"topics": chosen, "documents": seen, "curve": curve}
        return int(self._choice["topics"])

    def _unseen(self, held: pl.DataFrame, parts: list[Blocks]) -> pl.DataFrame:
        """One of each held-out document of which no copy has been learned, now or earlier."""
        distinct, firsts, n_held = np.unique(
            hash_documents(held), return_index=True, return_counts=True
        )
        is_unseen, n_given = self._seen.meet(distinct), np.zeros(len(distinct), int)
        for hashes in self.workers.map(_hash_part, parts):
            self._seen.meet(hashes)
            places = np.searchsorted(distinct, hashes[np.isin(hashes, distinct)])
            n_given += np.bincount(places, minlength=len(distinct))
        return held.filter(np.isin(np.arange(held.height), firsts[is_unseen & (n_given == n_held)]))

    def _score(self, held: pl.DataFrame, samples: Samples, live: Self | None) -> None:
        run, unseen = self._run, held if samples.are_all_new else samples.new
        run["held_out"], run["perplexity"] = held.height, self.perplexity(held)
        run["bound"] = scores.bound_per_word(
            self.topics, self.vocabulary.counts(held), self.lexicon.n_documents
        )
        run["served_perplexity"] = live.perplexity(unseen) if live else None
        run["served"] = 0 if samples.are_all_new else unseen.height

    def perplexity(self, block: pl.DataFrame) -> float | None:
        return (
            scores.perplexity(self.inference, *self.vocabulary.halves(block))
            if len(block)
            else None
        )

    def _short_names(self) -> list[str]:
        if not self.topics.counts.size:
            return []
        tops = scores.top_words(self.topics.counts, 3)
        return [", ".join(self.vocabulary.words[word] for word in top) for top in tops]

    def _follow(self, chances_before: Array, names_before: list[str]) -> None:
        """Carry each id over to the topic that continues it, and note what became of the others."""
        likeness = scores.likeness(chances_before, self.inference.word_chances)
        matches, ids_before = match_greedily(likeness, _SAME_TOPIC), self.identities.ids
        self.identities.follow(matches, self.first_free_id)
        ids, names, events = self.identities.ids, self._short_names(), self.identities.events
        for place, old in enumerate(matches if ids_before else ()):
            if old < 0:
                events.append({"event": "born", "id": ids[place], "detail": names[place]})
            elif likeness[old, place] < _UNCHANGED:
                events.append(
                    {
                        "event": "changed",
                        "id": ids[place],
                        "detail": f"was {names_before[old]}; now {names[place]}",
                    }
                )
        for old in sorted(set(range(len(ids_before))) - set(matches)):
            detail = (
                f"was {names_before[old]}; the nearest is now topic {ids[likeness[old].argmax()]}"
            )
            events.append({"event": "faded", "id": ids_before[old], "detail": detail})

    def _sampled(self, samples: Samples) -> tuple[pl.DataFrame, Any, Array, Array]:
        """The even sample, its counts and mixtures, and each topic's coherence in it."""
        if self._measured is None:
            self._measured = self._measure(self.encoder.joined(samples.current))
        return self._measured

    def _measure(self, sample: pl.DataFrame) -> tuple[pl.DataFrame, Any, Array, Array]:
        counts = self.vocabulary.counts(sample := sample.head(MOST_DESCRIBED))
        coherences = scores.coherences(
            scores.top_words(self.topics.counts), sparse.csr_array(counts)
        )
        return sample, counts, self.inference.mixtures(counts), coherences

    def metrics(self, samples: Samples) -> Json:
        sample, counts, mixtures, coherences = self._sampled(samples)
        tops, run = scores.top_words(self.topics.counts, 25), self._run
        metrics: Json = {
            "perplexity": run["perplexity"],
            "served_perplexity": run["served_perplexity"],
            "bound": run["bound"],
            "coherence": float(coherences.mean()),
            "diversity": len(np.unique(tops)) / tops.size,
            "window": f"{run['held_out']:,} {_HELD_OUT[run['given']]} (perplexity, bound), "
            + f"{run['served']:,} new ones (served perplexity), " * (run["served"] > 0)
            + f"and a sample of {sample.height:,} of all (the rest)",
        }
        if "truth" in sample.columns and self.settings.truth:
            has_words = counts.sum(axis=1) > 0
            found = agreement(sample["truth"].filter(has_words), mixtures.argmax(axis=1)[has_words])
            metrics["nmi"] = found.get("v_measure")
        return metrics

    def describe(self, samples: Samples) -> Json:
        sample, counts, mixtures, coherences = self._sampled(samples)
        ids, order = self.identities.ids, np.argsort(self.identities.ids)
        topics = describe_topics(
            self.topics, self.vocabulary.words, sample, mixtures, counts.sum(axis=1)
        )
        summary = {
            "text": self.encoder.text_column,
            "terms": len(self.vocabulary),
            "new_terms": self._run["new_terms"],
            "topics": [
                {
                    "id": ids[at],
                    **topics[at],
                    "run_share": self._run["shares"][at],
                    "coherence": float(coherences[at]),
                }
                for at in order
            ],
            "events": self.identities.events,
            "next_id": self.identities.next_id,
        }
        if self._choice:
            summary["choice"] = self._choice
        if "date" in sample.columns:
            summary["timeline"] = shares_over_time(sample["date"].to_list(), mixtures[:, order])
        return summary

    def predict(self, chunk: Chunk, explain: bool) -> Predictions:
        counts = self.vocabulary.counts(self.encoder.encode_chunk(chunk))
        mixtures, ids = self.inference.mixtures(counts), np.array(self.identities.ids)
        chosen = pl.Series("topic", ids[mixtures.argmax(axis=1)])
        # A document with no known word has only the prior's mixture, and no topic of its own.
        if len(unknown := np.flatnonzero(np.diff(counts.indptr) == 0)):
            chosen.scatter(unknown, None)
        order = np.argsort(ids)
        columns = [chosen, *matrix_columns(mixtures[:, order], [f"topic_{n}" for n in ids[order]])]
        if explain:
            columns.append(self._telling_words(counts, mixtures))
        return Predictions(pl.DataFrame(columns))

    def _telling_words(self, counts: Any, mixtures: Array) -> pl.Series:
        reasons = []
        for row, mixture in enumerate(mixtures):
            span = slice(counts.indptr[row], counts.indptr[row + 1])
            words, shares = (
                counts.indices[span],
                self.inference.word_chances[counts.indices[span]] * mixture,
            )
            pull = counts.data[span] * shares[:, mixture.argmax()] / shares.sum(axis=1)
            reasons.append(
                "; ".join(self.vocabulary.words[w] for w in words[np.argsort(-pull)[:5]])
            )
        return pl.Series("why_topic", reasons, dtype=pl.String)

    def profile(self, block: pl.DataFrame) -> Profile:
        counts, words = (
            self.vocabulary.counts(self.encoder.joined(block)),
            pl.Series(self.vocabulary.words),
        )
        numbers = list_column("words", counts.indptr, counts.indices)
        return Profile(
            words={
                "documents": numbers.list.eval(
                    pl.element().replace_strict(pl.int_range(len(words), eager=True), words)
                )
            }
        )

    def losses(self, live: Self, block: pl.DataFrame) -> dict[str, Losses]:
        """Of the second half of each document from its first, in the live version's terms."""
        block = block.head(1000)
        given, rest = live.vocabulary.halves(block)
        # A term that this model lacks counts as one of its rarest.
        sources = self.vocabulary.numbers_of(live.vocabulary)
        chances = self.inference.word_chances
        moved = np.where(sources[:, None] < 0, chances.min(axis=0), chances[sources])
        ours = Inference(moved / moved.sum(axis=0), self.topics.alpha)
        words = rest.sum(axis=1)
        words = np.where(words > 0, words, np.nan)
        both = (scores.completion_losses(each, given, rest) for each in (live.inference, ours))
        return {"log loss per word": Losses(*(each / words for each in both))}

    def objection(self, live: Self, samples: Samples) -> Objection | None:
        return junk_objection(self, live, samples)

    def arrays(self) -> dict[str, Array]:
        order = np.argsort(self.identities.ids)
        found = {
            "word_chances": self.inference.word_chances.T[order],
            "alpha": self.topics.alpha[order],
        }
        return {
            "ids": np.sort(self.identities.ids),
            "words": np.array(self.vocabulary.words),
            **found,
        }

    def library_object(self) -> Any:
        """gensim's topic numbers count the topics in the order of their ids."""
        need_gensim("Exporting a topic model")
        order = np.argsort(self.identities.ids)
        return as_lda_model(
            self.topics.counts[:, order],
            self.topics.alpha[order],
            self.topics.eta,
            self.vocabulary.words,
        )

    def to_state(self) -> TopicsState:
        return {
            "keys": self.vocabulary.keys,
            "words": self.vocabulary.words,
            "lexicon": self.lexicon.to_state(),
            "topics": self.topics.to_state(),
            "identities": self.identities.to_state(),
            "rehearsed": frame_to_array(self._rehearsed),
            "choice": self._choice,
            "run": self._run,
            "seen": self._seen.to_state(),
        }


def _hash_part(part: Blocks) -> Array:
    numbers = np.flatnonzero(part.sizes).tolist()
    return np.concatenate([hash_documents(part.read(number, ["keys"])) for number in numbers])


MODEL = TopicsModel

"""Topics.

Every engine gets the same counts: 20 Newsgroups by the classic recipe, and, as short texts, the
distinct comments of English Wikipedia's 2024 edits by the default one. Perplexity is of the second
half of each test document given the first, by one routine for all; NPMI is over the training
documents. `OnlineLDA` and tomotopy (200 iterations) are the mean of three seeds. The target is met
if perplexity is no worse and NPMI at most 0.01 lower. Preprocessing leaves out loading WordNet on
both sides. The large corpora are 60-word stretches of the newsgroup posts, through the whole chain
in a process of their own, at K=100.
"""

import sys
import warnings

import numpy as np
import polars as pl
import tomotopy
from gensim.matutils import Sparse2Corpus

from headrace.learners import OnlineLDA
from headrace.learners.lda.topic_scores import coherences, perplexity, top_words
from headrace.learners.lda.topics import Inference
from headrace.models import load
from headrace.sources.reader import Chunk

from . import topics_peers as peers
from .common import (
    DATA,
    HEADRACE,
    Row,
    chain,
    chain_in_process,
    command,
    memory_rows,
    scratch,
    speed_row,
    timed,
)
from .texts import stretches

TRAIN = DATA / "20news-train.jsonl.gz"


class Corpus:
    def __init__(self, name, train, test, folder, **options):
        pl.DataFrame({"text": train}).write_parquet(path := folder / f"{name}.parquet")
        chain("topics", path, folder / f"{name}.db", **options)
        model = load("model", folder / f"{name}.db").model

        def built(texts):
            return model.encoder.encode(pl.DataFrame({"text": texts}), False).frame

        self.name, self.counts = name, model.vocabulary.counts(built(train))
        self.halves = model.vocabulary.halves(built(test))

    def quality(self, weights, alpha):
        chances = (weights / weights.sum(axis=1, keepdims=True)).T
        fit = perplexity(Inference(chances, alpha), *self.halves)
        return fit, coherences(top_words(chances), self.counts).mean()

    def ours(self, k, seed):
        seconds, model = timed(lambda: OnlineLDA(k, random_state=seed).fit(self.counts), 2)
        return seconds, *self.quality(model.components_, model.doc_topic_prior_)

    def tomotopy(self, k, seed):
        model = tomotopy.LDAModel(k=k, seed=seed)
        for document in Sparse2Corpus(self.counts, documents_columns=False):
            if document:
                model.add_doc([str(word) for word, count in document for _ in range(int(count))])
        with warnings.catch_warnings(action="ignore"):
            seconds = timed(lambda: model.train(200, workers=2))[0]
        weights = np.full((k, self.counts.shape[1]), 1e-7)
        weights[:, list(map(int, model.used_vocabs))] = [
            model.get_topic_word_dist(t) for t in range(k)
        ]
        return seconds, *self.quality(weights, np.array(model.alpha))

    def gensim(self):
        corpus = list(Sparse2Corpus(self.counts, documents_columns=False))
        words = {word: str(word) for word in range(self.counts.shape[1])}
        seconds, model = timed(lambda: peers.gensim_lda(corpus, words))
        return seconds, *self.quality(model.get_topics(), model.alpha)


def training(corpus):
    for k in (12, 100):
        ours = np.mean([corpus.ours(k, seed) for seed in range(3)], axis=0)
        rivals = [
            ("tomotopy", np.mean([corpus.tomotopy(k, seed) for seed in range(3)], axis=0), 10)
        ]
        for name, peer, target in rivals + (
            [("gensim, 50 passes", corpus.gensim(), 100)] if k == 12 else []
        ):
            notes = (f"perplexity {fit:.0f}, NPMI {npmi:.3f}" for _, fit, npmi in (ours, peer))
            row = speed_row(
                f"Training, {corpus.name}, K={k}", ours[0], name, peer[0], target, *notes
            )
            row.met = row.met and ours[1] <= peer[1] and ours[2] >= peer[2] - 0.01
            yield row


def instalments(posts, test, folder):
    """Through the whole chain, so that the vocabulary grows too."""

    def fit(name, rows, parts, k):
        for end in range(1, parts + 1):
            rows.head(rows.height * end // parts).write_ndjson(folder / "posts.jsonl")
            chain(
                "topics",
                folder / "posts.jsonl",
                folder / f"{name}{k}.db",
                topics=k,
                recipe="classic",
            )
        model = load("model", folder / f"{name}{k}.db").model
        return model.perplexity(model.encoder.encode_chunk(Chunk(test, {}, None, ())))

    for k in (12, 100):
        whole = fit("whole", posts, 1, k)
        shuffled = posts.sample(fraction=1, shuffle=True, seed=0)
        for name, rows, limit in (("shuffled", shuffled, 0.03), ("by newsgroup", posts, 0.1)):
            gap = (ours := fit(name, rows, 10, k)) / whole - 1
            what = f"Perplexity after ten instalments, {name}, K={k}"
            yield Row(
                what,
                f"{ours:.0f}",
                f"one fit: {whole:.0f}",
                f"{gap:+.1%}",
                f"{limit:.0%}",
                gap <= limit,
            )


def scaling(folder):
    runs = {}
    for count in (100_000, 1_000_000):
        stretches(count).select("text").write_csv(folder / "many.csv")
        runs[count] = chain_in_process(
            "topics", folder / "many.csv", folder / f"{count}.db", topics=100
        )
    yield from memory_rows("documents", runs, 1.5)


def run():
    posts, test = pl.read_ndjson(TRAIN), pl.read_ndjson(DATA / "20news-test.jsonl.gz")
    comments = pl.read_csv(DATA / "edits-2024-11-11.csv.gz").filter(wiki="enwiki")["comment"]
    comments = comments.drop_nulls().unique(maintain_order=True)
    is_test = np.arange(len(comments)) % 5 == 0
    with scratch() as folder:
        yield from training(
            Corpus("newsgroups", posts["text"], test["text"], folder, recipe="classic")
        )
        yield from training(
            Corpus("short texts", comments.filter(~is_test), comments.filter(is_test), folder)
        )
        runs = [chain("topics", TRAIN, folder / f"{n}.db", recipe="classic") for n in range(3)]
        ours = min(result["seconds"]["preprocess"] for result in runs)
        peers.plain_loop(["\n\nloading WordNet"])
        loop = timed(lambda: peers.plain_loop(posts["text"]))[0]
        yield speed_row("Classic preprocessing", ours, "the per-token loop", loop, 15)
        arguments = (HEADRACE, "topics", TRAIN, "--recipe", "classic", "--refit")
        ours = timed(lambda: command(*arguments, folder=folder), 3)[0]
        script = timed(lambda: command(sys.executable, "-P", peers.__file__, TRAIN, folder=folder))[
            0
        ]
        yield speed_row("Whole command, classic", ours, "the gensim script", script, 10)
        yield from instalments(posts, test, folder)
        yield from scaling(folder)

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import LatentDirichletAllocation

from headrace.learners import OnlineLDA
from headrace.learners.lda import rounds, topic_chunk, topic_scores, topics
from headrace.learners.lda.gensim_topics import GensimHdp, GensimLda
from headrace.learners.lda.topic_count import choose_topic_count
from headrace.learners.lda.topics import Inference
from headrace.storage.state_format import pack_state, unpack_state


def planted(n_topics=6, documents=900, seed=0, alpha=0.15):
    """Counts drawn from LDA itself, sorted by main topic, and the true topics."""
    random = np.random.default_rng(seed)
    truth = random.dirichlet(np.full(400, 0.05), n_topics)
    mixtures = random.dirichlet(np.full(n_topics, alpha), documents)
    mixtures = mixtures[mixtures.argmax(axis=1).argsort()]
    return sparse.csr_array(random.multinomial(60, mixtures @ truth).astype(np.float32)), truth


def worst_likeness(model, truth):
    found = model.components_ / model.components_.sum(axis=1, keepdims=True)
    likeness = np.sqrt(found) @ np.sqrt(truth).T
    return likeness[linear_sum_assignment(-likeness)].min()


@pytest.mark.parametrize("seed", range(3))
def test_recovers_planted_topics_and_their_prior_and_stops_early(seed):
    counts, truth = planted(seed=seed)
    model = OnlineLDA(6, random_state=seed).fit(counts)
    assert worst_likeness(model, truth) > 0.98
    assert model.doc_topic_prior_.mean() == pytest.approx(0.15, rel=0.35)
    assert model.n_iter_ < model.max_iter
    assert model.topics_.counts.sum() == pytest.approx(counts.sum(), rel=1e-3)


def test_fits_unseen_documents_at_least_as_well_as_scikit_learn():
    counts, _ = planted()
    theirs = LatentDirichletAllocation(6, random_state=0).fit(counts[::2])
    chances = (theirs.components_ / theirs.components_.sum(axis=1, keepdims=True)).T
    peer = topic_scores.perplexity(
        Inference(chances, np.full(6, 1 / 6)), *topic_scores.halves(counts[1::2])
    )
    assert OnlineLDA(6).fit(counts[::2]).perplexity(counts[1::2]) <= peer * 1.005


def test_a_seed_gives_the_same_topics_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(topic_chunk, "_WORTH_THREADS", 0)
    found = []
    for threads in "1234":
        monkeypatch.setenv("HEADRACE_THREADS", threads)
        found.append(OnlineLDA(20).fit(planted()[0]).components_)
    assert all(np.array_equal(found[0], other) for other in found[1:])


@pytest.mark.parametrize("seed", range(4))
def test_themes_that_arrive_in_turn_are_all_found_in_bounded_memory(monkeypatch, seed):
    monkeypatch.setattr(topics, "_REHEARSED_ENTRIES", 5000)
    counts, truth = planted(alpha=0.03, documents=1800, seed=seed)
    model = OnlineLDA(6)
    for rows in np.array_split(np.arange(1800), 9):
        model.partial_fit(counts[rows])
        assert model.topics_.rehearsed.nnz <= 5000
    # Over data seeds the worst topic scores 0.89 to 0.98. A lost theme scores far less.
    assert worst_likeness(model, truth) > 0.85
    model.components_[0] = model.components_[1]
    assert worst_likeness(model, truth) < 0.6
    assert model.topics_.counts.sum() == pytest.approx(counts.sum(), rel=1e-3)


def test_a_fit_in_many_chunks_is_as_good_as_in_one(monkeypatch):
    monkeypatch.setattr(rounds, "chunk_entries", lambda _: 4000)
    monkeypatch.setattr(topics, "_REHEARSED_ENTRIES", 2000)
    counts, truth = planted()
    model = OnlineLDA(6).fit(counts)
    assert worst_likeness(model, truth) > 0.97 and model.topics_.n_documents == 900
    assert model.topics_.counts.sum() == pytest.approx(counts.sum(), rel=1e-3)


def test_topics_keep_their_rows_when_more_of_the_same_arrives():
    counts, _ = planted()
    model = OnlineLDA(6).fit(counts[::2])
    before = model.transform(counts).argmax(axis=1)
    assert (
        model.partial_fit(counts[1::2]).transform(counts).argmax(axis=1) == before
    ).mean() > 0.97


def test_the_bound_equals_gensims(gensim):
    counts, _ = planted()
    ours = OnlineLDA(6).fit(counts).topics_
    theirs = gensim.models.LdaModel(
        num_topics=6, id2word=dict.fromkeys(range(400), ""), alpha=ours.alpha, eta=ours.eta
    )
    theirs.state.sstats[:] = ours.counts.T
    theirs.sync_state()
    expected = theirs.log_perplexity(
        list(gensim.matutils.Sparse2Corpus(counts[::9], documents_columns=False)), 900
    )
    assert topic_scores.bound_per_word(ours, counts[::9], 900) == pytest.approx(expected, rel=0.005)


def test_coherence_is_npmi_and_never_nan():
    present = sparse.csr_array(
        [[1, 1, 0, 1, 1, 0], [1, 0, 1, 1, 1, 0], [0, 0, 1, 1, 1, 0], [0, 0, 0, 1, 1, 0]]
    )
    found = topic_scores.coherences(np.array([[0, 1], [0, 2], [1, 2], [3, 4], [0, 5]]), present)
    assert found.tolist() == pytest.approx([np.log(2) / np.log(4), 0, -1, 1, -1])


@pytest.mark.parametrize("n_topics", [3, 6, 10])
def test_the_number_of_planted_topics_is_chosen(n_topics):
    corpora = (planted(n_topics, seed=seed, alpha=0.08)[0] for seed in range(3))
    chosen = [choose_topic_count(counts, 0)[0] for counts in corpora]
    assert np.median(chosen) == n_topics and np.ptp(chosen) <= 2


def test_the_gensim_engines_continue_as_gensim_itself_would(gensim):
    counts, _ = planted(documents=200)
    parts = [
        list(gensim.matutils.Sparse2Corpus(rows, documents_columns=False))
        for rows in (counts[::2], counts[1::2])
    ]
    ours, ours_hdp = GensimLda(0, 1, None), GensimHdp(0, None)
    for engine in (ours, ours_hdp):
        engine.update(counts[::2], 6, explore=False)
    words = dict.fromkeys(range(400), "")
    theirs = gensim.models.LdaModel(parts[0], 6, words, random_state=0, eval_every=None)
    theirs.random_state = np.random.RandomState(100)
    theirs.update(parts[1])
    ours = GensimLda(0, 1, unpack_state(pack_state(ours.to_state())))
    ours.update(counts[1::2], 6, explore=False)
    assert np.abs(ours.word_chances().T - theirs.get_topics()).sum(axis=1).max() < 0.1

    process = gensim.models.HdpModel(parts[0], words, T=6, random_state=0)
    process.m_D = 200
    process.update_chunk(parts[1])
    process.update_expectations()
    ours_hdp = GensimHdp(0, unpack_state(pack_state(ours_hdp.to_state())))
    ours_hdp.update(counts[1::2], 6, explore=False)
    gaps = np.abs(ours_hdp.to_state()["weights"].T - process.m_lambda)
    assert gaps.sum() < 0.02 * process.m_lambda.sum()

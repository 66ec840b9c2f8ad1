from datetime import date, timedelta

import nltk
import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.datasets import _twenty_newsgroups as mail
from sklearn.metrics import homogeneity_completeness_v_measure

from headrace.core.errors import InputError
from headrace.models import load
from headrace.models.agreement import agreement
from headrace.models.encoders.text import stemming
from headrace.models.encoders.text.cleaning import clean
from headrace.models.topics import lexicon
from headrace.models.topics.timeline import shares_over_time
from headrace.models.topics.view import _timeline
from headrace.storage import Store
from headrace.storage.upkeep import give_name
from support import THEMES, headrace, in_ci_only, real_data, tickets, write


def words_by_id(result):
    return {topic["id"]: topic["words"] for topic in result["model"]["topics"]}


def topic_with(result, word):
    return next(number for number, words in words_by_id(result).items() if word in words)


@pytest.fixture(scope="module")
def posts():
    return pl.read_ndjson(real_data("20news-train.jsonl.gz"))


@in_ci_only
def test_the_classic_recipe_token_for_token(learn, posts, gensim, monkeypatch):
    monkeypatch.setattr(nltk.data, "path", [folder := str(real_data("nltk_data"))])
    result = learn("topics", real_data("20news-train.jsonl.gz"), recipe="classic")
    assert result["model"]["terms"] == 3781
    assert -7.5 < result["metrics"]["bound"] < -7.0
    tokens = load("model").model.encoder.tokens
    (tablet,) = posts["text"].filter(posts["text"].str.contains("graphicsd tablet"))
    assert " ".join(tokens(tablet)) == (
        "help graphicsd tablet want connect quadra unfortun port mous help want tablet mous keyboard "
        "cours thank advanc"
    )
    stem, lemma = nltk.SnowballStemmer("english").stem, nltk.WordNetLemmatizer().lemmatize
    odd = posts["text"].filter(posts["text"].str.contains(r"[^\x00-\x7f]"))
    for post in [*posts["text"][::40], *odd]:
        body = mail.strip_newsgroup_quoting(
            mail.strip_newsgroup_footer(mail.strip_newsgroup_header(post))
        )
        words = [
            word
            for word in gensim.utils.simple_preprocess(body)
            if word not in gensim.parsing.preprocessing.STOPWORDS and len(word) > 3
        ]
        assert tokens(post) == [stem(lemma(word, "v")) for word in words]
    golf = headrace(
        "predict", "model", "Golf or tennis? Which is the best sport to play?", NLTK_DATA=folder
    )
    assert {"game", "team", "play"} <= set(
        words_by_id(result)[pl.read_csv(golf.stdout.encode())["topic"][0]]
    )


def test_the_classic_stop_words_are_gensims(gensim):
    assert (
        stemming.stop_words_of("english", is_classic=True) == gensim.parsing.preprocessing.STOPWORDS
    )


@given(st.text(st.characters(codec="utf-8") | st.sampled_from("_ 7aİ"), max_size=60))
@example("Ünïcode_x _hidden a2b ½² fifteen_letters sixteen__letters")
@settings(database=None, deadline=None, derandomize=True)
def test_classic_words_are_gensims(gensim, text):
    assert stemming.classic_words(text) == gensim.utils.simple_preprocess(text)


def test_without_wordnet_the_classic_recipe_says_how_to_supply_it(learn, monkeypatch):
    stemming._lemmatizer.cache_clear()
    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.setattr(nltk, "download", lambda *_, **__: False)
    with pytest.raises(InputError, match="NLTK_DATA"):
        learn("topics", write("t.csv", tickets(50)), recipe="classic")


def test_medicine_gets_a_topic_and_sport_keeps_its_ids_and_names(learn, posts):
    sport = learn(
        "topics", write("t.csv", posts.filter(pl.col("group").str.contains("sport"))), topics=6
    )
    give_name(Store(), "model", hockey := topic_with(sport, "hockey"), "Ice hockey")
    both = learn("topics", write("t.csv", posts.filter(group="sci.med"), append=True), topics=6)
    medical = topic_with(both, "patients")
    assert medical not in words_by_id(sport)
    assert {(e["event"], e["id"]) for e in both["model"]["events"]} >= {("born", medical)}
    assert len(words_by_id(both).keys() & words_by_id(sport).keys()) >= 4
    assert topic_with(both, "hockey") == hockey
    assert [t["name"] for t in both["model"]["topics"] if t["id"] == hockey] == ["Ice hockey"]
    faded = {e["id"] for e in both["model"]["events"] if e["event"] == "faded"}
    assert faded == words_by_id(sport).keys() - words_by_id(both).keys()


def test_words_are_real_phrases_are_joined_and_wrapping_is_stripped(learn):
    wrapped = pl.format(
        "From: Zed <zed@example.org>\nSubject: Zebra\n\n> quoted zombie\n<p>{} &amp; Acme</p>\n-- \nZorro",
        "body",
    )
    result = learn(
        "topics",
        write("t.csv", tickets(300).with_columns(body=wrapped)),
        topics=3,
        stop_word="refunds",
        truth="theme",
    )
    known = load("model").model.vocabulary.words
    assert {"battery", "credit card"} <= set(known) and not {"batteri", "refund", "amp"} & set(
        known
    )
    assert load("model").model.encoder.tokens(
        "From: a\nSubject: Zebra\n\n> zombie\n<b>Cables</b>\n-- \nZorro"
    ) == ["cabl"]
    assert result["metrics"]["nmi"] > 0.95


def test_another_language(learn):
    themes = [
        "die Häuser und das Haus mit dem Garten",
        "der Zug und die Züge am Bahnhof",
        "ein Brot mit Käse für uns",
    ]
    learn("topics", write("t.txt", "\n".join(themes * 15) + "\n"), topics=3, language="german")
    assert load("model").model.encoder.tokens("Die HÄUSER für den Zug") == ["haus", "zug"]


def test_few_documents_give_topics_or_a_message_and_empty_ones_keep_their_row(learn):
    assert len(learn("topics", write("t.csv", tickets(40)))["model"]["topics"]) == 12
    predicted = load("model").predict(pl.DataFrame({"body": ["", "battery charger", None, "qqq"]}))
    assert predicted["topic"].is_null().to_list() == [True, False, True, True]
    np.testing.assert_allclose(predicted.drop("topic").sum_horizontal(), 1)
    ((from_file, _),) = load("model").predict_source(write("new.csv", "body\nbattery\n\ncable\n"))
    assert from_file["topic"].is_null().to_list() == [False, True, False]
    with pytest.raises(InputError, match="too few terms"):
        learn("topics", write("u.csv", "text\n" + "it is so\n" * 40), "other", text="text")


def test_a_few_themes_with_few_words_are_not_pruned_away(learn):
    two = dict(list(THEMES.items())[1:])
    rows = tickets(1500, themes=two).with_columns(
        body=pl.col("body") + " " + pl.col("body").shuffle(0).over("theme")
    )
    assert learn("topics", write("t.csv", rows), topics=2, truth="theme")["metrics"]["nmi"] > 0.99


def test_the_text_column_is_not_guessed_between_two(learn):
    with pytest.raises(InputError, match="--text with one of: body, answer"):
        learn("topics", write("t.csv", tickets(50).with_columns(answer="body")))


def test_the_vocabulary_stays_bounded_and_takes_new_words(learn, monkeypatch):
    monkeypatch.setattr(lexicon, "_SPARE_TERMS", 20)
    monkeypatch.setattr(lexicon, "_HALF_LIFE", 30)
    for theme in THEMES:
        learn(
            "topics",
            write("t.csv", tickets(300).filter(theme=theme), append=True),
            topics=2,
            max_terms=12,
        )
    model = load("model").model
    assert len(model.vocabulary) == 12 and model.lexicon._tables["terms"][0].height <= 44
    assert len(set(model.vocabulary.words) & set(THEMES[theme])) >= 6


def test_auto_finds_the_themes_and_a_rising_one_shows(learn):
    rows = tickets(600)
    late = pl.when(theme="delivery").then(120).otherwise(0)
    days = [
        date(2026, 1, 1) + timedelta(days)
        for days in rows.select(late + pl.col("id") % 150).to_series()
    ]
    result = learn(
        "topics",
        write("t.csv", rows.with_columns(opened=pl.Series(days).dt.strftime("%d/%m/%Y"))),
        topics="auto",
    )
    model = result["model"]
    assert model["choice"]["topics"] == len(model["topics"]) == 3
    shares = np.array(model["timeline"]["shares"])[
        :, list(words_by_id(result)).index(topic_with(result, "parcel"))
    ]
    assert model["timeline"]["periods"][0] == "2026-01" and shares[0] < 0.1 and shares[-1] > 0.9


def test_dates_that_could_be_read_two_ways_are_not_guessed():
    assert "cannot be told" in shares_over_time(["01/02/2026", "03/04/2026"], np.eye(2))["problem"]


@pytest.mark.parametrize(
    "options", [{"engine": "gensim"}, {"engine": "gensim", "workers": 2}, {"method": "hdp"}]
)
@in_ci_only
def test_gensim_continues_through_the_same_chain(learn, gensim, options):
    rows = tickets(400)
    first = learn("topics", write("t.csv", rows[:300]), topics=6, truth="theme", **options)
    more = rows[300:].with_columns(pl.col("body").str.replace_all("parcel", "pallet"))
    second = learn("topics", write("t.csv", more, append=True), topics=6, truth="theme", **options)
    assert second["model"]["new_terms"] > 0 and second["metrics"]["nmi"] > 0.3
    before, after = (load("model", version=n).predict(rows)["topic"] for n in (first["version"], 2))
    assert (before == after).mean() > 0.7


def test_agreement_matches_scikit_learn():
    truth, groups = np.random.default_rng(0).integers(4, size=(2, 200))
    groups[:120] = truth[:120]
    found = agreement(pl.Series(truth).cast(pl.String), groups)
    assert list(found.values()) == pytest.approx(homogeneity_completeness_v_measure(truth, groups))


DAYS = pl.date_range(date(2026, 1, 1), date(2026, 3, 31), eager=True)


@pytest.mark.parametrize(
    "form", ["%a %d/%m/%Y", "01:17 %d/%m/%Y", "%d/%b/%y 01:17 AM", "%Y%m%d", "%m/%d/%y", "%d.%m.%y"]
)
def test_any_spelling_of_dates_gives_the_same_timeline(form):
    mixtures = np.random.default_rng(0).dirichlet([1, 1], len(DAYS))
    found, expected = (DAYS.dt.strftime(each).to_list() for each in (form, "%Y-%m-%d"))
    assert shares_over_time(found, mixtures) == shares_over_time(expected, mixtures)


def test_dates_with_the_year_first_or_a_foreign_month_give_the_cause():
    def problem(cells):
        return shares_over_time(cells.to_list(), np.ones((len(DAYS), 2)))["problem"]

    assert "year may come first" in problem(DAYS.dt.strftime("%y-%m-%d"))
    assert "01 Mär 2026" in problem(DAYS.dt.strftime("%d %b %Y").str.replace("Mar", "Mär"))


def test_one_document_in_the_last_period_does_not_decide_what_rises():
    cells = ["2026-01-05"] * 40 + ["2026-02-05"] * 40 + ["2026-03-01"]
    timeline = shares_over_time(cells, np.array([[0.7, 0.3]] * 40 + [[0.4, 0.6]] * 40 + [[1, 0]]))
    topics = [{"id": n, "name": name} for n, name in enumerate(["falls", "rises"])]
    assert _timeline(timeline, topics)[0].rows == [[1, "rises", "30.0%", "57.8%"]]


def test_a_mail_loses_what_it_replies_to_and_keeps_what_someone_said():
    text = "The app says: card declined\n\nOn Monday, support wrote:\n> Try again"
    assert clean(pl.Series([text]), ["mail"], False)[0].strip() == "The app says: card declined"

"""nltk's WordNet lemmatizer for verbs, without the two seconds that loading the rest takes."""

import contextlib
import io
from typing import Any, ClassVar

import nltk
from nltk.corpus.reader.wordnet import ADJ, VERB, WordNetCorpusReader
from nltk.corpus.util import LazyCorpusLoader

from ...core.errors import InputError


class _Verbs(WordNetCorpusReader):
    # The reader takes it for granted that it has adjectives.
    _FILEMAP: ClassVar[dict[str, str]] = {ADJ: "adj", VERB: "verb"}

    def _scan_satellites(self) -> None:
        self.satellite_offsets: set[int] = set()

    def map_wn(self, version: str = "wordnet") -> None:
        """Maps between WordNet's versions are for other languages."""


class VerbLemmatizer:
    def __init__(self) -> None:
        try:
            self._forms = _open()
        except LookupError:
            with (
                contextlib.redirect_stdout(io.StringIO()),
                contextlib.redirect_stderr(io.StringIO()),
            ):
                fetched = nltk.download("wordnet", quiet=True)
            if not fetched:
                raise InputError(
                    "The classic recipe needs WordNet, which could not be downloaded. Run `python "
                    "-m nltk.downloader -d DIR wordnet` where there is a network, copy DIR here, "
                    "and set NLTK_DATA to it."
                ) from None
            self._forms = _open()

    def __call__(self, word: str) -> str:
        """As `WordNetLemmatizer().lemmatize(word, "v")`."""
        lemma: str = min(self._forms(word, VERB), key=len, default=word)
        return lemma


def _open() -> Any:
    return LazyCorpusLoader("wordnet", _Verbs, omw_reader=object())._morphy

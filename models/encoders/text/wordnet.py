"""nltk's WordNet lemmatizer for verbs. WordNet is downloaded on first use."""

import contextlib
import io

import nltk

from ....core.errors import InputError
from .nltk_internals import open_verbs


class VerbLemmatizer:
    def __init__(self) -> None:
        try:
            self._forms = open_verbs()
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
            self._forms = open_verbs()

    def __call__(self, word: str) -> str:
        """As `WordNetLemmatizer().lemmatize(word, "v")`."""
        return min(self._forms(word), key=len, default=word)

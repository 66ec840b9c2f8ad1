"""Everything that leans on how nltk is made. Each part spares a run a second or two."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import ClassVar

# nltk tries these for parts of it that we never use, and does without them if they fail.
_UNUSED = ("sklearn", "scipy.stats")


def import_nltk_lightly() -> None:
    """Only for a process that is ours alone, since those parts of nltk then do not work."""
    hidden = [name for name in _UNUSED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("nltk")
    finally:
        for name in hidden:
            del sys.modules[name]


def open_verbs() -> Callable[[str], list[str]]:
    """Gives a verb's base forms, and loads no more of WordNet than that takes."""
    from nltk.corpus.reader.wordnet import ADJ, VERB, WordNetCorpusReader
    from nltk.corpus.util import LazyCorpusLoader

    class Verbs(WordNetCorpusReader):
        # The reader takes it for granted that it has adjectives.
        _FILEMAP: ClassVar[dict[str, str]] = {ADJ: "adj", VERB: "verb"}

        def _scan_satellites(self) -> None:
            self.satellite_offsets: set[int] = set()

        def map_wn(self, version: str = "wordnet") -> None:
            """Maps between WordNet's versions are for other languages."""

    forms = LazyCorpusLoader("wordnet", Verbs, omw_reader=object())._morphy
    return lambda word: forms(word, VERB)

"""The settings of `headrace topics`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...core.extras import need_gensim
from ..dask_settings import DaskSettings

Language = Literal[
    "arabic", "danish", "dutch", "english", "finnish", "french", "german", "hungarian", "italian",
    "norwegian", "portuguese", "romanian", "russian", "spanish", "swedish",
]  # fmt: skip


class TopicsSettings(DaskSettings):
    """Find the topics of a growing pile of text."""

    kind = "topics"
    fixed = (
        *DaskSettings.fixed,
        "text",
        "topics",
        "recipe",
        "language",
        "stop_word",
        "strip",
        "engine",
        "method",
    )

    text: str | None = None
    """The column of text. By default, the one that clearly is."""
    topics: Annotated[int, Field(ge=1, le=500)] | Literal["auto"] = 12
    """The number of topics, or auto."""
    recipe: Literal["default", "classic"] = "default"
    """Choose classic for the textbook preprocessing, with WordNet."""
    language: Language = "english"
    """The language of the stemmer and the stop words."""
    stop_word: list[str] = Field([])
    """One more word to drop."""
    strip: Literal["auto", "mail", "html", "both", "none"] = "auto"
    """What to remove first: mail's headers, quotes and signatures, or HTML."""
    max_terms: int = Field(20_000, ge=10, le=200_000)
    """The most terms in the vocabulary."""
    date: str | None = None
    """A column of dates, to show topics over time. By default, the only one."""
    truth: str | None = None
    """A column of known groups, to score the topics against."""
    engine: Literal["native", "gensim"] = "native"
    """Whose implementation learns."""
    method: Literal["lda", "hdp"] = "lda"
    """hdp is gensim's hierarchical Dirichlet process, for which --topics is an upper limit."""
    workers: int = Field(1, ge=1, le=64)
    """With the gensim engine, more than 1 runs LdaMulticore."""

    @model_validator(mode="after")
    def _classic_is_english(self) -> Self:
        if self.recipe == "classic" and self.language != "english":
            raise ValueError("The classic recipe is for English. Leave out --recipe or --language.")
        return self

    def need_extras(self) -> None:
        super().need_extras()
        if self.method == "hdp":
            need_gensim("--method hdp")
        elif self.engine == "gensim":
            need_gensim("--engine gensim")

"""The few rows by which a run is scored, described and judged."""

from abc import ABC, abstractmethod

import polars as pl


class Samples(ABC):
    """Each is encoded on first use, is in random order, and may be empty."""

    # How many rows the candidate has once the run is done, and how many before this slice.
    n_current: int
    n_earlier: int
    # How many of the whole run's rows are new, and how many replace others.
    n_new: int
    n_changed: int
    # Whether the live version has learned none of the rows given to `learn`, in any form.
    are_all_new: bool
    # Whether the candidate started afresh, and so need not have learned the trusted rows.
    is_refit = False

    @property
    @abstractmethod
    def current(self) -> pl.DataFrame:
        """An even sample of the rows that the candidate has once the run is done."""

    @property
    @abstractmethod
    def earlier(self) -> pl.DataFrame:
        """An even sample of the rows that the candidate had before this slice, to rehearse."""

    @property
    @abstractmethod
    def trusted(self) -> pl.DataFrame:
        """Rows of the live version that this run left alone: an even sample, and the latest."""

    @property
    @abstractmethod
    def latest(self) -> pl.DataFrame:
        """The last few rows that the live version learned."""

    @property
    @abstractmethod
    def new(self) -> pl.DataFrame:
        """An even sample of this run's new rows."""

    @property
    @abstractmethod
    def changed(self) -> pl.DataFrame:
        """An even sample of this run's changed rows, as they are now."""

    @property
    @abstractmethod
    def replaced(self) -> pl.DataFrame:
        """An even sample of the old forms of changed rows, as far as they were kept."""

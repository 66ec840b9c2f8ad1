"""One flow for each kind of model."""

from .chain import chain_flow

learn_edits = chain_flow("edits")
learn_classifier = chain_flow("classify")
learn_topics = chain_flow("topics")

"""One flow for each kind of model, and one that delivers predictions."""

from ..tasks.predicting import SCORING_STEPS
from .chain import chain_flow

learn_edits = chain_flow("edits")
learn_classifier = chain_flow("classify")
learn_components = chain_flow("pca")
learn_clusters = chain_flow("cluster")
learn_topics = chain_flow("topics")
predict_rows = chain_flow("predict", SCORING_STEPS.run)

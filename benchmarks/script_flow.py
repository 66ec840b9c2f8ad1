"""A peer's script as a Prefect flow of five tasks: `script_flow.py PEER SOURCE`, or `serve`."""

import pickle
import sys
from pathlib import Path

import scripts
from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

step = task(cache_policy=NO_CACHE)


def keep(peer, predictions):
    Path("model.pickle").write_bytes(pickle.dumps(peer))
    create_markdown_artifact(f"![]({scripts.chart(predictions.to_series(-1).rank())})", "report")


@flow
def learn(name: str, source: str):
    peer, table = getattr(scripts, name)(), step(scripts.read)(source)
    step(peer.fit)(quote(step(peer.encode)(quote(table))), quote(table))
    step(keep)(quote(peer), step(peer.predict)(quote(table.head(100))))


if __name__ == "__main__":
    learn.serve("peer") if sys.argv[1] == "serve" else learn(*sys.argv[1:])

"""PyKEEN's RotatE with its default model and training settings, on one thread. It runs in an environment of its own.

python pykeen_rotate.py FOLDER EPOCHS
"""

import json
import sys
import time
from pathlib import Path

import torch
from pykeen.pipeline import pipeline
from pykeen.triples import TriplesFactory


def main(folder: Path, epochs: int) -> None:
    torch.set_num_threads(1)
    train = TriplesFactory.from_path(folder / "train.txt")
    names = {"entity_to_id": train.entity_to_id, "relation_to_id": train.relation_to_id}
    valid, test = (TriplesFactory.from_path(folder / f"{part}.txt", **names) for part in ("valid", "test"))
    began = time.process_time()
    result = pipeline(
        training=train, validation=valid, testing=test, model="RotatE", epochs=epochs, random_seed=0, use_tqdm=False
    )
    seconds = time.process_time() - began
    print(json.dumps({"seconds": seconds, "mrr": result.get_metric("both.realistic.inverse_harmonic_mean_rank")}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))

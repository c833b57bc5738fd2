"""What can be asked of the trainers. Settings check themselves when made."""

from dataclasses import dataclass
from typing import Literal

from kinemap.core import limits
from kinemap.core.limits import within

WINDOW = 100
EPOCHS = 1000
NEGATIVE_SAMPLES = 100
WORKERS = 64


@dataclass(frozen=True)
class TrainSettings:
    trainer: Literal["cooccurrence", "skip-gram", "cbow"] = "cooccurrence"
    dimensions: int = 64
    window: int = 5  # events on each side
    min_count: int = 1  # rarer tokens are taken out of the log, and get no vector
    # The rest are for skip-gram and CBOW only, and their defaults are gensim's.
    epochs: int = 5
    negative: int = 5
    sample: float = 1e-3  # tokens with more than this share of events are thinned; 0 keeps them all
    learning_rate: float = 0.025
    workers: int = 1  # more are faster, but two runs then differ

    def __post_init__(self) -> None:
        within("dimensions", self.dimensions, 1, limits.DIMENSIONS)
        within("window", self.window, 1, WINDOW)
        within("min_count", self.min_count, 1, limits.EVENTS)
        within("epochs", self.epochs, 1, EPOCHS)
        within("negative", self.negative, 1, NEGATIVE_SAMPLES)
        within("sample", self.sample, 0, 0.99)  # from 1 up, gensim reads it as a count
        within("learning_rate", self.learning_rate, 1e-4, 1)
        within("workers", self.workers, 1, WORKERS)

"""Skip-gram and CBOW (Mikolov et al., 2013), by gensim."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from gensim.models.word2vec import MAX_WORDS_IN_BATCH, Word2Vec

from kinemap.core.arrays import Floats
from kinemap.core.log import Log
from kinemap.core.progress import Progress
from kinemap.embedding.settings import TrainSettings


def word2vec_vectors(log: Log, settings: TrainSettings, seed: int, progress: Progress) -> Floats:
    """One row for each token of the vocabulary, all of which must occur."""
    model = Word2Vec(
        vector_size=settings.dimensions,
        window=settings.window,
        sg=int(settings.trainer == "skip-gram"),
        negative=settings.negative,
        sample=settings.sample,
        alpha=settings.learning_rate,
        workers=settings.workers,
        seed=int(np.random.SeedSequence(seed).generate_state(1)[0]),  # gensim takes 32 bits
        min_count=1,
        sorted_vocab=0,
    )
    keys = [str(token) for token in range(len(log.vocabulary))]
    model.build_vocab_from_freq(dict(zip(keys, log.counts().tolist(), strict=True)))
    pieces = _pieces(log, settings.window)
    corpus = _Corpus(np.array(keys, object)[log.tokens].tolist(), pieces)
    reporter = _Reporter(progress, settings.epochs)
    model.train(corpus, total_examples=len(pieces), epochs=settings.epochs, callbacks=[reporter])
    vectors: Floats = model.wv.vectors[[model.wv.key_to_index[key] for key in keys]]
    return vectors


def _pieces(log: Log, window: int) -> list[tuple[int, int]]:
    """Gensim drops what follows a sequence's 10,000th token, so long ones go in pieces that overlap by a window."""
    return [
        (start, min(start + MAX_WORDS_IN_BATCH, end))
        for begin, end in pairwise(log.offsets.tolist())
        for start in range(begin, max(end - window, begin + 1), MAX_WORDS_IN_BATCH - window)
    ]


@dataclass(frozen=True)
class _Corpus:
    """Gensim reads this once an epoch."""

    events: list[str]
    pieces: list[tuple[int, int]]

    def __iter__(self) -> Iterator[list[str]]:
        return (self.events[start:end] for start, end in self.pieces)


@dataclass
class _Reporter:
    """The four callbacks that gensim calls."""

    progress: Progress
    epochs: int
    done: int = 0

    def on_epoch_begin(self, model: Word2Vec) -> None:
        self.progress(self.done / self.epochs, f"epoch {self.done + 1} of {self.epochs}")

    def on_epoch_end(self, model: Word2Vec) -> None:
        self.done += 1

    def on_train_begin(self, model: Word2Vec) -> None: ...

    def on_train_end(self, model: Word2Vec) -> None: ...

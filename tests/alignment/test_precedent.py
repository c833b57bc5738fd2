import numpy as np

from kinemap.alignment.decoding.precedent import Precedent
from kinemap.core.log import Log


def test_the_triples_of_a_large_vocabulary_do_not_overflow():
    size = 50_000
    log = Log(np.arange(size - 3, size, dtype=np.int32), np.array([0, 3]), list(map(str, range(size))))
    assert Precedent.of(log).triples[-1] == ((size - 2) * (size + 1) + size - 1) * (size + 1) + size

import numpy as np
import pytest
from gensim.models import KeyedVectors

from kinemap.core.errors import InvalidInput, NotFound
from kinemap.core.log import Log
from kinemap.embedding.settings import TrainSettings
from kinemap.embedding.train import train
from kinemap.v1.embedding_pb2 import Training

SEQUENCES = [["new", "open", "done"], ["new", "done"], ["open", "wait", "open", "done"]] * 20


@pytest.fixture(scope="module")
def log(client):
    return client.import_log(SEQUENCES)


def test_every_flag_reaches_the_trainer(kinemap, client, log, name):
    fields = {
        "dimensions": 6,
        "window": 2,
        "min_count": 21,
        "epochs": 2,
        "negative": 3,
        "sample": 0,
        "learning_rate": 0.1,
    }
    flags = [f"--{field.replace('_', '-')}={value}" for field, value in fields.items()]
    printed = kinemap("train", log.id, "--name", name, "--level=state", "--trainer=cbow", "--seed=4", *flags, "--json")
    assert (printed.json["tokens"], printed.json["dimensions"]) == ({"state": 3}, 6)
    expected = train(Log.from_sequences(SEQUENCES), TrainSettings("cbow", **fields), 4)
    assert client.space(name)["state"].vectors == pytest.approx(expected.vectors, abs=1e-6)


def test_an_export_loads_in_gensim_and_imports_again(kinemap, client, log, name, tmp_path):
    trained = client.space(run := client.train(log))["token"]
    assert kinemap("export", "vectors", run.id, "--out", tmp_path / "out.bin").code == 0
    loaded = KeyedVectors.load_word2vec_format(str(tmp_path / "out.bin"), binary=True)
    assert loaded.index_to_key == trained.tokens
    assert np.array_equal(loaded.vectors, trained.vectors)
    assert kinemap("import", "vectors", tmp_path / "out.bin", "--name", name, "--json").json["dimensions"] == 64
    assert np.array_equal(client.vectors(name, trained.tokens), trained.vectors)
    with pytest.raises(NotFound, match="closest: 'token'"):
        client.export_vectors(run, tmp_path / "out.vec", kind="tokens")


@pytest.mark.parametrize(
    "field", ["dimensions", "window", "min_count", "epochs", "negative", "learning_rate", "workers"]
)
def test_a_zero_setting_is_refused_and_not_taken_for_the_default(client, log, field):
    with pytest.raises(InvalidInput, match=field):
        client.train(log, training=Training(**{field: 0}))

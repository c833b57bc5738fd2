import io

import numpy as np
import pytest

from kinemap.core.errors import InvalidInput, LimitExceeded
from kinemap.core.space import Partition
from kinemap.formats.vectors.read import read_vectors
from kinemap.formats.vectors.write import write_vectors
from tests.formats.samples import upload

WORDS = ["the", "007", "-100", "NAN", "é", '"', "a\xa0b", "=1"]


def partition(tokens, seed=0):
    rng = np.random.default_rng(seed)
    return Partition(tokens, (rng.normal(size=(len(tokens), 5)) * 10.0 ** rng.integers(-9, 9, 5)).astype(np.float32))


def contents(space):
    return {kind: (list(part.tokens), part.vectors.tolist()) for kind, part in space.items()}


def read(folder, content, name):
    return contents(read_vectors(upload(folder, content), name)[0])


def saved(save, *arrays, **named):
    stream = io.BytesIO()
    save(stream, *arrays, **named)
    return stream.getvalue()


@pytest.mark.parametrize("ending", ["", ".gz"])
@pytest.mark.parametrize("extension", [".vec", ".txt", ".bin", ".glove", ".npz", ".jsonl", ".csv"])
def test_every_format_reads_back_exactly(tmp_path, extension, ending):
    path, space = tmp_path / f"v{extension}{ending}", {"token": partition(WORDS)}
    write_vectors(path, space)
    assert read(tmp_path, path.read_bytes(), path.name) == contents(space)


@pytest.mark.parametrize("extension", [".npz", ".jsonl", ".csv"])
def test_kinds_spaces_and_shared_spellings_survive(tmp_path, extension):
    space = {"state": partition(["In review", "open", "a\nb"]), "law": partition(["open"], 1)}
    write_vectors(tmp_path / f"v{extension}", space)
    assert contents(read_vectors(tmp_path / f"v{extension}", f"v{extension}")[0]) == contents(space)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("file_format", ["word2vec", "word2vec-binary", "glove"])
def test_gensim_and_kinemap_read_each_other(tmp_path, file_format):
    from gensim.models import KeyedVectors

    space = {"state": partition(WORDS), "law": partition(["the"], 1)}
    binary, glove = file_format == "word2vec-binary", file_format == "glove"
    write_vectors(tmp_path / "v", space, file_format)
    loaded = KeyedVectors.load_word2vec_format(tmp_path / "v", binary=binary, no_header=glove)
    assert loaded.index_to_key == [*(f"state:{word}" for word in WORDS), "law:the"]
    assert loaded["law:the"].tolist() == space["law"].vectors[0].tolist()
    loaded.save_word2vec_format(str(tmp_path / "theirs"), binary=binary, write_header=not glove)
    theirs = read(tmp_path, (tmp_path / "theirs").read_bytes(), "no extension")
    assert theirs == {"token": (loaded.index_to_key, loaded.vectors.tolist())}


@pytest.mark.parametrize("name", ["v.vec", "v.bin", "v.glove"])
def test_a_token_that_gensim_would_misread_is_refused(tmp_path, name):
    with pytest.raises(InvalidInput, match=r"'In review'.*\.jsonl"):
        write_vectors(tmp_path / name, {"state": partition(["New", "In review"])})
    assert not list(tmp_path.iterdir())


def test_a_bare_matrix_is_named_by_row(tmp_path):
    write_vectors(tmp_path / "v.npy", {"law": partition(["a", "b"])})
    space, notes = read_vectors(tmp_path / "v.npy", "v.npy")
    assert contents(space) == contents({"token": partition(["0", "1"])})
    assert "no tokens" in notes[0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("v.vec", "2 2\r\nNew York 0.5 1 \r\n\r\nb\t-2\t3e0\r\n"),
        ("v.txt", "New York 0.5 1\nb -2 3"),
        ("v.csv", "New York,0.5,1\nb,-2,3"),
        ("v.csv", ",0,1\nNew York,0.5,1\nb,-2,3"),
        ("v.csv", "My vectors\n\nD1;Word;D0;\n1;New York;0,5;\n3;b;-2;"),
        ("v.tsv", "wort\tx\ty\nNew York\t0.5\t1\nb\t-2\t3"),
    ],
)
def test_vectors_as_people_save_them(tmp_path, name, text):
    assert read(tmp_path, text, name) == {"token": (["New York", "b"], [[0.5, 1], [-2, 3]])}


def test_a_repeated_token_keeps_its_first_vector(tmp_path):
    space, notes = read_vectors(upload(tmp_path, "a 1 2\nb 3 4\na 5 6\n"), "v.txt")
    assert contents(space) == {"token": (["a", "b"], [[1, 2], [3, 4]])}
    assert "'a'" in notes[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.vec", "", "no vectors"),
        ("v.vec", "a 1 2\nb nan 2\n", "'b', holds NaN"),
        ("v.vec", "a 1 2\nb 1e39 2\n", "'b', holds NaN, infinity"),
        ("v.vec", "a 1 2\nb 1\n", "line 2: 'b' has 1 numbers"),
        ("v.vec", "a 1 2\nb 1 2 3\n", "line 2: 'b' has 3 numbers"),
        ("v.vec", "a 1 2\nb 1 x\n", "line 2.*'x'"),
        ("v.vec", "3 2\na 1 2\nb 1 2\n", "announces 3"),
        ("v.bin", b"2 1\na \0\0\0\0b \0\0", "announces"),
        ("v.bin", b"\xba\x16O/\0\0", "fastText"),
        ("v.csv", "token,kind,x\na,law,1\nTotal,,1\n", "line 3.*no kind"),
        ("v.csv", "a,n/a,n/a\nb,1,2\n".replace("a,n/a", "c,1,2\na,n/a"), "line 2"),
        ("v.jsonl", '{"token": "a", "vector": [1, null]}', "line 1"),
        ("v.npz", saved(np.savez, words=["a"]), "tokens and vectors; it has 'words'"),
        ("v.npz", saved(np.savez, tokens=["a"], vectors=np.ones((2, 2))), "one string for each of 2"),
        ("v.npz", saved(np.savez, tokens=np.array(["a"], object), vectors=np.ones((1, 2))), "Python objects"),
        ("v.npy", saved(np.save, np.ones(3)), "a matrix"),
        ("v.npy", saved(np.save, np.ones((1, 2))).replace(b"(1, 2), }" + b" " * 9, b"(9999999999, 2), }"), "NumPy"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faulty_vectors_are_refused(tmp_path, name, content, message):
    with pytest.raises(InvalidInput, match=f"^{name}.*{message}"):
        read(tmp_path, content, name)


@pytest.mark.parametrize("content", ["a" + " 1" * 5000, b"1 5000\na \0", saved(np.save, np.ones((1, 5000)))], ids=len)
def test_too_many_dimensions(tmp_path, content):
    with pytest.raises(LimitExceeded, match="dimensions"):
        read(tmp_path, content, "v")


@pytest.mark.parametrize(("last", "notes"), [("4,6", 1), ("4,7", 0)])
def test_a_row_of_totals_is_pointed_out(tmp_path, last, notes):
    assert len(read_vectors(upload(tmp_path, f"a,1,2\nb,3,4\nTotal,{last}\n"), "v.csv")[1]) == notes


@pytest.mark.parametrize("token", ["cafe\u0301", "a\xa0b", " a"])
def test_a_token_that_looks_like_another_is_kept_and_pointed_out(tmp_path, token):
    space, notes = read_vectors(upload(tmp_path, f'{{"token": "{token}", "vector": [1, 2]}}'), "v.jsonl")
    assert space["token"].tokens == [token] and ascii(token) in notes[0]


@pytest.mark.parametrize("header", ["d0,d1,d2", "x1,x2,x3"])
def test_a_dimension_is_not_taken_for_the_token(tmp_path, header):
    with pytest.raises(InvalidInput, match="no column named token"):
        read_vectors(upload(tmp_path, f"{header}\n0.5,1.5,2.5\n"), "v.csv")

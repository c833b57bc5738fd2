"""The vector formats, and the extensions that stand for them."""

from kinemap.formats.text import extension, one_of

FORMATS = ("word2vec", "word2vec-binary", "glove", "npz", "npy", "jsonl", "csv")
EXTENSIONS = {
    ".vec": "word2vec",
    ".txt": "word2vec",
    ".bin": "word2vec-binary",
    ".glove": "glove",
    ".npz": "npz",
    ".npy": "npy",
    ".jsonl": "jsonl",
    ".csv": "csv",
}
NO_KIND = "token"


def format_of(name: str, given: str) -> str:
    """The format that is given, or else the one that the name stands for, or nothing."""
    one_of("--format", given, FORMATS)
    return given or EXTENSIONS.get(extension(name), "")

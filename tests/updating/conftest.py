import pytest

from tests.updating.exports import Exports


@pytest.fixture
def exports(tmp_path):
    return Exports(tmp_path)

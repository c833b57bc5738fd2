"""The stored format and its version."""

import ast
import gc
import sys

import numpy as np
import pytest
import sqlalchemy as sa
from alembic import command, config, script

from kinemap.core.errors import WrongState
from kinemap.core.log import Log
from kinemap.core.space import Partition
from kinemap.store import products
from kinemap.store.database import FORMAT_VERSION, migrations_folder, upgrade
from kinemap.store.store import Store
from kinemap.store.tables import metadata


@pytest.mark.parametrize("migrated", [False, True])
def test_a_new_database_and_the_migrations_both_give_the_declared_tables(rig, migrated):
    with rig.store.database.connect() as connection:
        if migrated:
            metadata.drop_all(connection)
            connection.execute(sa.text("DROP TABLE alembic_version"))
            upgrade(connection)
        alembic = config.Config(attributes={"connection": connection})
        alembic.set_main_option("script_location", str(migrations_folder()))
        command.check(alembic)  # raises if autogenerate would change anything
    assert int(script.ScriptDirectory.from_config(alembic).get_current_head()) == FORMAT_VERSION
    assert rig.store.database.version() == FORMAT_VERSION


def test_a_program_older_than_its_database_says_so(rig):
    with rig.store.database.connect() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '0999'"))
    for migrate in False, True:
        with pytest.raises(WrongState, match=r"format version 999.*upgrade kinemap"):
            Store(rig.store.settings, migrate=migrate)


def test_a_program_older_than_an_artifact_says_so(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(products, "ARTIFACT_VERSION", 999)
        products.LOG.write(tmp_path / "log", Log.from_sequences([["a"]]))
    with pytest.raises(WrongState, match=r"format version 999.*upgrade kinemap"):
        products.LOG.read(tmp_path / "log")


def test_tokens_are_stored_exactly(tmp_path):
    tokens = ["007", "NA", "trailing\0", " é ", "😀", ""]
    log = Log(np.arange(6, dtype=np.int32), np.array([0, 6]), tokens, ["case"], np.array([1.5, np.nan, 3, 4, 5, 6]))
    space = {"state": Partition(tokens, np.eye(6, dtype=np.float32)), "law": Partition(["007"], np.ones((1, 6)))}
    products.LOG.write(tmp_path / "log", log)
    products.SPACE.write(tmp_path / "space", space)

    log_again, space_again = products.LOG.read(tmp_path / "log"), products.SPACE.read(tmp_path / "space")
    assert (list(log_again), log_again.cases) == ([tokens], ["case"])
    np.testing.assert_array_equal(log_again.times, log.times)
    assert {kind: part.tokens for kind, part in space_again.items()} == {"state": tokens, "law": ["007"]}
    np.testing.assert_array_equal(space_again["state"].vectors, np.eye(6))


def test_an_array_of_objects_is_never_pickled(tmp_path):
    with pytest.raises(TypeError, match="pickle"):
        products.Product("odd", dict, dict).write(tmp_path / "odd", {"values": np.array([{}])})


def test_a_product_is_read_while_something_else_parses_python(tmp_path):
    """A garbage collection during one parse lets another run: here in a callback, in a server on another thread."""
    product, parses, thresholds = products.Product("numbers", dict, dict), [], gc.get_threshold()
    product.write(path := tmp_path / product.file, {"numbers": np.arange(3)})

    def interrupt(phase, info):
        if (caller := sys._getframe().f_back) and caller.f_code is ast.parse.__code__ and len(parses) < 20:
            parses.append(ast.parse("1"))

    gc.callbacks.append(interrupt)
    gc.set_threshold(1)
    try:
        assert product.read(path)["numbers"].tolist() == [0, 1, 2]
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(interrupt)

"""A pytest plugin: real PostgreSQL and SeaweedFS, started as docker-compose.yml starts them."""

import uuid

import psycopg
import pytest

from tests.stack.compose import Compose


class TeamStorage:
    def __init__(self, compose):
        self.compose = compose
        compose.up("migrate")

    def fresh(self):
        """The variables of an empty store: a copy of the migrated database, a new prefix and a new home."""
        name = f"store_{uuid.uuid4().hex}"
        migrated = self.compose["migrate"].variables
        server, _, template = migrated["KINEMAP_DATABASE_URL"].rpartition("/")
        password = self.compose.secret("kinemap_database_password")
        with psycopg.connect(f"{server}/postgres", password=password, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return {
            "KINEMAP_HOME": str(self.compose.folder / name),
            "KINEMAP_DATABASE_URL": f"{server}/{name}",
            "KINEMAP_DATABASE_PASSWORD": password,
            "KINEMAP_S3_URL": f"{migrated['KINEMAP_S3_URL']}/{name}",
            "KINEMAP_S3_ENDPOINT": migrated["KINEMAP_S3_ENDPOINT"],
            "KINEMAP_S3_ACCESS_KEY": self.compose.secret("kinemap_s3_access_key"),
            "KINEMAP_S3_SECRET_KEY": self.compose.secret("kinemap_s3_secret_key"),
        }


@pytest.fixture(scope="session")
def team_storage():
    with Compose() as compose:
        yield TeamStorage(compose)

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from manyhop.engine.access import Caller
from manyhop.engine.errors import BadInput, Conflict, NotFound, Unavailable
from manyhop.engine.settings import Settings
from manyhop.engine.store.database import metadata, open_database
from manyhop.engine.store.keys import KeyStore, keys
from tests.service.postgres import free_port


def test_a_key_names_its_holder_and_is_not_stored(database):
    store = KeyStore(database)
    key = store.create("ana", "write", [" hr", "legal", "hr", ""])
    assert store.caller(key) == Caller(name="ana", role="write", groups=("hr", "legal"))
    assert store.caller(key + "0") is None
    with database.connect() as connection:
        assert key[3:] not in str(connection.execute(keys.select()).all())


def test_a_revoked_key_is_refused_and_its_name_stays_taken(database):
    store = KeyStore(database)
    assert not store.required()
    key = store.create("ana")
    store.revoke("ana")
    assert store.caller(key) is None
    assert store.required()
    assert store.list()[0].revoked_at >= store.list()[0].created_at
    with pytest.raises(Conflict):
        store.create("ana")
    with pytest.raises(NotFound):
        store.revoke("bo")


@pytest.mark.parametrize(
    "arguments",
    [("",), ("operator",), ("a/b",), ("x" * 65,), ("ana", "root"), ("ana", "read", ["hr,legal"])],
    ids=str,
)
def test_bad_names_roles_and_groups_are_refused(tmp_path, arguments):
    with pytest.raises(BadInput):
        KeyStore(open_database(Settings(data=tmp_path))).create(*arguments)


def test_migrations_create_what_the_code_declares(database):
    import manyhop.engine.store.documents
    import manyhop.engine.store.job_tables  # noqa: F401

    with database.connect() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), metadata)
    # A module that this test has not imported declares its tables later.
    assert [d for d in differences if d[0] not in ("remove_table", "remove_index")] == []


def test_a_store_of_a_later_release_is_refused(database, store_settings):
    with database.begin() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Conflict, match="later manyhop"):
        open_database(store_settings)


def test_a_store_that_is_down_is_named_without_its_password():
    url = f"postgresql://ana:hunter2@127.0.0.1:{free_port()}/manyhop"
    with pytest.raises(Unavailable, match="cannot open the store") as raised:
        open_database(Settings().changed({"store": {"url": url}}))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("url", ["db.internal", "mysql://ana@127.0.0.1/manyhop"])
def test_an_address_of_another_kind_is_refused(url):
    with pytest.raises(BadInput, match=r"store\.url"):
        Settings().changed({"store": {"url": url}})

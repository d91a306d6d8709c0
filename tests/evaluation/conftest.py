import pytest

from tests.evaluation.world import Models, documents


@pytest.fixture
def models():
    return Models()


@pytest.fixture
def start_films(start_server, models):
    """A service that has the films, with these changes of its `evaluation` settings."""

    def start(**evaluation):
        server = start_server({"evaluation": evaluation}, models)
        server.upload("films.jsonl", documents()).raise_for_status()
        return server

    return start


@pytest.fixture
def films(start_films):
    return start_films()

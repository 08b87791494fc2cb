import pytest

from tests.cli.commands import users_folder


@pytest.fixture
def folder(tmp_path):
    with users_folder(tmp_path.resolve()) as path:
        yield path

import pytest
from published_checkpoints import BertFolder


@pytest.fixture
def bert(tmp_path, vocabulary):
    return BertFolder(tmp_path / "bert", vocabulary)

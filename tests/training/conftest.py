import pytest
from record_folders import write_records


@pytest.fixture(scope="session")
def records(tmp_path_factory, vocabulary):
    """Records of 5 to 32 tokens with 1 to 5 masks. The held-out ones do not fill their last batch."""
    folder = tmp_path_factory.mktemp("records")
    return write_records(folder, vocabulary, train=100, heldout=21, length=32, max_predictions=5)

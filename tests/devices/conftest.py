import pytest


@pytest.fixture
def no_fallback(caplog):
    """Fails a test that fell back, as that would hide the very failure that it looks for."""
    yield
    assert "Nothing was lost" not in " ".join(record.getMessage() for record in caplog.get_records("call"))

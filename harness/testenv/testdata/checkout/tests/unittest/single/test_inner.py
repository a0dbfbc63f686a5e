import pytest


class TestCache:

    @pytest.mark.parametrize("name", ["small", "a chunk's rows"])
    def test_passes(self, name):
        assert name


def test_skips_itself():
    pytest.skip("needs another GPU")


def test_fails():
    assert "answer" == "expected"

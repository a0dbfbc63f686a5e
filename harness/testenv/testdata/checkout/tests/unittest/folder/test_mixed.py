import pytest


def test_fixed():
    assert sorted("ba") == ["a", "b"]


@pytest.mark.parametrize("platform", ["everywhere", "on_cpu"])
def test_still_broken(platform):
    pytest.fail(f"still broken {platform}")

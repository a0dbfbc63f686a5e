import atexit
import os

import pytest


def test_passes():
    assert os.path.isdir(os.environ["LLM_ROOT"])


def test_fails():
    assert "answer" == "expected"


def test_skips_itself():
    pytest.skip("needs another GPU")


@pytest.mark.xfail(reason="known to be wrong")
def test_xfails():
    assert "answer" == "expected"


def test_aborts_at_exit():
    atexit.register(os.abort)

"""Zips the package into build/, and counts its calls in the file $BUILDS."""

import os
import platform
import sys
import zipfile

os.makedirs("build", exist_ok=True)
with zipfile.ZipFile(f"build/tensorrt_llm-1.0-py3-none-linux_{platform.machine()}.whl", "w") as wheel:
    wheel.write("tensorrt_llm/__init__.py")
with open(os.environ.get("BUILDS", os.devnull), "a") as builds:
    print(*sys.argv[1:], file=builds)

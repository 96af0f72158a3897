"""Running the examples of a page in docs/ as they are written."""

import io
import re
import runpy
import shlex
from pathlib import Path
from unittest.mock import patch

from svrnn_jax.cli.main import main

ROOT = Path(__file__).parents[1]


def run_examples(page, training_flags=()):
    """In order. Python blocks check themselves, and commands must succeed. Those that only install are passed over."""
    blocks = re.findall(r"```(python|sh)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)
    assert blocks
    for language, block in blocks:
        if language == "python":
            exec(block, {})
        for line in block.splitlines() if language == "sh" else ():
            if not line.startswith(("./run.sh", "pip install")):
                _run(shlex.split(line, comments=True), training_flags)


def _run(words, training_flags):
    if words[0] == "echo":
        with patch("sys.stdin", io.TextIOWrapper(io.BytesIO(words[1].encode()))):
            _run(words[3:], training_flags)
    elif words[0] == "svrnn":
        main([*words[1:], *(training_flags if words[1] == "train" else ())])
    elif words[:2] == ["python", "-m"]:
        with patch("sys.argv", words[2:]):
            runpy.run_path(str(ROOT / f"{words[2].replace('.', '/')}.py"), run_name="__main__")
    else:
        [script] = words[1:]
        runpy.run_path(script, run_name="__main__")

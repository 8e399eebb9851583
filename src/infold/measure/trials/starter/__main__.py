"""`setup NAME` writes a starter task into this folder, and `check NAME` judges what was made of it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from infold.measure.trials.starter import RECIPES
from infold.measure.trials.starter.scene import Wrong


def main(action: str, name: str) -> None:
    scene = RECIPES[name].scene(int(os.environ.get("INFOLD_REPEAT", "1")))
    if action == "setup":
        scene.write(Path.cwd())
        if shutil.which("git"):  # Codex works only in a repository.
            subprocess.run(["git", "init", "--quiet"], check=True)
        return
    try:
        scene.judge(Path.cwd())
    except Wrong as wrong:
        sys.exit(str(wrong))


main(*sys.argv[1:])

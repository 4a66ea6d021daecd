"""Real files that others wrote, taken from published packages when a test needs them."""

import subprocess
import tarfile


def npm_package(name, folder):
    """Unpacked into the folder, without its dependencies."""
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["npm", "pack", "--silent", name], cwd=folder, text=True)
    with tarfile.open(folder / archive.strip()) as packed:
        packed.extractall(folder, filter="data")
    return folder / "package"

"""Files for `dragoman translate --file` to work on."""

import stat

LONG = "Baba dibo kelo mura sito"  # A text that reaches the model, and that `cut_short` makes fail.


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def snapshot(folder):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}


def contents(folder):
    """All files but records."""
    files = (p for p in folder.rglob("*") if p.is_file() and not p.name.endswith(".dragoman"))
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)

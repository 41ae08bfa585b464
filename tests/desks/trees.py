import os

from tests.sandbox.rigs import git


def lay(top, files):
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return top


def committed(top, files):
    git(lay(top, files), "init", "-q", "--template=", "-b", "main")
    git(top, "config", "user.name", "t")
    git(top, "config", "user.email", "t@example.invalid")
    git(top, "add", "-A")
    git(top, "commit", "-qm", "first")
    return top


def picture(top):
    """All that a folder holds, to the byte."""
    found = {}
    for folder, folders, files in os.walk(top):
        for path in (top / folder / name for name in (*folders, *files)):
            content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
            found[str(path.relative_to(top))] = path.lstat().st_mode, content
    return found

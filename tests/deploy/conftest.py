"""What is built once for all parts."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
import roots
from harness import run


@pytest.fixture
def home():
    """Removed at once, unlike tmp_path, because a root's changes are large."""
    with tempfile.TemporaryDirectory(prefix="millrace-deploy-") as path:
        yield Path(path)


@pytest.fixture(scope="session")
def source():
    """A git repository with the working tree as its one commit."""
    listing = "git", "ls-files", "--cached", "--others", "--exclude-standard"
    with tempfile.TemporaryDirectory(prefix="millrace-source-") as path:
        copy = Path(path)
        copy.chmod(0o755)
        for name in run(*listing, cwd=roots.TOP, text=True).stdout.splitlines():
            if (roots.TOP / name).exists():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(roots.TOP / name, copy / name, follow_symlinks=False)
        author = "-c", "user.name=test", "-c", "user.email=test@localhost"
        for words in ("init",), ("add", "."), (*author, "commit", "-m", "Working tree"):
            run("git", *words, cwd=copy)
        yield copy


@pytest.fixture(scope="session")
def built(source):
    """built(name, make, *paths) caches what make builds, until a file but those paths changes."""

    def get(name, make, *unused):
        skipped = [f":!{path}" for path in ("tests/deploy", "deploy/ansible", *unused)]
        files = run("git", "ls-files", "--stage", *skipped, cwd=source).stdout
        path = roots.cached(f"{name}-{hashlib.sha1(files).hexdigest()[:8]}", make)
        for older in set(roots.CACHE.glob(f"{name}-*")) - {path}:
            shutil.rmtree(older)
        return path

    return get


@pytest.fixture(scope="session")
def packages(source, built):
    """The directory of Debian packages, which a user who is not root has built."""
    if "MILLRACE_PACKAGES" in os.environ:
        return Path(os.environ["MILLRACE_PACKAGES"]).resolve()

    def make(draft):
        with tempfile.TemporaryDirectory(prefix="millrace-build-") as path:
            roots.build(Path(path), source, f"{roots.CLONE}; deploy/debian/build")
            for file in Path(path).glob("upper/home/builder/millrace/build/packages/*"):
                shutil.copy(file, draft)

    return built("packages", make, "deploy/docker")

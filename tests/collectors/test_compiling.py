import subprocess

import pytest

from jupyter_perfwizard.collectors.compiling import build
from jupyter_perfwizard.core.errors import RunError


@pytest.fixture
def built(need, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "app.c").write_text('#include "app.h"\nint main(void) { return STATUS; }\n')

    def built(header):
        (tmp_path / "app.h").write_text(header)
        return build("app", need("cc"), [tmp_path / "app.c", tmp_path / "app.h"], [], "Mend it.")

    return built


def test_builds_once_and_again_when_a_header_changes(built):
    first = built("#define STATUS 3")
    written = first.stat().st_mtime_ns
    assert subprocess.run([built("#define STATUS 4")]).returncode == 4
    assert built("#define STATUS 3").stat().st_mtime_ns == written


def test_a_failed_build_shows_the_remedy_and_the_compilers_words(built):
    with pytest.raises(RunError, match=r"(?s)could not build app\. Mend it\..*STATUS"):
        built("")

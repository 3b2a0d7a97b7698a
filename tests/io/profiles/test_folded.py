import pytest

from jupyter_perfwizard.core.errors import PerfwizardError
from jupyter_perfwizard.io.profiles import folded

EXPECTED = {"main": 8, "main->solve": 7, "main->operator->": 1, "(outside regions)": 4}


def test_the_lines_of_a_function_are_one_frame(written, values):
    exp = folded.read(written("stacks.txt"))
    assert values(exp, "samples") == EXPECTED
    assert exp.tree.frames[1] == ("solve", "a.py", 9)


def test_a_file_saved_on_windows_gives_the_same(tmp_path, texts, values):
    path = tmp_path / "stacks.txt"
    path.write_text("# by hand\n\n" + texts["stacks.txt"], "utf-8-sig", newline="\r\n")
    assert folded.recognizes(path)
    assert values(folded.read(path), "samples") == EXPECTED


def test_py_spys_ids_become_ranks_and_threads(tmp_path, values):
    places = [(71, "0x7F1"), (71, "0x7F2"), (90, "0x7F3")]
    lines = [f'process {pid}:"python a.py";thread ({tid});f (a.py:1) {pid}' for pid, tid in places]
    (tmp_path / "a.folded").write_text("\n".join(lines))
    found = values(folded.read(tmp_path / "a.folded"), "samples", places=True)
    assert found == {("f", 0, 0): 71, ("f", 0, 1): 71, ("f", 1, 0): 90}


@pytest.mark.parametrize("text", ["p;time\n1;5\n", "1; 5\n2; 3\n", "p time\n1 5\n", ""])
def test_tables_are_not_taken_for_stacks(tmp_path, text):
    (tmp_path / "runs.txt").write_text(text)
    assert not folded.recognizes(tmp_path / "runs.txt")


def test_a_line_without_a_count_is_named(tmp_path):
    (tmp_path / "a.folded").write_text("main;solve 3\nmain;output\n")
    with pytest.raises(PerfwizardError, match="line 2"):
        folded.read(tmp_path / "a.folded")

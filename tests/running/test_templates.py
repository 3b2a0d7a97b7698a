import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_perfwizard.running.templates import Template

VALUES = st.lists(st.sampled_from([*" \n'\"\\;$()`*{}#a~", "$(echo x)", "{v}"])).map("".join)


@pytest.mark.parametrize(
    "command",
    [
        "printf [%s] {v}",
        "printf [%s] '{v}'",
        'printf [%s] {v} ; : "it\'s"',
        ": \\' ; printf '[%s]' '{v}' | cat",
        'true && printf [%s] "{v}"',
        'x="$(printf [%s] {v})"; printf %s "$x"',
        ["printf", "[%s]", "{v}"],
    ],
)
@given(value=VALUES)
def test_a_value_stays_one_argument(command, value):
    argv = Template(command, ["v"]).argv({"v": value})
    assert subprocess.check_output(argv, text=True) == f"[{value}]"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("app -n{n} --size={n:05d} {n*p} {n/p}", ["app", "-n10", "--size=00010", "40", "2.5"]),
        ("awk '{print $1}' {p}", ["awk", "{print $1}", "4"]),
        ("""app '{"a": {"n": {n}}}'""", ["app", '{"a": {"n": 10}}']),
        ("app {{n}} '${n}'", ["app", "{n}", "${n}"]),
        ("app \\\n  {n}", ["app", "10"]),
    ],
)
def test_fields_are_filled_and_other_braces_are_left(command, words):
    assert Template(command, ["n", "p"]).argv({"n": 10, "p": 4}) == words


def test_a_reader_that_has_had_enough_does_not_fail_the_pipe():
    argv = Template("yes | head -n {n}", ["n"]).argv({"n": 2})
    assert subprocess.check_output(argv) == b"y\ny\n"

import os
import shlex

import pytest

from ese.cli import ese as command


def test_version_names_the_back_end(run):
    result = run("--version", env=os.environ | {"ESE_BACKEND": "portable"})
    assert result.stdout.startswith(b"ese ") and b"back end portable" in result.stdout


@pytest.mark.parametrize(
    ("typed", "offer"), [("dec", b"plain,decrypt"), ("encrypt --scheme sm", b"small-bias")]
)
def test_the_shell_completes(run, typed, offer):
    words = {"COMP_WORDS": f"ese {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert offer in run(env=os.environ | words | {"_ESE_COMPLETE": "bash_complete"}).stdout


@pytest.mark.parametrize("name", command.commands)
def test_the_examples_in_help_parse(name):
    subcommand = command.commands[name]
    examples = [
        line.split("|")[-1 if f"| ese {name}" in line else 0] for line in subcommand.epilog.split("\n")
    ]
    calls = [shlex.split(example, comments=True)[2:] for example in examples if f"ese {name}" in example]
    assert calls
    for arguments in calls:
        parser = subcommand.commands[arguments.pop(0)] if name == "pool" else subcommand
        parser.make_context(name, arguments)

"""The manual is true: its examples run, its links resolve, and docs/api.md matches the package.

Every `sh` and `python` fence runs, except one that starts with `make` or `pip`. What needs a real cluster,
key manager or container stands in a `text` or `console` fence.
"""

import ast
import dataclasses
import inspect
import os
import pkgutil
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

import dicom_samples
import ese
import synthetic_fastq
from ese.link import Collection, Confirmation
from ese.options import check_options
from ese.pool import PoolStatus
from ese.pool.copies import Copied
from ese.pool.fed.stock import StockLevel
from places import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
API = ROOT / "docs/api.md"

# What api.md calls things that have no public path.
UNEXPORTED = {"options": check_options} | {
    record.__name__: record for record in (Collection, Confirmation, Copied, PoolStatus, StockLevel)
}
# The package fills its reports through these.
TALLYING = {"add", "count", "count_credit"}


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def spans(token, kind):
    return [child for child in token.children or () if child.type == kind]


def examples(page):
    return [
        token
        for token in tokens(page)
        if token.info in ("sh", "python") and not token.content.startswith(("make ", "pip "))
    ]


def script(page):
    """One shell runs the whole page, so that its variables and background jobs last."""
    for fence in examples(page):
        if fence.info == "sh":
            yield fence.content.replace(" && ", "; ")  # `set -e` ignores a failure before &&
        else:
            name = f"line_{fence.map[0] + 1}.py"
            yield f"cat > {name} <<'END'\n{fence.content}END\npython {name}\n"


@pytest.fixture
def inputs(tmp_path):
    synthetic_fastq.write(tmp_path / "genome.fastq", 200_000)
    (tmp_path / "study").mkdir()
    for seed, name in enumerate(["scan.dcm", "second.dcm", "third.dcm"]):
        image = dicom_samples.dicom([dicom_samples.picture(seed=seed)])
        (tmp_path / "study" / name).write_bytes(image)
    (tmp_path / "benchmarks").symlink_to(ROOT / "benchmarks")
    return tmp_path


@pytest.fixture
def commands(tmp_path_factory, monkeypatch):
    """Puts the `ese` and `python` under test on the path."""
    folder = tmp_path_factory.mktemp("bin")
    for name, arguments in {"ese": "-m ese", "python": ""}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n')
        (folder / name).chmod(0o700)
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, inputs, commands, tmp_path_factory):
    log = tmp_path_factory.mktemp("log") / "output"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            ["bash", "-exo", "pipefail", "-c", "".join(script(page))],
            cwd=inputs,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as shell,
    ):
        try:
            shell.wait(120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    assert shell.returncode == 0, log.read_text(errors="replace")[-3000:]


def anchors(page):
    """As GitHub makes them from headings."""
    return {
        re.sub(r"[^\w\- ]", "", text.content.lower()).replace(" ", "-")
        for opening, text in pairwise(tokens(page))
        if opening.type == "heading_open"
    }


def links(page):
    for token in tokens(page):
        yield from (urlsplit(link.attrs["href"]) for link in spans(token, "link_open"))
        yield from (urlsplit(image.attrs["src"]) for image in spans(token, "image"))


def resolves(page, link):
    target = page.parent / unquote(link.path) if link.path else page
    return target.exists() and (not link.fragment or unquote(link.fragment) in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert [link.geturl() for link in links(page) if not link.scheme and not resolves(page, link)] == []


def find(name):
    return UNEXPORTED.get(name) or pkgutil.resolve_name(name)


def signatures():
    """Each name and its parameters in the `text` fences of api.md: at the start of a line, or returned."""
    text = "".join(token.content for token in tokens(API) if token.info == "text")
    return re.findall(r"(?:^|-> (?=[A-Z]))([\w.]+)\(((?:[^()]|\(\))*)\)", text, re.MULTILINE)


def normal(parameters):
    return ast.unparse(ast.parse(f"def f({parameters}): ...").body[0].args)


def real_parameters(function):
    """Without annotations and `self`, and with `...` for a default that is a function."""

    def bare(parameter):
        is_function = inspect.isroutine(parameter.default)
        return parameter.replace(
            annotation=parameter.empty, default=... if is_function else parameter.default
        )

    parameters = inspect.signature(function).parameters.values()
    text = str(inspect.Signature([bare(each) for each in parameters if each.name != "self"]))
    return text[1:-1].replace("Ellipsis", "...")


def test_api_signatures_are_exact():
    stated = {name: normal(parameters) for name, parameters in signatures()}
    assert stated == {name: normal(real_parameters(find(name))) for name in stated}


def listed_names():
    """What api.md lists: signatures, headings, and the first column of tables, under their heading's name."""
    names, owner = {name for name, _ in signatures()}, None
    page = tokens(API)
    for row, opening, text in zip(page, page[1:], page[2:], strict=False):
        code = [span.content for span in spans(text, "code_inline")]
        if opening.type == "heading_open":
            owner = code[0] if code else None
            names.update(code)
        elif row.type == "tr_open":
            names.update(f"{owner}.{name}" for name in code if owner)
            names.update(name for name in code if name.startswith("ese."))
    return names


def members(thing):
    """The public members that a module or class adds. Those of a public or internal base are not its own."""
    if inspect.ismodule(thing):
        return set(thing.__all__)
    if not inspect.isclass(thing) or issubclass(thing, Exception):
        return set()
    names = set(vars(thing)) | set(inspect.get_annotations(thing))
    names |= set(re.findall(r"\bself\.(\w+)[^=\n(]* = ", inspect.getsource(thing)))
    if dataclasses.is_dataclass(thing):
        names |= {field.name for field in dataclasses.fields(thing)}
        names -= TALLYING | (members(ese.Report) if ese.Report in thing.__bases__ else set())
    return {name for name in names if not name.startswith("_")}


def public_names(owner, thing):
    for member in members(thing):
        yield f"{owner}.{member}"
        if inspect.ismodule(thing):
            yield from public_names(f"{owner}.{member}", getattr(thing, member))


def test_api_lists_the_public_names_and_no_others():
    public = {*public_names("ese", ese), *public_names("StockLevel", StockLevel)}
    with_signatures = {name for name, _ in signatures()}  # which are known to exist
    assert public - listed_names() == set()
    assert listed_names() - public - with_signatures - UNEXPORTED.keys() == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_name_only_what_the_api_lists(page):
    code = (span.content for token in tokens(page) for span in spans(token, "code_inline"))
    named = {found[0] for text in code if (found := re.match(r"ese(\.\w+)+", text))}
    assert named - listed_names() == set()

"""The manual's commands run and print what it shows, and its links lead somewhere.

A code block that cannot run here follows the comment `<!-- not run: REASON -->`. Its commands are
only checked against the program's flags.

A command must exit with 0, unless the output that follows it states a verdict that fails, or it
ends in a comment such as `# exits 1`. A stated verdict must be the one that it prints.
"""

import ast
import functools
import os
import re
import runpy
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

import assay
from support.tools import DEMO, PROGRAM, ROOT, command, report, run_onnxruntime

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(
    r"(?P<mark><!-- not run: \S.*-->\n+)?"
    r"(?:^ *```(?P<language>\w*)\n(?P<fenced>(?:.*\n)*?) *```"
    r"|(?<=\n\n)(?P<indented>(?: {4}.*\n+)+))",
    re.MULTILINE,
)
COMMAND = re.compile(r"(\$ )?((?:assay |python3? examples/).*)")
STATUS = re.compile(r"#.*\bexits (\d)\b")
PASSING = ("identical", "rounding")
FAILING = (
    "degraded",
    "harness",
    "convention",
    "deviation",
    "unexplained",
    "refused",
    "crashed",
    "converted",
)
VERDICT = re.compile(rf"^({'|'.join(PASSING + FAILING)}):", re.MULTILINE)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page):
    for found in BLOCK.finditer(page.read_text()):
        text = textwrap.dedent(found["fenced"] or found["indented"] or "")
        yield found["language"], text, found["mark"] is None


def commands(text):
    """Each command, with the lines of output that follow it if it has a prompt."""
    found, shown = [], []
    for line in text.replace("\\\n", "").splitlines():
        match = COMMAND.fullmatch(line)
        if match or line.startswith("$ "):
            shown = []
        else:
            shown.append(line)
        if match:
            found.append((match[2], shown if match[1] else []))
    return found


def missing_line(shown, printed):
    """The first whose words were not printed. Numbers vary with the CPU and the SDK."""

    def words(text):
        return " ".join(re.findall(r"\b[^\W\d]\w*", text))

    whole = f" {words(printed)} "
    for line in shown:
        if not all(
            f" {part} " in whole for part in map(words, re.split(r"\.\.\.|…", line)) if part
        ):
            return line
    return None


def wrong_ending(line, shown, status, printed):
    """How a command's status or verdict differs from what the page says, or None."""
    stated, given = VERDICT.search("\n".join(shown)), VERDICT.search(printed)
    if stated and (not given or given[1] != stated[1]):
        return f"expected the verdict {stated[1]}"
    comment = STATUS.search(line)
    expected = int(comment[1]) if comment else int(bool(stated) and stated[1] in FAILING)
    return None if status == expected else f"expected the status {expected}, got {status}"


@functools.cache
def flags_by_command():
    return {
        entry["name"]: {"--help", *(name for flag in entry["arguments"] for name in flag["names"])}
        for entry in report("manual")["commands"]
    }


def unknown_words(line):
    words = shlex.split(line, comments=True)
    if words[1] in ("--version", "--help"):
        return []
    if words[1] == "--operators":  # The Python package's command takes this first.
        del words[1:3]
    known = flags_by_command()
    flags = known.get(" ".join(words[:3]), known.get(" ".join(words[:2])))
    if flags is None:
        return words[1:2]
    return [
        word for word in words if re.match("--?[a-z]", word) and word.split("=")[0] not in flags
    ]


def lay_out_files():
    """The files that the manual supposes its reader to have."""
    Path("examples").symlink_to(ROOT / "examples")
    model = onnx.parser.parse_model(DEMO.read_text())
    onnx.save(model, "model.onnx")
    feed = {"image": np.random.default_rng(0).random((1, 2, 24, 32), np.float32)}
    np.savez("inputs.npz", **feed)
    command("run", "model.onnx", "-i", "inputs.npz", "-o", "golden", "--all")
    os.mkdir("results")
    for name, value in run_onnxruntime(model, feed, every_tensor=True).items():
        np.save(f"results/{name}.npy", value)


@pytest.mark.unsanitized
@every_page
def test_commands(page):
    lay_out_files()
    folders = (PROGRAM.parent, Path(sys.executable).parent, os.environ["PATH"])
    environment = {**os.environ, "PATH": ":".join(map(str, folders))}
    for _, text, runs in blocks(page):
        for line, shown in commands(text):
            assert line.startswith("python") or not unknown_words(line), line
            if not runs:
                continue
            result = subprocess.run(
                ["bash", "-o", "pipefail", "-c", line],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                env=environment,
                timeout=300,
            )
            wrong = wrong_ending(line, shown, result.returncode, result.stdout)
            assert wrong is None, f"{line}\n{result.stdout}"
            assert missing_line(shown, result.stdout) is None, f"{line}\n{result.stdout}"


def test_python_examples_name_what_the_package_has():
    names = {
        node.attr
        for page in PAGES
        for language, text, _ in blocks(page)
        if language == "python"
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "assay"
    }
    assert "Executor" in names
    assert names <= {*assay.__all__, "backend", "testing", "__version__"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_links(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text()))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_generated_files_are_current():
    generate = runpy.run_path(str(ROOT / "scripts/generate.py"))
    files = generate["files_from_results"]() | generate["files_from_program"](PROGRAM)
    for path, text in files.items():
        assert path.read_text() == text, f"{path} is out of date; run scripts/generate"


def test_a_stale_page_would_be_noticed():
    page = Path("page.md")
    page.write_text(
        "Text.\n\n    $ assay run m \\\n      --all\n    Wrote 3 ... files\n\n"
        "<!-- not run: no SDK -->\n\n    assay verify m\n\n```sh\nassay ops\nls\n```\n"
    )
    assert [(commands(text), runs) for _, text, runs in blocks(page)] == [
        ([("assay run m   --all", ["Wrote 3 ... files", ""])], True),
        ([("assay verify m", [])], False),
        ([("assay ops", [])], True),
    ]
    assert missing_line(["Wrote 3 ... files"], "Wrote 4 small files.") is None
    assert missing_line(["Wrote 3 files"], "Read 3 files.") == "Wrote 3 files"
    assert wrong_ending("assay verify m", ["degraded: ..."], 1, "degraded: ruined") is None
    assert wrong_ending("assay compare a b  # exits 1", [], 1, "") is None
    assert "status 0" in wrong_ending("assay compare a b", [], 1, "")
    assert "status 1" in wrong_ending("assay verify m", ["degraded:"], 0, "degraded: ruined")
    assert "rounding" in wrong_ending("assay verify m", ["rounding:"], 1, "degraded: by rounding")
    assert unknown_words("assay probe run --only x --exact") == ["--exact"]
    assert unknown_words("assay walk") == ["walk"]

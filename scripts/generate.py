"""Writes the files that follow from other sources. Usage: generate.py [PATH/TO/assay]"""

import json
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
RESULTS_HEAD = '''\
"""What the commands return. scripts/generate writes this file from include/assay/results.h.

An attribute is the key of that name in the command's JSON. Where a report lacks a key, a float is
NaN and anything else is empty. An SQNR is in dB, and is infinite where there is no error.
"""

from typing import Any, ClassVar, Literal

from assay._reports import Record, Report

'''
BUILT_IN_TYPES = {"bool", "int", "float", "str"}


def parameters(positional: list[str], keywords: dict[str, str]) -> list[str]:
    def optional(name: str) -> str:
        return (
            f"{name}: bool = False"
            if keywords[name] == "bool"
            else f"{name}: {keywords[name]} | None = None"
        )

    lines = []
    for word in positional:
        if word.startswith("*"):
            lines.append(f"{word}: Path")
        else:
            lines.append(optional(word[:-1]) if word.endswith("=") else f"{word}: {keywords[word]}")
    named = {word.strip("*=") for word in positional}
    rest = [optional(name) for name in keywords if name not in named]
    needs_star = rest and not positional[-1].startswith("*")
    return lines + (["*"] if needs_star else []) + rest


def function_text(command: dict[str, Any], function: dict[str, str]) -> str:
    name, result = command["name"].removeprefix("assay "), function["result"]
    lines = parameters(function["positional"].split(), command["python"]["keywords"])
    return (
        f'@documented("{name}")\n'
        f"def {function['name']}(\n{indented(lines)}) -> {result}:\n"
        f'    """{command["summary"]}."""\n'
        f'    return execute("{name}", {result}, locals())\n'
    )


def indented(items: list[str]) -> str:
    return "".join(f"    {item},\n" for item in items)


def commands_module(commands: list[dict[str, Any]]) -> str:
    functions = [(own, function) for own in commands for function in own["python"]["functions"]]
    types = {name for own in commands for name in own["python"]["keywords"].values()}
    body = "\n\n".join(function_text(*pair) for pair in functions)
    types = {name for name in types - BUILT_IN_TYPES if re.search(rf": {name}\b", body)}
    results = {function["result"] for _, function in functions}
    head = (
        '"""The commands. scripts/generate writes this file from api/tools/table.cc."""\n\n'
        f"from assay._keywords import (\n{indented([*sorted(types), 'documented', 'execute'])})\n"
        f"from assay.results import (\n{indented(sorted(results))})\n"
    )
    return f"{head}\n\n{body}"


@dataclass
class Member:
    name: str
    cpp_type: str
    default: str | None
    key: str
    doc: str


@dataclass
class Declaration:
    """A struct of results.h with its members, or an enum with the names of its values."""

    name: str
    base: str | None
    doc: str
    members: list[Member] = field(default_factory=list)
    values: list[str] = field(default_factory=list)


DECLARATION = re.compile(
    r"((?:^///.*\n)+)(struct|enum class) (\w+)(?: : (\w+))? \{\n((?: .*\n)*)\};", re.MULTILINE
)
MEMBER = re.compile(r"((?: *///.*\n)*) *(\S.*?) (\w+)(?: = (\w+))?; *(?:///<(.*))?\n")


def prose(comment: str) -> str:
    return " ".join(comment.replace("///", " ").split())


def declarations(header: str) -> list[Declaration]:
    found = []
    for comment, kind, name, base, body in DECLARATION.findall(header):
        if name in ("Report", "Json"):  # Each language has its own.
            continue
        own = Declaration(name, base or None, prose(comment))
        found.append(own)
        if kind == "enum class":
            own.values = re.findall(r"^ +k(\w+),", body, re.MULTILINE)
            continue
        if unread := MEMBER.sub("", body):
            raise ValueError(f"expected one member a line in {name}, found {unread!r}")
        for above, cpp_type, member, default, beside in MEMBER.findall(body):
            doc, key = prose(above + beside), member
            if doc.startswith("JSON: "):
                doc, key = "", doc.removeprefix("JSON: ").rstrip(".")
            own.members.append(Member(member, cpp_type, default or None, key, doc))
    return found


def python_type(cpp_type: str) -> str:
    simple = {"std::string": "str", "int64_t": "int", "double": "float", "Json": "Any"}
    outer, _, inner = cpp_type.removesuffix(">").partition("<")
    if outer == "std::optional":
        return f"{python_type(inner)} | None"
    if outer == "std::vector":
        return f"list[{python_type(inner)}]"
    if outer == "std::map":
        return f"dict[str, {python_type(inner.removeprefix('std::string, '))}]"
    if outer == "std::variant":
        return " | ".join(map(python_type, inner.split(", ")))
    return simple.get(cpp_type, cpp_type)


def python_literal(enum: Declaration) -> str:
    words = [re.sub(r"\B([A-Z])", r"_\1", value).lower() for value in enum.values]
    quoted = ['""' if word == "none" else f'"{word}"' for word in words]
    return f"{enum.name} = Literal[\n{indented(quoted)}]\n"


def docstring(text: str) -> list[str]:
    lines = textwrap.wrap(f'"""{text}', width=93)
    return [lines[0] + '"""'] if len(lines) == 1 else [*lines, '"""']


def python_class(struct: Declaration) -> str:
    lines = [*docstring(struct.doc), ""]
    for member in struct.members:
        lines.append(f"{member.name}: {python_type(member.cpp_type)}")
        lines += docstring(member.doc) if member.doc else []
    keys = [f'"{own.name}": "{own.key}"' for own in struct.members if own.key != own.name]
    defaults = [f'"{own.name}": {own.default.title()}' for own in struct.members if own.default]
    for name, entries in (("_KEYS", keys), ("_DEFAULTS", defaults)):
        lines += [f"{name}: ClassVar = {{{', '.join(entries)}}}"] if entries else []
    body = "".join(f"    {line}\n" if line else "\n" for line in lines)
    return f"class {struct.name}({struct.base or 'Record'}):\n{body}"


def results_module(found: list[Declaration]) -> str:
    literals = "".join(python_literal(own) for own in found if own.values)
    return "\n\n".join(
        [RESULTS_HEAD + literals, *(python_class(own) for own in found if own.members)]
    )


def cpp_readers(found: list[Declaration]) -> str:
    lines = ["// scripts/generate writes this file from include/assay/results.h.", ""]
    for own in found:
        if own.values:
            last = f"{own.name}::k{own.values[-1]}"
            lines.append(f"constexpr {own.name} LastOf({own.name} /*any*/) {{ return {last}; }}")
            continue
        lines.append(f"inline void ReadMembers(const Node& node, {own.name}& to) {{")
        if own.base:
            lines.append(f"  ReadMembers(node, static_cast<{own.base}&>(to));")
        lines += [f'  ReadKey(node, "{member.key}", to.{member.name});' for member in own.members]
        lines.append("}")
    return "\n".join(lines) + "\n"


def files_from_results() -> dict[Path, str]:
    results = declarations((ROOT / "include/assay/results.h").read_text())
    return {
        ROOT / "python/assay/results.py": results_module(results),
        ROOT / "api/tools/typed.inc": cpp_readers(results),
    }


def files_from_program(program: Path) -> dict[Path, str]:
    def printed(*arguments: str) -> str:
        return subprocess.check_output([program, *arguments], text=True)

    commands = json.loads(printed("manual", "--json"))["commands"]
    return {
        ROOT / "docs/commands.md": printed("manual"),
        ROOT / "docs/operators.md": printed("ops", "--markdown"),
        ROOT / "python/assay/_commands.py": commands_module(commands),
    }


if __name__ == "__main__":
    # The program cannot be built until the files that follow from results.h are current.
    files = files_from_results() | (files_from_program(Path(sys.argv[1])) if sys.argv[1:] else {})
    for path, text in files.items():
        if not path.exists() or path.read_text() != text:
            path.write_text(text)

"""Writes the files that follow from other sources. Usage: generate.py PATH/TO/assay"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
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
        f"from assay._reports import (\n{indented(sorted(results))})\n"
    )
    return f"{head}\n\n{body}"


def generated_files(program: Path) -> dict[Path, str]:
    def printed(*arguments: str) -> str:
        return subprocess.check_output([program, *arguments], text=True)

    commands = json.loads(printed("manual", "--json"))["commands"]
    return {
        ROOT / "docs/commands.md": printed("manual"),
        ROOT / "docs/operators.md": printed("ops", "--markdown"),
        ROOT / "python/assay/_commands.py": commands_module(commands),
    }


if __name__ == "__main__":
    for path, text in generated_files(Path(sys.argv[1])).items():
        path.write_text(text)

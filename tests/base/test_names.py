"""Two types with one full name share their inline functions, so the linker may mix them up."""

import re
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[2]
OPENING = re.compile(r"(?:inline )?namespace (?:([\w:]+) )?\{(?:  //.*)?$")
DEFINITION = re.compile(
    r"(?:struct|class|union|enum(?: class)?) (?:ASSAY_API |alignas\S+ )?([\w:]+)[^;<]*\{"
)


def linked_types(source):
    """Relies on clang-format, which starts whatever is directly in a namespace at the margin."""
    namespaces = []
    for line in source.splitlines():
        if opening := OPENING.match(line):
            namespaces.append(opening[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif (definition := DEFINITION.match(line)) and all(namespaces):
            yield "::".join([*namespaces, definition[1]])


def test_types_are_found_by_their_full_names():
    source = """namespace a::b {
struct Known;
namespace {
struct Hidden {};
}  // namespace
class ASSAY_API Shown : public Base {
  struct Inner {};
};
}  // namespace a::b"""
    assert list(linked_types(source)) == ["a::b::Shown"]


def test_no_two_files_define_the_same_type():
    files = defaultdict(set)
    for folder in ROOT.iterdir():
        if folder.name in ("build", "examples") or folder.name.startswith("."):
            continue
        for path in (*folder.rglob("*.h"), *folder.rglob("*.cc")):
            for name in linked_types(path.read_text()):
                files[name].add(path)
    assert "assay::Tensor" in files
    assert {name: found for name, found in files.items() if len(found) > 1} == {}

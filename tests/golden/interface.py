#!/usr/bin/env python3
"""Compares what programs can depend on with interface.txt, which may only grow.

The facts are the shared libraries' exported symbols and, from the public headers, the type of
each function and callback, the value of each constant, and the layout of each struct.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
LISTING = HERE / "interface.txt"
HEADERS = sorted(path for folder in ("engine", "filter", "sst")
                 for path in (ROOT / folder).glob("**/include/siftkv/*.h"))
CLANG = ["clang", "-std=c11", "-xc", *(f"-I{header.parents[1]}" for header in HEADERS)]
INCLUDES = "".join(f"#include <siftkv/{header.name}>\n" for header in HEADERS)

# Only the library makes these, so they may grow like the structs that start with struct_size.
GIVEN_TO_CALLBACKS = {"siftkv_file_info", "siftkv_step", "siftkv_finding"}

Node = dict[str, Any]


def run(*command: str, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def symbols(library: Path) -> Iterator[str]:
    for name in run("nm", "--dynamic", "--defined-only", "--just-symbols", str(library)).split():
        yield f"symbol {library.name.split('.')[0]} {name}"


def print_fact(text: str, *numbers: str) -> str:
    arguments = "".join(f", (long long)({number})" for number in numbers)
    return f'printf("{text}\\n"{arguments});'


def type_of(node: Node) -> str:
    return str(node["type"]["qualType"]).replace("_Bool", "bool")


def describe_type(name: str, definition: Node) -> Iterator[str]:
    members = [node for node in definition.get("inner", []) if node["kind"].endswith("Decl")]
    for member in members:
        if member["kind"] == "EnumConstantDecl":
            yield print_fact(f"constant {member['name']} = %lld", member["name"])
        elif member["kind"] == "FieldDecl":
            yield print_fact(f"field {name}.{member['name']}: {type_of(member)} at %lld",
                             f"offsetof({name}, {member['name']})")
    if members and members[0].get("name") != "struct_size" and name not in GIVEN_TO_CALLBACKS:
        yield print_fact(f"size {name} = %lld", f"sizeof({name})")


def describe_headers() -> Iterator[str]:
    """Yields C statements that print the facts, so that the compiler works out the numbers."""
    tree = json.loads(run(*CLANG, "-fsyntax-only", "-Xclang", "-ast-dump=json", "-", text=INCLUDES))
    definitions = {node["id"]: node for node in tree["inner"]}
    for node in tree["inner"]:
        name = node.get("name", "")
        if not name.startswith("siftkv"):
            continue
        if node["kind"] == "FunctionDecl":
            yield print_fact(f"function {name}: {type_of(node)}")
        elif node["kind"] == "TypedefDecl" and "ownedTagDecl" in node["inner"][0]:
            yield from describe_type(name, definitions[node["inner"][0]["ownedTagDecl"]["id"]])
        elif node["kind"] == "TypedefDecl":
            yield print_fact(f"type {name}: {type_of(node)}")
    for line in run(*CLANG, "-E", "-dM", "-", text=INCLUDES).splitlines():
        name = line.split()[1]
        if name.startswith("SIFTKV_MAX_"):
            yield print_fact(f"constant {name} = %lld", name)


def declarations() -> list[str]:
    program = f"{INCLUDES}#include <stdio.h>\nint main(void) {{{''.join(describe_headers())}}}\n"
    with tempfile.TemporaryDirectory() as folder:
        run(*CLANG, "-", "-o", f"{folder}/describe", text=program)
        return run(f"{folder}/describe").splitlines()


def names(facts: set[str], kind: str, position: int) -> set[str]:
    return {fact.split()[position].rstrip(":") for fact in facts if fact.startswith(kind)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", nargs="+", type=Path)
    parser.add_argument("--add", action="store_true", help="add what is new to the listing")
    arguments = parser.parse_args()

    present = {*declarations(), *(fact for each in arguments.libraries for fact in symbols(each))}
    listed = set(LISTING.read_text().splitlines()) if LISTING.exists() else set()
    if arguments.add:
        listed |= present
        LISTING.write_text("".join(f"{fact}\n" for fact in sorted(listed)))

    declared, exported = names(present, "function", 1), names(present, "symbol", 2)
    problems = [
        *(f"gone or changed, which breaks programs: {fact}" for fact in listed - present),
        *(f"new; tests/golden/update lists it for good: {fact}" for fact in present - listed),
        *(f"declared but not exported: {name}" for name in declared - exported),
        *(f"exported but not declared: {name}" for name in exported - declared),
    ]
    print("\n".join(sorted(problems)) or f"All {len(listed)} facts of the interface hold.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())

"""Reads a YAML file into a settings model. A refusal names the setting and its line, and never repeats its value."""

import difflib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from keelwatch.core.errors import InputError

MAX_BYTES, MAX_VALUES, MAX_DEPTH = 4 * 2**20, 500_000, 32
_MOST_FAULTS_SHOWN = 10


class Strict(BaseModel):
    """Settings that cannot change once read, and that refuse a misspelt name."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class _Loader(yaml.SafeLoader):
    """Leaves values as typed, for the model to convert: YAML itself reads `off` as false and `045` as 37."""


for _tag in ("bool", "int", "float", "timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)  # type: ignore[type-var]


def read_settings[S: Strict](path: Path, model: type[S]) -> S:
    try:
        with path.open("rb") as file:
            root, values = _parse(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    try:
        return model.model_validate(values or {}, context={"folder": path.parent})
    except ValidationError as error:
        faults = [_located(fault, root, model) for fault in error.errors()[:_MOST_FAULTS_SHOWN]]
        raise InputError(f"{path}: {'; '.join(dict.fromkeys(faults))}") from None


def describe(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, fault['loc'])) or 'file'}: {fault['msg']}" for fault in error.errors())


def _parse(content: bytes) -> tuple[yaml.Node | None, object]:
    if len(content) > MAX_BYTES:
        raise InputError(f"a settings file may take {MAX_BYTES >> 20} MiB")
    try:
        loader = _Loader(content)
        if (root := loader.get_single_node()) is None:
            return None, None
        for count, _ in enumerate(_checked_nodes(root, 0)):
            if count > MAX_VALUES:  # aliases can make a small file vast
                raise InputError(f"a settings file may hold {MAX_VALUES:,} values")
        return root, loader.construct_document(root)
    except RecursionError:
        raise InputError(f"settings may be nested {MAX_DEPTH} deep") from None
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_fault(error, content)) from None
    except yaml.YAMLError:
        raise InputError("not UTF-8 or UTF-16 text; save it as UTF-8") from None


def _syntax_fault(error: yaml.MarkedYAMLError, content: bytes) -> str:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if (at := content.find(":\N{NO-BREAK SPACE}".encode())) >= 0:
        line, problem = len(content[: at + 1].splitlines()), "a no-break space after the colon; type a plain one"
    elif "\\t" in str(error.problem):
        problem = "a tab; indent with spaces"
    else:  # what YAML quotes could be part of a password
        problem = re.sub(r"(alias|tag|handle|character) '.*'(.*)", r"\1\2; put the value in quotes", str(error.problem))
    return f"line {line}: not valid YAML: {problem}"


def _checked_nodes(node: yaml.Node, depth: int) -> Iterator[yaml.Node]:
    if depth > MAX_DEPTH:
        raise RecursionError
    yield node
    if isinstance(node, yaml.SequenceNode):
        for child in node.value:
            yield from _checked_nodes(child, depth + 1)
    elif isinstance(node, yaml.MappingNode):
        names = set()
        for key, child in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"line {key.start_mark.line + 1}: a setting's name must be plain text")
            if key.value in names:
                raise InputError(f"line {key.start_mark.line + 1}: {key.value} is given twice")
            names.add(key.value)
            yield from _checked_nodes(child, depth + 1)


def _located(fault: Any, root: yaml.Node | None, model: type[Strict]) -> str:
    line, names = _trace(root, fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "missing":
        names, message = [*names, str(fault["loc"][-1])], "this setting is needed"
    elif fault["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        known = {name for part in (schema, *schema.get("$defs", {}).values()) for name in part.get("properties", ())}
        likely = difflib.get_close_matches(str(fault["loc"][-1]).lower(), known, 1)
        message = "there is no such setting"
        if likely:
            message += " here; check its indentation" if likely[0] == names[-1] else f"; did you mean {likely[0]}?"
    return f"line {line}: {'.'.join(names) or 'file'}: {message}"


def _trace(node: yaml.Node | None, place: Sequence[str | int]) -> tuple[int, list[str]]:
    """The line of the deepest part of `place` that the file has, and the names that lead to it."""
    line, names = 0, []
    for step in place:
        if isinstance(node, yaml.MappingNode):
            found = next(((key, child) for key, child in reversed(node.value) if key.value == step), None)
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            found = (node.value[step],) * 2
        else:
            found = None
        if found:
            line, node = found[0].start_mark.line, found[1]
            names.append(str(step))
    return line + 1, names

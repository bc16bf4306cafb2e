"""Defaults from `[tool.opcheck]` in the nearest pyproject.toml."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import typer

from opcheck.core.errors import OpcheckError, faulty_file, unknown_name
from opcheck.core.files import MIB, read_bytes

_COMMANDS = ("gate", "run", "render", "diff", "explain", "trace", "fix")
_FLAT = ("gate", "run")  # a key outside a command's table goes to the first of these that has the option
_ALWAYS_PATHS = ("waivers", "output", "inject", "trace")
_SOMETIMES_PATHS = ("target", "matrix", "python")
_WORD = re.compile(r"[\w./-]*\w")


class Setting(NamedTuple):
    """One value that the running command has from a file."""

    path: Path
    key: str
    flag: str
    values: list[str]


class _WrittenSetting(NamedTuple):
    """One key in the file."""

    table: str
    commands: tuple[str, ...]  # that it may be for
    key: str
    value: object


def settings_at_fault(message: str, settings: list[Setting]) -> list[str]:
    """Return a line for each setting that an error message is about, so that the user knows which file to edit."""
    words = set(_WORD.findall(message.lower()))
    return [
        f"  `{setting.key}` is set in {setting.path}"
        for setting in settings
        if f"--{setting.flag}" in words or any(_is_quoted(value, words) for value in setting.values)
    ]


def _is_quoted(value: str, words: set[str]) -> bool:
    return not words.isdisjoint(_WORD.findall(value.lower()))


def apply_settings(context: typer.Context) -> None:
    """Make the settings the defaults of the commands, and add those of the running one to `context.obj`."""
    path = _nearest_pyproject()
    if not path or context.invoked_subcommand not in _COMMANDS:
        return
    entries, faults = _entries(_read_section(path))
    if not entries and not faults:
        return
    group: Any = context.command
    options = {name: _options(group.get_command(context, name)) for name in _COMMANDS}
    defaults: dict[str, dict[str, object]] = {name: {} for name in _COMMANDS}
    for entry in entries:
        try:
            command, flag = _find(entry.key, {name: options[name] for name in entry.commands})
            option = options[command][flag]
            value = _value(flag, option, entry.value, path.parent)
            defaults[command][option.name] = value
            if command == context.invoked_subcommand:
                _check_range(group.get_command(context, command), flag, value)
                values = value if isinstance(value, list) else [str(value)]
                context.ensure_object(list).append(Setting(path, entry.key, flag, values))
        except (OpcheckError, msgspec.ValidationError) as error:
            faults.append(f"{entry.table}.{entry.key}: {error}")
    if faults:
        raise faulty_file(path, faults)
    context.default_map = defaults


def _nearest_pyproject() -> Path | None:
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "pyproject.toml").is_file():
            return folder / "pyproject.toml"
    return None


def _read_section(path: Path) -> dict[str, Any]:
    data = read_bytes(path, 8 * MIB)
    if b"opcheck" not in data.replace(b"\0", b"").lower():  # a fault in someone else's settings is not ours to report
        return {}
    try:
        content = msgspec.toml.decode(data.decode("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise OpcheckError(f"{path} is not valid TOML in UTF-8: {error}") from None
    return _section(path, content)


def _entries(section: dict[str, Any]) -> tuple[list[_WrittenSetting], list[str]]:
    """Return a section's entries and its faults. Those in a command's own table come last, and so they win."""
    flat = []
    in_tables = []
    faults = []
    for name, content in section.items():
        command = name.lower()
        if not isinstance(content, dict):
            flat.append(_WrittenSetting("tool.opcheck", _FLAT, name, content))
        elif command in _COMMANDS:
            in_tables += [_WrittenSetting(f"tool.opcheck.{command}", (command,), *item) for item in content.items()]
        else:
            faults.append(f"tool.opcheck: {unknown_name('command', name, _COMMANDS)}")
    return flat + in_tables, faults


def _section(path: Path, content: dict[str, Any]) -> dict[str, Any]:
    """Return `[tool.opcheck]`, in any letter case. A table that was surely meant for it is an error."""
    found = {key: value for key, value in content.items() if key.lower() == "opcheck"}
    for name, table in content.items():
        if name.lower() not in ("tool", "tools"):
            continue
        if not isinstance(table, dict):
            raise OpcheckError(f"{path}: {name} must be a table")
        found |= {f"{name}.{key}": value for key, value in table.items() if key.lower() == "opcheck"}
    if not found:
        return {}
    name, section = next(iter(found.items()))
    if len(found) > 1 or name.lower() != "tool.opcheck":
        raise OpcheckError(f"{path} has [{'] and ['.join(found)}], but settings are read only from one [tool.opcheck]")
    if not isinstance(section, dict):
        raise OpcheckError(f"{path}: tool.opcheck must be a table")
    return section


def _options(command: Any) -> dict[str, Any]:
    return {flag[2:]: option for option in command.params for flag in option.opts if flag.startswith("--")}


def _find(key: str, options: dict[str, dict[str, Any]]) -> tuple[str, str]:
    typed = key.lower().replace("_", "-")
    for command, flags in options.items():
        for flag in (typed, typed.removesuffix("s"), f"{typed}s"):
            if flag in flags:
                return command, flag
    raise unknown_name("setting", key, [flag for flags in options.values() for flag in flags])


def _value(flag: str, option: Any, value: object, folder: Path) -> object:
    if flag == "write":
        raise OpcheckError("only the command line can ask for files to be changed")
    if option.is_flag:
        return msgspec.convert(value, bool)
    if option.multiple:
        listed = msgspec.convert(value if isinstance(value, list) else [value], list[str])
        return [_anchored(flag, item, folder) for item in listed]
    return _anchored(flag, str(msgspec.convert(value, str | int | float)), folder)


def _check_range(command: Any, flag: str, value: object) -> None:
    """Raise an error for a number that the option refuses."""
    try:
        if isinstance(value, str):
            command.make_context(command.name, [f"--{flag}", value])
    except typer.BadParameter as error:
        if error.param and f"--{flag}" in error.param.opts:  # and not an argument that is still to come
            raise OpcheckError(error.message) from None


def _anchored(flag: str, value: str, folder: Path) -> str:
    """Return the value. If it is a path, it is made to count from the folder of pyproject.toml."""
    is_path = flag in _ALWAYS_PATHS or (flag in _SOMETIMES_PATHS and (folder / value).exists())
    return os.path.relpath(folder / value) if is_path else value

"""Frozen, typed, described settings, and strict overrides of them by dotted key."""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from toys.errors import InputError, did_you_mean

MAX_STEPS = 1_000_000_000
MAX_BATCH = 1_000_000
# 10.000 is ten to some people, and ten thousand to others.
AMBIGUOUS_THOUSANDS = re.compile(r"\d{1,3}\.000")
MISPLACED_COMMA = re.compile(r"\d,0\d+(,|$)")  # 0,01 and 1,024 are no lists of two numbers
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}


class Section(BaseModel):
    """A group of settings. An experiment's defaults are the paper's values."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    switch: ClassVar[str | None] = None
    """The field that turns the section off by being empty. Setting the others is then refused."""

    def unused(self) -> Mapping[str, str]:
        """Prefixes of settings that others have made idle, each with a phrase that says why."""
        return {}


AnySection = TypeVar("AnySection", bound=Section)


def setting(default: Any, description: str, *, guessed: bool = False, **bounds: Any) -> Any:
    """A field. `guessed` marks a value the paper does not state; `bounds` are pydantic's."""
    return Field(default, description=description, json_schema_extra={"guessed": guessed}, **bounds)


@dataclass(frozen=True)
class Formerly:
    """Annotates a setting added after a release, with the value that runs stored without it had."""

    value: Any


def under(section: str, **values: Any) -> dict[str, Any]:
    """Changes to one section, by dotted key."""
    return {f"{section}.{key}": value for key, value in values.items()}


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        raise ValueError("it should not repeat a value")
    return values


Distinct = AfterValidator(_distinct)
"""Annotates a tuple of settings that each name a job."""
Value = TypeVar("Value")
Several = Annotated[tuple[Value, ...], Distinct, Field(min_length=1)]
"""The same, for a tuple that cannot be empty."""


class Train(Section):
    """The recipe that `toys.training.optimizers.adamw` takes."""

    steps: int = setting(
        1000, "Number of optimiser steps; 0 leaves the model untrained", ge=0, le=MAX_STEPS
    )
    batch_size: int = setting(256, "Number of examples in a step", ge=1, le=MAX_BATCH)
    learning_rate: float = setting(1e-3, "Peak learning rate of AdamW", gt=0)
    schedule: Literal["constant", "cosine"] = setting("constant", "How the learning rate changes")
    weight_decay: float = setting(0.0, "Decoupled weight decay of every parameter", ge=0)
    clip_norm: float | None = setting(None, "Largest gradient norm; none does not clip", gt=0)


def fields(section: Section, prefix: str = "") -> Iterator[tuple[str, FieldInfo, Any]]:
    """Each setting's dotted key, declaration and value."""
    for name, declared in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, Section):
            yield from fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, declared, value


def flatten(section: Section) -> dict[str, Any]:
    """Values by dotted key, as they are stored in JSON."""
    return {key: list(v) if isinstance(v, tuple) else v for key, _, v in fields(section)}


def differences(ours: Section, theirs: Section) -> dict[str, tuple[Any, Any]]:
    """Both values of each setting in which two sections differ."""
    other = flatten(theirs)
    return {key: (value, other[key]) for key, value in flatten(ours).items() if value != other[key]}


def guessed(section: Section) -> list[str]:
    """The keys of the settings that the paper does not state."""
    marked = {"guessed": True}
    return [key for key, declared, _ in fields(section) if declared.json_schema_extra == marked]


def former_values(section: Section) -> dict[str, Any]:
    """What a stored run means by each setting that it may lack."""
    return {
        key: mark.value
        for key, declared, _ in fields(section)
        for mark in declared.metadata
        if isinstance(mark, Formerly)
    }


def as_stored(defaults: AnySection, values: Mapping[str, Any]) -> AnySection:
    """The settings of a stored run, which may be older than some of them."""
    values, today = {**former_values(defaults), **values}, flatten(defaults)
    if gone := [key for key in values if key not in today]:
        message = f"The run has settings that no longer exist, and are ignored: {', '.join(gone)}."
        warnings.warn(message, stacklevel=1)
    if new := [f"{key}={as_text(value)}" for key, value in today.items() if key not in values]:
        message = f"The run is older than some settings, and is taken to have {', '.join(new)}."
        warnings.warn(message, stacklevel=1)
    return override(defaults, {key: value for key, value in values.items() if key in today})


def refuse_near_repeats(section: Section) -> None:
    """Jobs and metrics are named by six digits of a value, so closer values would become one."""
    for key, declared, values in fields(section):
        if Distinct in declared.metadata:
            names = [f"{value:g}" for value in values if isinstance(value, float)]
            if len(set(names)) < len(names):
                raise InputError(f"The values of {key} must differ within their first six digits.")


def as_text(value: Any) -> str:
    """A value as it is typed on the command line."""
    if isinstance(value, list | tuple):
        return ",".join(map(as_text, value)) or "[]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def as_declared(section: Section, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The same changes, with each key in the letter case that its setting has."""
    declared, found = [key for key, _, _ in fields(section)], {}
    for given, value in changes.items():
        alike = (key for key in declared if key.lower() == given.lower())
        key = given if given in declared else next(alike, given)
        if key in found:
            raise InputError(f"The setting {key} is given twice.")
        found[key] = value
    return found


def override(section: AnySection, changes: Mapping[str, Any]) -> AnySection:
    """A copy with the changes applied. Values may be given as command-line text."""
    declared = {key: field for key, field, _ in fields(section)}
    tree = section.model_dump()
    for key, value in changes.items():
        if key not in declared:
            inside = [known for known in declared if known.startswith(f"{key}.")]
            hint = did_you_mean("", inside) if inside else did_you_mean(key, declared)
            raise InputError(f"There is no setting {key!r}.{hint}")
        *path, name = key.split(".")
        branch = tree
        for part in path:
            branch = branch[part]
        branch[name] = converted = _convert(value, declared[key].annotation)
        numbers = isinstance(converted, tuple) and not any(type(x) is str for x in converted)
        if numbers and isinstance(value, str) and MISPLACED_COMMA.search(value.strip("[]() ")):
            raise InputError(f"In {key}={value}, write a decimal point, not a comma, and 1_000.")
    try:
        return type(section).model_validate(tree)
    except ValidationError as error:
        raise InputError(_explain(error, changes)) from None


def refuse_idle(section: Section, keys: Mapping[str, Any], prefix: str = "") -> None:
    """Refuse changes that would do nothing, because what they change is switched off."""
    if section.switch and not getattr(section, section.switch):
        switch = prefix + section.switch
        for key in keys:
            if key.startswith(prefix) and key != switch:
                raise InputError(f"{key} has no effect while {switch} is empty. Set that too.")
    for start, reason in section.unused().items():
        for key in keys:
            if key.startswith(prefix + start):
                raise InputError(f"{key} has no effect {reason}.")
    for name, value in section:
        if isinstance(value, Section):
            refuse_idle(value, keys, f"{prefix}{name}.")


def _convert(value: Any, annotation: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy scalars and arrays
        value = value.tolist()
    if get_origin(annotation) is tuple:
        if isinstance(value, str):
            value = [item for item in value.strip("[]() ").split(",") if item.strip()]
        items = value if isinstance(value, list | tuple | range) else [value] * (value is not None)
        if get_args(annotation)[0] is str:
            return tuple(item.strip() if isinstance(item, str) else item for item in items)
        return tuple(_convert(item, get_args(annotation)[0]) for item in items)
    if annotation is str:
        value = None if isinstance(value, str) and value.lower() in ("none", "null") else value
        return "" if value is None else str(value) if isinstance(value, PurePath) else value
    if isinstance(value, str):
        choices = {each for each in get_args(annotation) if isinstance(each, str)}
        if (word := value.strip().lower()) in choices:
            return word
        if AMBIGUOUS_THOUSANDS.fullmatch(word) and _is_whole(annotation):
            return word
        if annotation is bool and word in _SWITCHES:
            return _SWITCHES[word]
    value = parse_word(value.strip()) if isinstance(value, str) else value
    # 1e4 steps is a whole number; pydantic turns it back where a float is wanted.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_whole(annotation: Any) -> bool:
    """Also with bounds, or where the value may be none."""
    kinds = get_args(annotation)
    return annotation is int or (float not in kinds and any(map(_is_whole, kinds)))


def parse_word(text: str) -> Any:
    """A word from the command line as a boolean, None or a number, or else as it is."""
    words = {"true": True, "false": False, "none": None, "null": None}
    for read in (lambda word: words[word.lower()], int, float):
        try:
            return read(text)
        except (KeyError, ValueError):
            continue
    return text


def _explain(error: ValidationError, changes: Mapping[str, Any]) -> str:
    problem = error.errors()[0]
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    reason = reason.replace("Tuple should", "it should").replace(" after validation", "")
    if key not in changes:
        return f"These settings conflict: {reason}."
    hint = ""
    has_comma = isinstance(changes[key], str) and re.fullmatch(
        r"[-+]?\d+,\d+(e-?\d+)?", changes[key]
    )
    if problem["type"] == "float_type" and has_comma:
        hint = " Write a decimal point, not a comma, or use `toys sweep` for several values."
    if problem["type"] == "int_type" and re.fullmatch(r"\d+([,.]\d+)+", as_text(changes[key])):
        hint = " Write thousands as 10_000 or 1e4, or use `toys sweep` for several values."
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].split("'")[1::2]
        hint = did_you_mean(str(problem["input"]), choices)
        hint = hint if "Did you mean" in hint else ""
    return f"{key} cannot be {as_text(changes[key])!r}: {reason}.{hint}"

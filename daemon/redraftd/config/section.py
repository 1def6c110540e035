"""The base of every part of the configuration, and errors that name the key at fault."""

import re
from typing import Any, TypeVar, dataclass_transform

import msgspec

from redraft.errors import RedraftError, suggestion

T = TypeVar("T")


@dataclass_transform(frozen_default=True)  # tells mypy what msgspec does: subclasses are frozen too
class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


def convert(data: Any, section: type[T], where: str = "", also: tuple[str, ...] = ()) -> T:
    """Check `data`, which stands at the key `where`. `also` holds more keys to suggest."""
    try:
        return msgspec.convert(data, section, strict=False)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        place = (where + path.rstrip("`")).strip(".")
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
            known = [*also, *_keys(msgspec.inspect.type_info(section), re.findall(r"\.(\w+)", path))]
            key = f"{place}.{unknown[1]}".lstrip(".")
            raise RedraftError(f'Unknown key "{key}".{suggestion(unknown[1], known)}') from None
        raise RedraftError(f"{place or 'The configuration'}: {problem}") from None


def _keys(node: Any, path: list[str]) -> list[str]:
    if isinstance(node, msgspec.inspect.StructType):
        fields = {field.encode_name: field.type for field in node.fields}
        return _keys(fields.get(path[0]), path[1:]) if path else list(fields)
    inner = [
        *getattr(node, "types", ()),
        *(getattr(node, at, None) for at in ("type", "value_type", "item_type")),
    ]
    return [key for child in inner if child for key in _keys(child, path)]

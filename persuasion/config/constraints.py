"""Settings take the kinds of value that are declared here, and any other gets a short message."""

from functools import cache
from typing import Annotated, Any, Literal, TypeVar

from annotated_types import Ge, Interval

from persuasion.base.errors import UserError

T = TypeVar("T")


class OneOf(tuple[str, ...]):
    """A string must be one of these. It stands in for `Literal`, which Hydra does not take."""

    def __get_pydantic_core_schema__(self, _: type, handler: Any) -> Any:
        return handler.generate_schema(Literal[tuple(self)])


Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Amount = Annotated[float, Ge(0)]
Share = Annotated[float, Interval(ge=0, le=1)]


def validate(kind: type[T], values: dict[str, Any]) -> T:
    """Return the values as a data class of that kind, or raise for the first that is wrong."""
    from pydantic import ValidationError

    try:
        return _adapter(kind).validate_python([values])[0]  # type: ignore[arg-type]
    except ValidationError as error:
        fault = error.errors()[0]
    advice = {
        "greater_than_equal": "use a number of at least {ge}",
        "greater_than": "use a number above {gt}",
        "less_than_equal": "use a number from 0 to {le}",
        "literal_error": "use one of {expected}",
    }.get(fault["type"], "{msg}")
    message = (
        advice.format(**fault, **fault.get("ctx", {})).replace("' or '", ", ").replace("'", "")
    )
    raise UserError(f"{'.'.join(map(str, fault['loc'][1:]))}={fault['input']}: {message}.")


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(list[kind], config={"allow_inf_nan": False})  # a dataclass takes no config

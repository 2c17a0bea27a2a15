import inspect
import re
from dataclasses import fields, is_dataclass
from typing import get_args

import griffe
import pytest
from markdown import markdown

import persuasion
from docs.generate import MEMBERS, ONLY_RETURNED, SECTIONS, field_meanings, pages, table
from persuasion.config.constraints import OneOf
from persuasion.config.settings import MixedCorpus, Settings
from persuasion.config.sweep_options import SweepOptions

PROMISED_MEMBERS = [f"{name}.{member}" for name in MEMBERS for member in MEMBERS[name].split()]


def test_the_generated_pages_are_those_of_the_source():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


def test_the_reference_shows_each_public_name_once():
    assert sorted(" ".join(SECTIONS.values()).split()) == sorted(persuasion.__all__)


def test_every_argument_option_and_key_has_a_meaning():
    for text in pages().values():
        for rows in re.findall(r"(?m)^.*\| meaning \|\n((?:\|.*\n)+)", text):
            assert re.findall(r"(?m)^.*\|  \|$", rows) == []


def test_a_table_shows_its_cells_as_they_were_written():
    html = markdown(table(["a", "b"], [["`x|y` `<z>`", "<name> a_* b_*"]]), extensions=["tables"])
    assert "<code>x&#124;y</code> <code>&lt;z&gt;</code>" in html and "&lt;name&gt; a_* b_*" in html


def choices_of(annotation) -> tuple[str, ...]:
    if isinstance(annotation, OneOf):
        return annotation
    return tuple(choice for inner in get_args(annotation) for choice in choices_of(inner))


def undocumented_settings(data_class):
    meanings = field_meanings(data_class)
    for field in fields(data_class):
        meaning = meanings.get(field.name, "")
        if not meaning or not all(f"`{choice}`" in meaning for choice in choices_of(field.type)):
            yield field.name
        if is_dataclass(field.type):
            yield from undocumented_settings(field.type)


@pytest.mark.parametrize("data_class", [Settings, SweepOptions, MixedCorpus])
def test_each_setting_has_a_meaning_that_names_its_choices(data_class):
    assert list(undocumented_settings(data_class)) == []


def documented(*definitions) -> dict[str, set[str]]:
    """Return the names that each kind of section explains, such as {"parameters": {"path"}}."""
    names = {}
    for definition in definitions:
        for section in griffe.Docstring(definition.__doc__ or "").parse("google", warnings=False):
            entries = section.value if section.kind.value in ("parameters", "attributes") else []
            explained = {entry.name.lstrip("*") for entry in entries if entry.description}
            names.setdefault(section.kind.value, set()).update(explained)
    return names


def arguments_of(function) -> set[str]:
    return set(inspect.signature(function).parameters) - {"self", "cls"}


@pytest.mark.parametrize("path", [*persuasion.__all__, *PROMISED_MEMBERS])
def test_each_public_name_explains_its_arguments_fields_and_result(path):
    definition = persuasion
    for name in path.split("."):
        definition = getattr(definition, name)
    assert definition.__doc__

    if inspect.isclass(definition):
        constructor = definition.__init__
        sections = documented(definition, constructor)
        if is_dataclass(definition) or hasattr(definition, "_fields"):
            field_names = getattr(definition, "_fields", None) or definition.__dataclass_fields__
            public = {name for name in field_names if not name.startswith("_")}
            assert public - sections.get("attributes", set()) == set()
        elif path not in ONLY_RETURNED and "persuasion." in getattr(constructor, "__module__", ""):
            assert arguments_of(constructor) - sections.get("parameters", set()) == set()
    elif callable(definition):
        sections = documented(definition)
        assert arguments_of(definition) == sections.get("parameters", set())
        if inspect.signature(definition).return_annotation not in (None, "None"):
            assert sections.keys() & {"returns", "yields"}

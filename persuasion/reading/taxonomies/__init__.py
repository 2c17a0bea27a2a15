"""These modules read the files that define labels: taxonomies, maps, names and descriptions."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from persuasion.base.errors import UserError, did_you_mean, first_few
from persuasion.base.files import RESOURCES
from persuasion.data.taxonomy import Taxonomy, semeval
from persuasion.reading.data_file import TAXONOMY_LABELS, TAXONOMY_LINKS, BadCell, DataFile
from persuasion.reading.names import fold
from persuasion.reading.parsers import looks_like_json
from persuasion.reading.taxonomies import nested_links, outlines
from persuasion.reading.taxonomies.nested_links import Link
from persuasion.reading.taxonomies.plain_data import (
    NotYaml,
    plain_data,
    refuse_lists_without_brackets,
)

EXPECTED = "Write each parent with its children, as in `Pathos: [Loaded Language, Flag-waving]`."
YAML_SYNTAX = re.compile(r"^[^#\t\n]*(: +\S|[\[{]\s*$)|^\s*[\[{]", re.MULTILINE)


def load_taxonomy(path: Path, path_separator: str | None = None) -> Taxonomy:
    """Read a taxonomy in any form of docs/reference/file-formats.md, or from a run or a model."""
    path = path.expanduser()
    inside = (path / name for name in ("result.json", "persuasion.json") if path.is_dir())
    source = DataFile(next(filter(Path.exists, inside), path))
    with source.blamed():
        return _built(source, _links(source, path_separator))


def taxonomy_for(choice: str | None, path_separator: str | None = None) -> Taxonomy | None:
    """Return what `--taxonomy` names: a file's, by default the task's, and None for `infer`."""
    if choice == "infer":
        return None
    if choice:
        return load_taxonomy(Path(choice), path_separator)
    return semeval(with_image_techniques=True)


def load_label_map(path: Path) -> dict[str, list[str]]:
    """Read a label map, or the built-in `armpro`.

    `old: new` renames, `old: [a, b]` gives both, and `old: null` drops.
    """
    built_in = RESOURCES / "label_maps" / f"{path.name}.yaml"
    is_built_in = str(path) == built_in.stem and built_in.exists()
    source = DataFile(built_in if is_built_in else path.expanduser())
    entries = plain_data(source)
    if not isinstance(entries, dict):
        raise source.error(
            "this is no label map. Write `their name: our name`, or null to drop one."
        )
    times = Counter(map(fold, entries))
    if repeated := [old for old in entries if times[fold(old)] > 1]:
        raise source.error(f"{repeated[0]!r} stands twice, in two spellings. Keep one.")
    return {old: new if isinstance(new, list) else [new] for old, new in entries.items()}


def load_descriptions(path: Path | None, taxonomy: Taxonomy | None = None) -> dict[str, str]:
    """Read a sentence for each label. Without a file, take ours for the taxonomy's techniques."""
    source = DataFile(path.expanduser() if path else RESOURCES / "techniques.yaml")
    advice = "Write a line for each label, as in `Billing: about an invoice or a payment`."
    if not isinstance(entries := plain_data(source, prose=True), dict) or not entries:
        raise source.error(f"these are no descriptions. {advice}")
    labels_by_key = {fold(name): name for name in (taxonomy.labels if taxonomy else entries)}
    descriptions = {}
    for name, text in entries.items():
        if not isinstance(text, str) or not text.strip():
            raise source.error(f"{name!r} has no sentence. {advice}")
        if (label := labels_by_key.get(fold(name))) in descriptions:
            raise source.error(f"{name!r} stands twice, in two spellings. Keep one.")
        if label:
            descriptions[label] = " ".join(text.split())
        elif path:
            hint = did_you_mean(name, labels_by_key.values())
            raise source.error(f"the taxonomy has no label {name!r}.{hint} Mend it or remove it.")
    return descriptions


def describe_leaves(path: str | None, taxonomy: Taxonomy) -> dict[str, str]:
    """Return each leaf's sentence, and an empty one for a label that has only its name."""
    descriptions = load_descriptions(Path(path) if path else None, taxonomy)
    return {leaf: descriptions.get(leaf, "") for leaf in taxonomy.leaves}


def load_label_names(path: Path) -> list[str]:
    """Read one name a line, a JSON list, or a JSON map between indexes and names."""
    source = DataFile(path.expanduser())
    lines = source.small_text().rstrip().split("\n")
    if looks_like_json(source) or source.suffix in (".yaml", ".yml"):
        data = plain_data(source)
        if isinstance(data, dict):
            data = data.get("id2label", data)  # a model's config
        if names := data if isinstance(data, list) else _numbered(data):
            return list(map(str, names))
        raise source.error("give a list of names, or a map with each index from 0.")
    names = [line.strip() for line in lines]
    if "" in names:
        raise source.error(
            "an empty line would shift the indexes. Remove it.", f"line {names.index('') + 1}"
        )
    return names


def _numbered(data: object) -> list[str] | None:
    """Return the names in an `id2label` or a `label2id`."""
    if not isinstance(data, dict) or not all(isinstance(value, str) for value in data.values()):
        return None
    indexes = list(map(str, range(len(data))))
    for by_index in (data, {index: name for name, index in data.items()}):
        if by_index.keys() == set(indexes):
            return [by_index[index] for index in indexes]
    return None


def _links(source: DataFile, separator: str | None) -> Iterable[Link]:
    text = source.small_text()
    if not looks_like_json(source) and (links := outlines.links_of_table(source)):
        return _as_tree(source, links)
    try:
        data = None if source.suffix in (".md", ".csv", ".tsv") else plain_data(source)
    except NotYaml:
        if YAML_SYNTAX.search(text):
            raise
        data = None
    if not isinstance(data, dict | list):
        return _as_tree(source, outlines.links_of_text(source, separator))
    if isinstance(data, dict) and {"format", "taxonomy", "thresholds"} <= data.keys():
        return nested_links.links_of_map(data["taxonomy"])  # of a run or a saved model
    if nodes := nested_links.as_nodes(data):
        return _as_tree(source, nested_links.links_of_nodes(nodes))
    names = _numbered(data) if isinstance(data, dict) else data
    if names and all(isinstance(name, str) and name.strip() for name in names):
        return outlines.links_of_names(names, separator)
    if isinstance(data, dict) and all(isinstance(value, str | None) for value in data.values()):
        parents = list(filter(None, data.values()))
        if len(set(parents)) < len(parents):
            raise BadCell(f"it seems to give each child its parent. {EXPECTED}")
        if parents:
            source.note(
                f"{parents[0][:60]!r} is read as a child. For descriptions, give only names."
            )
    if not looks_like_json(source):
        refuse_lists_without_brackets(source)
    return nested_links.links_of_map(data)


def _as_tree(source: DataFile, links: list[Link]) -> list[Link]:
    """Drop a top called "root", and point out a name with several parents, which may be two."""
    above: dict[str, set[str]] = {}
    for parent, child in links:
        above.setdefault(child, set()).update(filter(None, [parent]))
    if shared := [name for name, parents in above.items() if len(parents) > 1]:
        source.note(
            f"{first_few(shared)}: one label under several parents, each of which it implies. "
            "For separate labels, write paths, as in `parent > child`."
        )
    tops = [name for name, parents in above.items() if not parents]
    if len(tops) != 1 or fold(root := tops[0]) != "root":
        return links
    source.note(f"{root!r} is read as the top of the tree, and is no label.")
    return [(None if parent == root else parent, child) for parent, child in links if child != root]


def _built(source: DataFile, links: Iterable[Link]) -> Taxonomy:
    children: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for count, (parent, raw_name) in enumerate(links, 1):
        name = raw_name.strip()
        if not fold(name):
            raise BadCell(f"a label under {parent or 'the top'!r} is empty. Name it or remove it.")
        if (spelling := spellings.setdefault(fold(name), name)) != name:
            raise BadCell(f"{spelling!r} and {name!r} would be read as one label. Rename one.")
        if len(spellings) > TAXONOMY_LABELS or count > TAXONOMY_LINKS:
            raise BadCell(f"over {TAXONOMY_LABELS:,} labels or {TAXONOMY_LINKS:,} links. Prune it.")
        children.setdefault(name, [])
        if parent is not None:
            children.setdefault(parent.strip(), []).append(name)
    if not children:
        raise BadCell(f"it has no labels. {EXPECTED}")
    try:
        return Taxonomy(children)
    except UserError as error:
        raise source.error(str(error)) from None

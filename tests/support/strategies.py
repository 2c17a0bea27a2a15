from hypothesis import strategies as st

from persuasion.data.taxonomy import Taxonomy


@st.composite
def taxonomies(draw, most=12):
    """Random DAGs, flat sets and forests among them. Many names share their first word."""
    names = draw(st.permutations([f"appeal to {n}" if n % 2 else f"and {n}" for n in range(most)]))
    names = names[: draw(st.integers(1, most))]
    children = {}
    for position, name in enumerate(names):
        later = names[position + 1 :]
        children[name] = draw(st.lists(st.sampled_from(later), max_size=3)) if later else []
    return Taxonomy(children)


def label_sets(taxonomy, **sizes):
    return st.lists(st.lists(st.sampled_from(taxonomy.labels), max_size=4, unique=True), **sizes)

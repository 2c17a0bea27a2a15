import doctest

import pytest

import persuasion

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.slow
@pytest.mark.parametrize("name", persuasion.__all__)
def test_each_public_name_has_an_example_that_prints_what_it_shows(name):
    examples = doctest.DocTestFinder().find(getattr(persuasion, name), name, globs={})
    runner = doctest.DocTestRunner(optionflags=FLAGS)
    for example in examples:
        runner.run(example)
    assert runner.tries and not runner.failures

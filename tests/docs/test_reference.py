from docs.generate import pages


def test_the_generated_pages_are_those_of_the_source():
    for path, text in pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"

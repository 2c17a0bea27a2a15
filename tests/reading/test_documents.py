import subprocess
import textwrap
import zipfile
from pathlib import Path

import pytest
from helpers import cli, refusal, table, train
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from persuasion import FileLayout, UserError, read_examples
from persuasion.reading.documents import passages

pytestmark = pytest.mark.renders  # matplotlib writes its PDFs

FIRST = (
    "These crooked liars are ruining our town, and nobody in the council "
    "has the courage to say so in public. " * 2 + "Wake up!"
)
SECOND = (
    "The café on the square opens at nine & closes at five, except on the days "
    "when the market is held there."
)
PROSE = ["A heading", FIRST, SECOND]


def texts(path, **layout):
    return [example.text for example in read_examples(path, layout=FileLayout(**layout))]


def html(path):
    wrapped = textwrap.fill(FIRST).replace("crooked", "<b>crook</b>ed")
    Path(path).write_text(
        '<!DOCTYPE html><meta charset="windows-1252"><title>Site</title><style>p {}</style>'
        '<header><nav><a href="http://127.0.0.1:9/">Home</a></nav>Subscribe</header><!-- no -->'
        f"<article><header><h1>A heading</h1></header><p>{wrapped}<script>var a</script>"
        f"<div>{SECOND.replace('&', '&amp;')}</div>"
        "<p hidden>Hidden<p>17</article><footer>Imprint</footer>",
        "cp1252",
    )


def markdown(path):
    marked = textwrap.fill(FIRST).replace("liars", "[*liars*](http://127.0.0.1:9/)")
    Path(path).write_text(
        f"---\ntitle: a\n---\n# A heading\n\n{marked}\n\n```\ncode\n```\n\n- {SECOND}\n"
    )


def plain(path):
    Path(path).write_text("\n\n".join(textwrap.fill(text, 50) for text in PROSE), newline="\r\n")


def word(path):
    def run(text, tag="t"):
        return f'<w:r><w:{tag} xml:space="preserve">{text.replace("&", "&amp;")}</w:{tag}></w:r>'

    changed = (
        f"{run(FIRST[:9])}<w:del>{run('gone', 'delText')}</w:del><w:ins>{run(FIRST[9:])}</w:ins>"
    )
    cell = f"<w:tbl><w:tr><w:tc><w:p>{run(SECOND)}</w:p></w:tc></w:tr></w:tbl>"
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    body = f"<w:body><w:p>{run('A heading')}</w:p><w:p>{changed}</w:p>{cell}</w:body>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("word/document.xml", f"<w:document {space}>{body}</w:document>")


def pdf(path):
    """Its first paragraph runs over the end of a page, and a word over the end of a line."""
    first = textwrap.wrap(FIRST.replace("courage", "cour- age", 1), 83)
    pages = [["A heading", "", *first[:2]], [*first[2:], "", *textwrap.wrap(SECOND, 83)]]
    with PdfPages(path) as file:
        for number, lines in enumerate(pages, 1):
            (page := Figure((8.3, 11.7))).text(0.1, 0.96, f"The Town Crier, page {number}")
            for row, line in enumerate(lines):
                page.text(0.1, 0.8 - row * 0.016, line, size=14 if line == "A heading" else 10)
            file.savefig(page)


WRITERS = {"a.html": html, "b.md": markdown, "c.docx": word, "d.pdf": pdf}


@pytest.mark.parametrize("name", WRITERS)
def test_a_document_reads_as_its_paragraphs(name):
    WRITERS[name](name)
    assert texts(name) == PROSE
    if not name.endswith(".md"):
        assert texts(Path(name).rename("download")) == PROSE


def test_wrapped_text_is_asked_about_and_both_answers_work():
    plain("a.txt")
    assert "`read_as` to document" in refusal("preview", "a.txt")
    assert texts("a.txt", read_as="document") == PROSE and len(texts("a.txt", read_as="lines")) > 6
    Path("a.txt").write_text("\n".join(PROSE))
    assert texts("a.txt", read_as="document") == PROSE


@given(st.lists(st.sampled_from(["word ", "End. ", "é" * 300, "字。"]), max_size=900).map("".join))
def test_passages_are_short_and_lose_no_word(text):
    texts = [passage.text for passage in passages.cut([passages.Paragraph(text)])]
    assert "".join(texts).replace(" ", "") == text.replace(" ", "")
    assert all(len(text) <= passages.LONGEST for text in texts)


def test_a_folder_is_labelled_by_passages_and_a_bad_file_keeps_its_place():
    Path("docs/old").mkdir(parents=True)
    html("docs/a.html"), plain("docs/old/e.txt")
    Path("docs/b.pdf").write_bytes(b"%PDF-1.4 cut off")
    Figure().savefig("docs/scan.pdf")
    run = train("system=tfidf", "data=demo", "tracking=false")
    log = cli("predict", run.path, "docs", "-o", "out.csv", code=1).err
    rows = table("out.csv")
    assert [row["id"] for row in rows[2:6]] == ["a.html#3", "b.pdf#1", "scan.pdf#1", "old/e.txt#1"]
    assert (rows[6]["text"], rows[6]["document"], rows[6]["folder"]) == (FIRST, "old/e.txt", "old")
    assert "damaged" in rows[3]["skipped"] and "scan" in rows[4]["skipped"]
    assert "a.html: the model flagged" in log and "2 documents could not be read" in log
    assert "6 of the 6" in cli("sample", "docs", "--by", "folder").out
    log = cli("analyse", run.path, "docs", "--by", "document", "--label", "Smears")
    assert "6 passages" in log.out and "damaged" in log.err


def test_of_a_news_page_only_the_article_is_read():
    Path("a.html").write_text(
        f"<main><article><h1>A heading</h1><p>{FIRST}<aside>Read more</aside><p>{SECOND}</article>"
        "<section><h2>Comments</h2><article><p>First!</article></section></main>"
    )
    assert texts("a.html") == PROSE


@pytest.mark.slow
def test_justified_columns_of_a_pdf_read_in_order(program):
    body = "".join(f"<p>{text}" for text in [FIRST, SECOND] * 12)
    style = "columns: 3; text-align: justify; font: 14pt DejaVu Serif"
    Path("a.html").write_text(f'<meta charset="utf-8"><body style="{style}">{body}', "utf-8")
    flags = ["--headless", "--no-sandbox", "--no-pdf-header-footer", "--print-to-pdf=a.pdf"]
    subprocess.run([program("chromium"), *flags, "a.html"], check=True, capture_output=True)
    assert " ".join(texts("a.pdf")) == " ".join([FIRST, SECOND] * 12)

    cap = "<style>p::first-letter { float: left; font-size: 3.2em }</style>"
    Path("a.html").write_text(f"{cap}<p>{FIRST}</p><ul><li>Lower taxes<li>More jobs</ul>")
    subprocess.run([program("chromium"), *flags, "a.html"], check=True, capture_output=True)
    assert sorted(texts("a.pdf")) == ["Lower taxes", "More jobs", FIRST]


@pytest.mark.parametrize("path", ["pages", "pages/a.html"])
def test_neither_a_page_s_markup_nor_a_folder_is_read_whole(path):
    Path("pages").mkdir()
    Path("pages/a.html").write_text(f"<html><script>x()</script><p>{FIRST}</p></html>")
    with pytest.raises(UserError, match="only a file of plain text can be read whole"):
        list(read_examples(path, None, FileLayout(read_as="whole")))
    assert [example.text for example in read_examples(path)] == [FIRST]


def test_a_stray_nul_makes_no_utf_16():
    Path("a.md").write_text(
        "# Café\n\nThese crooked *liars* are ruining\nour town. Señor Muñoz.\0\n", "utf-8"
    )
    assert texts("a.md")[0] == "Café"

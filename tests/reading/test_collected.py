"""Exports, web pages, subtitles and PDFs, as people collect posts and articles in them."""

import json
import shutil
import tracemalloc
import zlib
from collections import deque
from pathlib import Path

import pytest
from helpers import TESTS, cli, refusal, table, train
from hypothesis import given
from hypothesis import strategies as st

from persuasion import FileLayout, UserError, read_examples
from persuasion.reading.documents import passages
from persuasion.reading.rows import Rows

INPUTS = TESTS / "inputs/collected"
FOOL = "Only a fool would trust the harbour board again."
BUSES = "Buses & trams will run every ten minutes from May."
COUNCIL = (
    "The council met on Tuesday to go through the plan for the new footbridge, and after a long "
    "reading of the minutes from the last session it became clear that these crooked liars mean "
    "to rob us blind."
)
STORY = [
    "Bridge plan stalls",
    "The council met on Tuesday to go through the plan for the new footbridge, which has been "
    "promised for eleven years.",
    f"{FOOL[:-1]}, said one trader, who has twice been told to move her stall.",
    "The buses will run every ten minutes from May, and the old bridge will stay shut until the "
    "work is finished.",
]
TIMETABLE = "The buses will run every ten minutes from May."
RIGHT = {  # an empty text keeps the place of one that is skipped
    "news-with-menus.html": STORY,
    "teaser-has-h1.html": STORY,
    "bold-by-overprint.pdf": ["Give us back our harbour", TIMETABLE],
    "page-number.pdf": [
        "The council met on Tuesday to go through the plan for the bridge, and it soon became "
        "clear to all who were there that the board had never meant to build it."
    ],
    "bullets.pdf": [
        "to give every family in the town a say in how the harbour is run;",
        "to stop the crooked board from robbing us blind.",
    ],
    "double-spaced.pdf": [
        "The council met on Tuesday to go through the plan for the new bridge with the Harbour "
        "Board, and it soon became clear to all who were there that nobody at the offices of the "
        "Ministry had ever meant to build it, or to give back the money that was paid in March and "
        "April."
    ],
    "drop-cap.docx": ["Crooked liars run the harbour board."],
    "speech.srt": [FOOL, TIMETABLE],
    "speech.vtt": ["only a fool would trust the board"],
    "tweets-v1-cut.jsonl": [COUNCIL, COUNCIL, BUSES],
    "tweets.js": [COUNCIL, BUSES, FOOL],
    "twarc-two-pages.jsonl": [BUSES, FOOL] * 2,
    "telegram.json": [BUSES, "Only a fool would trust them.", "Wake up!", "Unbelievable lies"],
    "meta-export.json": ["They’re robbing the café blind 😡", "Don’t trust the harbour board."],
    "meta-photo-message.json": ["Only a fool would trust them.", "", "The buses run from May."],
    "reddit-comments.ndjson": [FOOL, "", "", BUSES],
    "reddit-comments.ndjson.zst": [FOOL, "", "", BUSES],
    "reddit-submissions.ndjson": [
        FOOL,
        f"Footbridge meeting\n\n{COUNCIL}",
        "They are robbing us blind",
    ],
    "youtube.json": [BUSES, FOOL],
    "r-written.csv": [BUSES, "", FOOL, ""],
}


def texts(path, **layout):
    return [example.text for example, _ in Rows(path, FileLayout(**layout))]


def saved(content, name="export.json"):
    is_json = not isinstance(content, str | bytes)
    content = json.dumps(content, indent=1) if is_json else content
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize("name", RIGHT)
def test_a_collected_file_reads_as_its_texts(name):
    assert texts(INPUTS / name) == RIGHT[name]
    assert texts(shutil.copy(INPUTS / name, "download")) == RIGHT[name]
    assert json.loads(cli("preview", INPUTS / name, "--json").out)["rows"] == len(RIGHT[name])


def listing(*things):
    return {"kind": "Listing", "data": {"children": list(things)}}


def comment(name, body, **more):
    fields = {"id": name, "subreddit": "town", "created_utc": 1709542800, "author": "a"}
    return {"kind": "t1", "data": fields | {"body": body, "replies": ""} | more}


def said(name, **snippet):
    fields = {"authorDisplayName": "a", "publishedAt": "2024-03-04T09:00:00Z"}
    return {"id": name, "snippet": fields | snippet}


def chat(name, number, *messages):
    fields = {"type": "message", "date": "2024-03-04T09:00:00", "from": "a"}
    messages = [fields | {"id": n, "text": text} for n, text in enumerate(messages, 1)]
    return {"name": name, "type": "private_group", "id": number, "messages": messages}


V2 = {"author_id": "7", "created_at": "2024-03-04T09:00:00Z"}
RETWEET = V2 | {"id": "1", "text": "RT @b: The…"}
ORIGINAL = V2 | {"id": "9", "author_id": "8", "text": "The…", "note_tweet": {"text": COUNCIL}}
USERS = [{"id": "7", "username": "a"}, {"id": "8", "username": "b"}]
EXPORTS = {
    "a page of X": (
        {
            "data": [RETWEET | {"referenced_tweets": [{"type": "retweeted", "id": "9"}]}],
            "includes": {"users": USERS, "tweets": [ORIGINAL]},
        },
        [COUNCIL],
    ),
    "twarc, flattened": (
        RETWEET | {"author": USERS[0], "referenced_tweets": [ORIGINAL | {"type": "retweeted"}]},
        [COUNCIL],
    ),
    "a quoting post": (
        {
            "data": V2
            | {
                "id": "1",
                "text": "No &gt; yes",
                "referenced_tweets": [{"type": "quoted", "id": "9"}],
            },
            "includes": {"users": USERS, "tweets": [ORIGINAL]},
        },
        ["No > yes"],
    ),
    "all of Telegram": (
        {
            "about": "…",
            "chats": {"list": [chat('"A"', 1, FOOL), chat("B", 2), chat("C", 3, "", BUSES)]},
        },
        [FOOL, "", BUSES],
    ),
    "a thread of Reddit": (
        [
            listing({"kind": "t3", "data": comment("p", None, title="Hi", selftext="")["data"]}),
            listing(
                comment("a", "&gt; A", replies=listing(comment("b", "B"), {"kind": "more"})),
                comment("c", "C"),
            ),
        ],
        ["Hi", "> A", "B", "C"],
    ),
    "replies on YouTube": (
        [
            {
                "snippet": {"topLevelComment": said("a", textDisplay="It&#39;s <b>so</b><br>bad")},
                "replies": {"comments": [said("b", textOriginal="a <b> c")]},
            }
        ],
        ["It's so\nbad", "a <b> c"],
    ),
    "comments on Facebook": (
        {
            "comments_v2": [
                {
                    "timestamp": 1709542800,
                    "data": [{"comment": {"comment": "cafÃ©", "author": "a"}}],
                    "title": "a commented",
                }
            ]
        },
        ["café"],
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_whole_texts_with_author_and_date(name):
    content, right = EXPORTS[name]
    rows = list(Rows(saved(content)))
    assert [example.text for example, _ in rows] == right
    assert {(cells["author"], cells["date"][:19]) for _, cells in rows} == {
        ("a", "2024-03-04T09:00:00")
    }


def test_posts_without_an_author_are_read_too():
    post = {"timestamp": 1709542800, "data": [{"post": FOOL}, {"update_timestamp": 1}]}
    picture = {"uri": "a.jpg", "creation_timestamp": 1709542800, "title": FOOL}
    reply = {"string_map_data": {"Comment": {"value": FOOL}, "Time": {"timestamp": 1709542800}}}
    note = [{"noteTweet": {"noteTweetId": "1", "core": {"text": FOOL}}}]
    archive = f"window.YTD.note_tweet.part0 = {json.dumps(note)}"
    for content in ([post], [{"media": [picture]}], [reply], archive):
        assert texts(saved(content)) == [FOOL]
    assert "tweets.js" in refusal("preview", saved('window.YTD.like.part0 = [{"like": {}}]'))


def test_a_post_of_a_new_kind_keeps_its_place_and_a_notice_has_none():
    messages = chat("A", 1, FOOL, BUSES, FOOL)
    messages["messages"][0]["type"] = "story"
    del messages["messages"][2]["text"]
    assert texts(saved(messages)) == [FOOL, BUSES, ""]
    tweets = '{"delete": {"id": 1}}\n' + (INPUTS / "tweets-v1-cut.jsonl").read_text()
    assert texts(saved(tweets)) == RIGHT["tweets-v1-cut.jsonl"]
    assert "line 3" in refusal(
        "preview", saved('window.YTD.tweets.part0 = [\n{"id_str": "1",\n"created_at"}]')
    )


def test_a_deleted_post_is_skipped_in_its_place_and_the_rest_goes_by_month():
    model = train("system=tfidf", "data=demo", "limit=30", "tracking=false").path
    posts = INPUTS / "reddit-comments.ndjson.zst"
    cli("predict", model, posts, "-o", "out.csv")
    assert [row["skipped"] for row in table("out.csv")] == ["", *["the post was deleted"] * 2, ""]
    cli("sample", posts, "--by", "date:month", "-o", "sheet.csv")
    assert sorted(texts("sheet.csv")) == [BUSES, FOOL]
    assert "cut off" in refusal("preview", saved(posts.read_bytes()[:-9]))


def test_an_export_that_somebody_has_labelled_keeps_its_offsets():
    post = comment("a", "&gt; Liars", labels=["Smears"], spans=[[5, 10, "Smears"]])["data"]
    (example,) = read_examples(saved([post]))
    assert example.text[slice(*example.spans[0][:2])] == "Liars"


def test_a_page_s_shared_fields_are_not_copied_into_its_rows():
    for chosen in ([], ["--text-column", "data.text"]):
        cli("sample", INPUTS / "twarc-big-includes.jsonl", "-n", 4, "-o", "s.xlsx", *chosen)
        rows = list(Rows("s.xlsx"))
        assert len(rows) == 4 and len(str(rows)) < 6000
        Path("s.xlsx").unlink()


def test_one_large_object_is_read_in_flat_memory():
    def peak(messages):
        name = saved(chat("A", 1, *[COUNCIL * 8] * messages))
        tracemalloc.start()
        deque(Rows(name), 0)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(4000) < 1.2 * peak(1500)
    assert "cut off" in refusal("preview", saved(Path("export.json").read_text()[:-5000]))


def test_several_columns_make_one_text_and_a_long_name_is_shown_whole():
    name = "What did you think of the plan for the new footbridge?"
    saved(f"title,{name},n\nHi,Bad,1\n,Good,2\n", "a.csv")
    assert texts("a.csv", text_column=f"title,{name}") == ["Hi\n\nBad", "Good"]
    assert repr(name) in refusal("sample", "a.csv")


def test_only_a_bare_na_among_quoted_texts_is_missing():
    saved('"n","text"\n1,"NA"\nNA,"one,NA,\nNA\ntwo"\n3,NA\n', "r.csv")
    assert texts("r.csv") == ["NA", "one,NA,\nNA\ntwo", ""]
    assert texts(saved("n,text\n1,NA\n", "plain.csv")) == ["NA"]


@pytest.mark.parametrize("how", [None, "document"])
@pytest.mark.parametrize(
    ("name", "kind"), [("whatsapp-android.txt", "chat log"), ("nexis.txt", "news archive")]
)
def test_a_structure_that_we_do_not_read_is_named(name, kind, how):
    with pytest.raises(UserError, match=kind):
        texts(INPUTS / name, read_as=how)
    assert len(texts(INPUTS / name, read_as="lines")) >= 6


def test_each_file_of_a_folder_has_its_own_encoding():
    english, greek, german = (example for example, _ in Rows(INPUTS / "mixed-code-pages"))
    assert english.skipped.endswith("Save it as UTF-8")
    assert greek.text.startswith("Θα") and "Brücke" in german.text
    assert texts(INPUTS / "mixed-code-pages", encoding="cp1253")[-2:] == [greek.text, german.text]
    assert "Θα" in cli("preview", INPUTS / "mixed-code-pages").out


@pytest.mark.parametrize(
    ("declared", "real", "words"),
    [
        ("gb2312", "gbk", "朱镕基说这座桥永远不会建成"),
        ("shift_jis", "cp932", "①この橋は決して完成しない"),
        ("us-ascii", "cp1252", "The café is shut"),
        ("iso-8859-1", "cp1252", "“Never”, they said"),
        ("iso-8859-1", "utf-8", "“Never”, they said"),
    ],
)
def test_a_page_is_decoded_as_a_browser_does_it(declared, real, words):
    head = (
        f'<meta charset="{declared}"><meta name="date" content="2024-03-04"><title>Bridge</title>'
    )
    page = f"<html><head>{head}</head><body><article><p>{words}<p>{COUNCIL}</article>"
    rows = list(Rows(saved(page.encode(real), "a.html")))
    assert [example.text for example, _ in rows] == ["Bridge", words, COUNCIL]
    assert (rows[0][1]["title"], rows[0][1]["date"]) == ("Bridge", "2024-03-04")


def test_a_chant_in_subtitles_is_kept_and_a_sound_is_not():
    lines = [
        "[Applause]",
        "Four more years!",
        "Four more years!",
        "Thank you, Mr.\nSmith. We",
        "won.",
    ]
    cues = (f"{n}\n00:00:0{n},000 --> 00:00:0{n},900\n{line}\n" for n, line in enumerate(lines))
    assert texts(saved("\n".join(cues), "a.srt")) == [
        *lines[1:3],
        "Thank you, Mr. Smith.",
        "We won.",
    ]


@given(st.lists(st.sampled_from(["John F. Kennedy ", "Mr. Smith ", "met us. "]), max_size=300))
def test_no_passage_ends_at_an_initial(words):
    for passage in passages.cut([passages.Paragraph("".join(words))]):
        assert not passage.text.endswith(("F.", "Mr."))


def test_a_damaged_page_of_a_pdf_does_not_vanish():
    whole = (INPUTS / "page-number.pdf").read_bytes()
    start, end = whole.rindex(b">>\nstream\n"), whole.rindex(b"\nendstream")
    damaged = zlib.compress(b"")[:2] + b"\xff" * 60
    saved(whole[:start] + b"/Filter/Fl>>\nstream\n" + damaged + whole[end:], "a.pdf")
    assert "damaged" in refusal("preview", "a.pdf")


def test_a_page_keeps_its_standfirst_and_a_section_whatever_its_topic():
    lead = "The board is a disgrace to the town, and every member of it must go."
    bodies = {"economy": STORY[1], "social-care": STORY[2], "related-rights": STORY[3]}
    sections = "".join(f'<section id="{n}"><h2>{n}</h2><p>{t}</section>' for n, t in bodies.items())
    page = f'<html><h1>Our plan</h1><p>{lead}</p><div class="article-body">{sections}</div>'
    found = texts(saved(page, "a.html"))
    assert found[:2] == ["Our plan", lead] and set(bodies.values()) < set(found)


@pytest.mark.parametrize("form", ["<v {}>{}", "{}: {}"])
def test_two_speakers_never_share_a_sentence(form):
    turns = [("Ann", "I think"), ("Ann", "that"), ("Bob", "[they] lied")]
    cues = (f"00:0{n}.000 --> 00:0{n}.900\n{form.format(*turn)}\n" for n, turn in enumerate(turns))
    rows = Rows(saved("WEBVTT\n\n" + "\n".join(cues), "a.vtt"))
    assert [(cells["speaker"], example.text) for example, cells in rows] == [
        ("Ann", "I think that"),
        ("Bob", "[they] lied"),
    ]


def test_columns_that_somebody_has_added_to_an_export_stay():
    tweet = {"id_str": "1", "created_at": "2020-01-01", "full_text": "raw", "date": "2019-05-05"}
    assert next(iter(Rows(saved([tweet]))))[1]["date"] == "2019-05-05"
    assert texts(saved([tweet | {"text": "cleaned"}])) == ["cleaned"]

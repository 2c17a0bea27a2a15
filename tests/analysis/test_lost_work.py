"""Writing to a user's file keeps all that was in it and about it, and leaves no text behind."""

import os
import re
import stat
import subprocess
import time
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from helpers import cli, finish, start, table, wait_for

from persuasion import read_examples


def test_a_longer_workbook_keeps_its_formulas_values_and_whatever_else_it_had(posts, model):
    pd.DataFrame(posts).assign(labels="", on=datetime(2024, 3, 4), n=2.5).to_excel(
        "p.xlsx", index=False
    )
    arguments = ["sample", "p.xlsx", "-o", "sheet.xlsx", "--taxonomy", model, "-n"]
    cli(*arguments, 3)
    page = (book := openpyxl.load_workbook("sheet.xlsx")).worksheets[0]
    page["D2"], page["C5"], page["C6"], page["C20"] = "=1*1", False, False, False
    book.save("saved.xlsx")
    with zipfile.ZipFile("saved.xlsx") as old, zipfile.ZipFile("sheet.xlsx", "w") as new:
        for name in old.namelist():  # as a spreadsheet program stores what it has computed
            new.writestr(name, re.sub(rb"</f><v ?(/>|></v>)", b"</f><v>1</v>", old.read(name)))
        new.writestr("xl/featurePropertyBag/checkboxes.xml", "<a/>")
    cli(*arguments, 8)
    assert [one.labels for one in read_examples("sheet.xlsx")] == [("Billing",)]
    assert len(list(read_examples("sheet.xlsx", skip_labels=True))) == 8
    assert "xl/featurePropertyBag/checkboxes.xml" in zipfile.ZipFile("sheet.xlsx").namelist()
    page = openpyxl.load_workbook("sheet.xlsx").worksheets[0]
    assert (page["D2"].value, page["C5"].value, page["A10"].value) == ("=1*1", False, None)
    assert [cell.value for cell in page[9][8:-1]] == [cell.value for cell in page[2][8:-1]]
    assert page["B9"].alignment.wrap_text


@pytest.mark.parametrize("name", ["s.csv", "s.xlsx", "s.json", "p.csv", "p.parquet", "p.html"])
def test_a_file_that_is_written_again_stays_private_and_a_link_stays_one(posts, model, name):
    def write(size):
        own = (
            ["sample", "posts.csv", "-n", size]
            if name[0] == "s"
            else ["predict", model, "--text", "a" * size]
        )
        cli(*own, "-o", name)

    write(3)
    Path("elsewhere").mkdir()
    (real := Path(name).rename(f"elsewhere/{name}")).chmod(0o600)
    Path(name).symlink_to(real)
    before = real.read_bytes()
    write(5) if name[0] == "s" else cli(
        "predict", model, "--text", "other words", "-o", name, "--overwrite"
    )
    assert Path(name).is_symlink() and real.read_bytes() != before
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


@pytest.mark.slow
def test_two_samples_at_once_write_each_row_once(posts):
    Path("big.csv").write_text("text\n" + "".join(f"text {n}\n" for n in range(100_000)))
    for process in [start("sample", "big.csv", "-n", 50) for _ in range(3)]:
        finish(process)
    assert len(table("sheet.csv")) == 50


@pytest.mark.slow
@pytest.mark.parametrize("name", ["out.parquet", "out.xlsx"])
def test_a_killed_command_leaves_no_text_in_the_temporary_folder(model, name):
    def left():
        files = (path for path in Path(os.environ["TMPDIR"]).rglob("*") if path.is_file())
        return [path for path in files if path.stat().st_size > 100_000]

    process = start("predict", model, "-o", name, stdin=subprocess.PIPE)
    process.stdin.write("".join(f"a secret invoice {n}\n" for n in range(300_000)))
    process.stdin.close()
    wait_for(left, process)
    time.sleep(6)  # until some rows wait to be written
    process.kill(), process.wait()
    deadline = time.monotonic() + 20
    while left() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not left()

from datetime import date, datetime

import pytest

from persuasion.analysis.dates import DateColumn
from persuasion.reading.data_file import BadCell


def periods(*cells, unit="day", order=None):
    column = DateColumn("when", unit)
    readings = list(map(column, cells))
    return [column.periods(order)[one] for one in readings]


def test_dates_read_as_people_write_them():
    written = [
        *(
            "2024-03-25",
            "2024/3/25",
            "2024-03-25T23:59:01.123Z",
            "2024-03-25 23:10:00-08:00",
            "20240325",
        ),
        *(
            "25.03.2024",
            "25/3/2024 7:05 pm",
            "3/25/24",
            "Mon 25/03/2024",
            "25. 3. 2024",
            "25-Mar-2024",
            "202403251230",
            "2024032512",
            "20240325T090000Z",
            "3/25/24 9:05\u202fAM",
            "2024-W13-1",
        ),
        *("March 25th, 2024", "25 March 2024 at 10:30", "Mon Mar 25 20:19:24 +0000 2024"),
        *("Mon, 25 Mar 2024 10:00:00 GMT", "25. März 2024", "25 de marzo de 2024", "2024年3月25日"),
        *("25.03.2024 14.30", "25/03/2024 14h30"),
        *("7:05 PM · Mar 25, 2024", "1711368000", 1711368000.0, 1711368000123, "45376", "45376.5"),
        *(date(2024, 3, 25), datetime(2024, 3, 25, 23, 59)),
    ]
    assert {one: periods(one)[0] for one in written} == dict.fromkeys(written, "2024-03-25")


def test_each_unit_has_its_periods_and_needs_only_its_parts():
    units = ["year", "quarter", "month", "week"]
    assert [periods("2024-12-30", unit=one)[0] for one in units] == [
        "2024",
        "2024-Q4",
        "2024-12",
        "2025-W01",
    ]
    assert (
        periods("March 2024", "2024-03", "03/2024", "202403", "", None, unit="month")
        == ["2024-03"] * 4 + ["(no date)"] * 2
    )
    assert periods(2024, 2024.0, unit="year") == ["2024"] * 2
    for lacking in (
        "2024",
        "25 March",
        "yesterday",
        "31/31/2024",
        "12",
        "1.71E+09",
        "2024-Q1",
        "KW 10 2024",
        "2403311230",
    ):
        with pytest.raises(BadCell, match="no date with a month"):
            periods(lacking, unit="month")


def test_the_order_of_day_and_month_is_the_whole_columns_and_is_asked_where_it_is_open():
    assert periods("03/04/2024", "13/04/2024") == ["2024-04-03", "2024-04-13"]
    assert periods("03/04/2024", "04/13/2024") == ["2024-03-04", "2024-04-13"]
    assert periods("03/04/2024", unit="year") == ["2024"]
    with pytest.raises(BadCell, match=r"'03/04/2024'.*--dates dmy.*--dates mdy"):
        periods("03/04/2024", "05/06/2024")
    assert periods("03/04/2024", order="mdy") == ["2024-03-04"]
    assert periods("14:30 25.03.24", order="dmy") == ["2024-03-25"]
    assert periods("24-03-15", order="ymd") == ["2024-03-15"]
    with pytest.raises(BadCell, match=r"04/13/2024.*13/04/2024"):
        periods("13/04/2024", "04/13/2024")
    with pytest.raises(BadCell, match="swaps"):
        periods(date(2024, 3, 4), "13/04/2024")


def test_a_week_or_a_quarter_is_no_month():
    weeks = ["2024-W02", "2024-W10", "2024W11", "2025-W01"]
    assert periods(*weeks, unit="month") == ["2024-01", "2024-03", "2024-03", "2025-01"]
    assert periods("2024-W10", unit="week") == ["2024-W10"]
    assert periods("2024-Q3", "Q4 2024", unit="quarter") == ["2024-Q3", "2024-Q4"]


def test_a_year_of_two_digits_may_stand_first_or_last():
    assert periods("24-Mar-05", order="ymd") == ["2024-03-05"]
    assert periods("24-Mar-05", "31-Mar-05") == ["2005-03-24", "2005-03-31"]
    with pytest.raises(BadCell, match=r"--dates dmy.*--dates ymd"):
        periods("24-Mar-05")


def test_the_language_of_a_month_is_the_whole_column_s():
    autumn, croatian, polish = "5 listopada 2024", "5 ožujka 2024", "5 marca 2024"
    assert periods(autumn, croatian)[0] == periods(croatian, autumn)[1] == "2024-10-05"
    assert periods(autumn, polish)[0] == periods(polish, autumn)[1] == "2024-11-05"
    with pytest.raises(BadCell, match="--dates hr for 2024-10-05"):
        periods(autumn)
    assert periods(autumn, order="hr") == ["2024-10-05"]

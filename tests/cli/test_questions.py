"""--where, and --by on several columns and on parts of a time."""

import numpy as np
import pandas as pd
import pytest

TIMES = pd.Series(pd.date_range("2023-12-20 00:30", periods=120, freq="17h"))


@pytest.fixture
def events(blobs):
    frame = blobs.assign(
        size=np.float32(np.arange(120) % 12 / 10),
        kind=["Theft", "Fire & smoke", " Theft", None] * 30,
        code=["007", "7", "9007199254740993"] * 40,
        open=[True, False] * 60,
        when=TIMES,
    )
    frame.to_parquet("in.parquet")
    frame.to_csv("in.csv", index=False)
    return frame


CONDITIONS = {
    "size > 0.1": lambda f: f.index % 12 > 1,
    "SIZE<=0.3;x>-0.5": lambda f: (f.index % 12 <= 3) & (f.x > -0.5),
    "kind = Theft": lambda f: f.index % 2 == 0,
    "kind == 'Fire & smoke'": lambda f: f.index % 4 == 1,
    "kind != Theft": lambda f: f.index % 2 == 1,
    "kind = ''": lambda f: f.index % 4 == 3,
    "code = 007": lambda f: f.index % 3 == 0,
    "code != 9007199254740992": lambda f: f.index >= 0,
    "open = True": lambda f: f.open,
    "when >= 2024-01-15 12:00": lambda f: f.when >= "2024-01-15 12:00",
    "when = 2024-02": lambda f: f.when.dt.month == 2,
    "when <= 2024-01-31": lambda f: f.when < "2024-02-01",
}


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
@pytest.mark.parametrize("text", CONDITIONS)
def test_only_rows_that_meet_the_conditions_are_clustered(covey, events, name, text):
    meets = np.asarray(CONDITIONS[text](events))
    flags = ("--columns", "x,y", "--threshold", 2)
    events[meets].to_parquet("part.parquet")
    expected = np.full(120, -2)
    expected[meets] = covey.labels("cluster", "part.parquet", *flags)
    wheres = [word for each in text.split(";") for word in ("--where", each)]
    assert covey.labels("cluster", name, *flags, *wheres) == expected.tolist()


@pytest.mark.parametrize("streamed", [False, True])
def test_the_summary_tells_unwanted_rows_from_unusable_ones(
    covey, events, towns, streamed, request
):
    request.getfixturevalue("tiny_batches") if streamed else None
    events.assign(x=events.x.mask(events.index.isin([1, 4]))).to_csv("in.csv", index=False)
    flags = ("--columns", "x,y", "--where", "open = True")
    notes = covey.summary("cluster", "in.csv", *flags, "--threshold", 2, "--save", "m")["notes"]
    assert notes[0].startswith("60 of the rows did not meet --where")
    assert notes[1].startswith("1 of the rows had no usable")
    assert "row 5," in notes[1]
    assert covey.labels("predict", "m", "in.parquet", *flags[2:])[-4:] == [2, -2, 2, -2]


@pytest.mark.parametrize(
    ("flag", "value", "words"),
    [
        ("--where", "size", "a column, one of"),
        ("--where", "size > 1 and size < 2", "--where twice"),
        ("--where", "size => 1", "a column, one of"),
        ("--where", "sizes > 1", 'Did you mean "size"'),
        ("--where", "kind > Theft", "only numbers and times"),
        ("--where", "kind = theft", "kind starts with 'Theft'"),
        ("--where", "when > 1/2/2024", "write the time as"),
        ("--by", "when:century", "year, month"),
        ("--by", "size:hour", "holds no times"),
    ],
)
def test_mistakes(covey, events, flag, value, words):
    assert words in covey.refusal("cluster", "in.csv", "--columns", "x,y", flag, value)


def groups_of(covey, name, *flags):
    """Return each row's group, as the table of clusters names it."""
    one_each = ("--columns", "x,y", "--threshold", 100, "--min-cluster-size", 1, "--valley", 0)
    labels = covey.labels("cluster", name, *one_each, *flags, "--clusters", "c.parquet")
    return pd.read_parquet("c.parquet").group[labels].tolist()


def test_several_columns_and_parts_make_one_group(covey, events):
    expected = events.kind.fillna("").str.strip() + ", " + TIMES.dt.year.astype(str)
    for flags in ("--by kind,when:year", "--by kind --by year"):
        assert groups_of(covey, "in.csv", *flags.split()) == expected.tolist()


@pytest.mark.parametrize(
    "written",
    [
        lambda t: t,
        lambda t: t.dt.tz_localize("Asia/Tokyo"),
        lambda t: t.dt.strftime("%Y-%m-%dT%H:%M:%S.000-05:00"),
        lambda t: t.dt.strftime("%d.%m.%Y %H:%M"),
        lambda t: t.dt.strftime("%d/%m/%y %H:%M"),
        lambda t: t.dt.strftime("%m/%d/%Y %I:%M:%S %p").str.replace(
            r"(^|[/ ])0", r"\1", regex=True
        ),
        lambda t: t.dt.strftime("%d %b %Y %H:%M"),
    ],
)
def test_parts_of_a_time_are_those_on_the_local_clock(covey, blobs, written):
    blobs.assign(when=written(TIMES)).to_parquet("in.parquet")
    expected = [f"{time.month}, {time.day_name()}" for time in TIMES]
    assert groups_of(covey, "in.parquet", "--by", "month,weekday") == expected
    assert groups_of(covey, "in.parquet", "--by", "hour") == TIMES.dt.hour.astype(str).tolist()


def test_a_date_that_reads_both_ways_needs_a_flag(covey, blobs):
    blobs.assign(when=["01/02/2024", "01/03/2024"] * 60).to_csv("in.csv", index=False)
    assert "--dates dmy" in covey.refusal("cluster", "in.csv", "--by", "month")
    assert groups_of(covey, "in.csv", "--by", "month", "--dates", "dmy") == ["2", "3"] * 60
    assert groups_of(covey, "in.csv", "--by", "date", "--dates", "mdy")[0] == "2024-01-02"
    assert groups_of(covey, "in.csv", "--by", "year") == ["2024"] * 120


def test_many_tiny_groups_get_the_same_labels_in_several_processes(covey, events, monkeypatch):
    flags = ("cluster", "in.parquet", "--columns", "x,y", "--by", "code", "--threads", 2)
    expected = covey.labels(*flags)
    monkeypatch.setattr("covey.cli.groups._EACH_PROCESS", 1)
    assert np.array_equal(covey.labels(*flags), expected)
    assert max(expected) > 2

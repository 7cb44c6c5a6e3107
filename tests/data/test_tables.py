import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whybrain.core import InputError
from whybrain.data import tables
from whybrain.data.numerals import readings
from whybrain.data.tables import Table, TrialTable, require

CLEAN = "subject,choice,reward\n007,1,0.25\n007,2,-1200.5\n12,1,3\n"
ROWS = [["007", 1, 0.25], ["007", 2, -1200.5], ["12", 1, 3]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, numbers=("choice", "reward"), optional=(), **settings):
        path = tmp_path / "trials.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return TrialTable(path, **settings).read(text=["subject"], numbers=numbers, optional=optional)

    return read


SAME_TABLE = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "space after comma": CLEAN.replace(",", ", "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\N{NO-BREAK SPACE}200"),
    "thousands commas": CLEAN.replace("-1200.5", '"-1,200.5"'),
    "minus sign": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "title": "Bandit task, day 1\n\n" + EUROPEAN,
    "padded title": "Bandit task,,\n,,\n" + CLEAN,
    "details": "Exported by,Lab\nDate,2024-01-02\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "blank rows": CLEAN.replace("\n12", "\n\n  \n,,\n12") + "\n\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "other case": CLEAN.replace("subject,choice", "Subject ,CHOICE"),
    "numpy header": "# " + CLEAN,
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_tables_as_people_save_them_give_the_clean_result(read, content):
    assert read(content).to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("subject,choice,reward\n", "no rows of data, only a header"),
        (
            CLEAN.replace("reward", "win"),
            "no column 'reward'.*subject, choice, win.*data.columns.reward=NAME",
        ),
        ("Title\n\n" + CLEAN.replace("0.25", "about 3"), "line 4, column 'reward' is 'about 3'"),
        (CLEAN.replace("0.25", "inf"), "line 2.*not a finite number"),
        (CLEAN.replace("0.25", "1_0"), "line 2.*'1_0'"),
        (CLEAN.replace("0.25", "0,25"), "line 2 has 4 cells"),
        (CLEAN[:-3], "line 4 has 2 cells"),
        (CLEAN.replace("\n12", "\n"), "line 4, column 'subject' is empty"),
        (CLEAN.replace("\n12", '\n"12'), "line 4 has a quotation mark"),
        (CLEAN + "Total,4,-1197.25\n", "line 5 is a summary"),
        ("subject,choice,reward,reward\n1,1,0,1\n", "2 columns named 'reward'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("12,", "Zoé,").encode("cp1252"), "not UTF-8"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_an_ambiguous_number_is_named_not_guessed(read, cell, point, comma):
    content = f"subject;choice;reward\na;1;5\na;2;{cell}\n"
    with pytest.raises(InputError, match=f"line 3.*{cell}.*decimal=point"):
        read(content)
    assert read(content, decimal="point")["reward"].tolist() == [5, point]
    assert read(content, decimal="comma")["reward"].tolist() == [5, comma]
    assert read(content + "a;1;0,5\n")["reward"].tolist() == [5, comma, 0.5]
    assert read(content + "a;1;0.5\n")["reward"].tolist() == [5, point, 0.5]


def test_columns_are_renamed_and_rows_filtered(read):
    content = "subject,included,win\na,1.0,1\nb,0,oops\nc,TRUE,NA\n"
    settings = {"columns": {"reward": "win"}, "where": {"included": "1"}}
    found = read(content, ["reward", "block"], ["block"], **settings)
    assert list(found) == ["subject", "reward"]
    assert found.index.tolist() == [2, 4]
    np.testing.assert_array_equal(found["reward"], [1, np.nan])
    with pytest.raises(InputError, match="On line 4, reward is empty, not 0 or 1"):
        require(found["reward"], found["reward"].isin([0, 1]), "0 or 1")
    with pytest.raises(InputError, match=r"No row .* has included = 2. Its values are: 1.0, 0, TRUE"):
        read(content, [], where={"included": "2"})
    with pytest.raises(InputError, match="Did you mean reward"):
        read(content, ["reward"], columns={"rewards": "win"})


def test_padded_ids_stay_text(tmp_path):
    (tmp_path / "t.csv").write_text(EUROPEAN)
    table = Table.open(tmp_path / "t.csv")
    assert [list(row) for row in zip(*map(table.typed, range(3)), strict=True)] == ROWS


def test_a_dataframe_stands_in_for_a_file():
    frame = pd.DataFrame(ROWS, columns=["subject", "choice", "reward"])
    assert TrialTable(frame).read(text=["subject"], numbers=["choice", "reward"]).to_numpy().tolist() == ROWS


def test_missing_and_oversized_files_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"absent.csv: No such file"):
        Table.open(tmp_path / "absent.csv")
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    with pytest.raises(InputError, match="past the limit"):
        read(CLEAN)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_float_survives_either_decimal_mark(value):
    assert readings(repr(value))["."] == value
    assert readings(repr(value).replace(".", ","))[","] == value
    assert math.isclose(readings(f"{value:,.3f}")["."], value, abs_tol=6e-4)


def test_reading_data_does_not_import_torch():
    code = "import sys, whybrain.data.tables, whybrain.data.recordings; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

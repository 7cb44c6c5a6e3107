"""Names from users' files stay text wherever they are shown."""

import csv
import io
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

import whybrain as wb
from whybrain.cli.main import main
from whybrain.core import Result, score, score_table
from whybrain.core.figures import Bars, Figure, Panel
from whybrain.report.tables import readable
from whybrain.runs.results import read_scores, write_table

NAME = r"=1+1;@A1 <script>x</script> [bold]$x^2$ {{7*7}} ${oc.env:HOME} \$"


class Markup(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = {}, ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] = dict(attributes)

    def handle_data(self, text):
        self.text += text


def formulas(path):
    """The cells that a spreadsheet would compute, whichever separator its country uses."""
    text = path.read_bytes().decode()
    cells = (cell for mark in ",;" for row in csv.reader(io.StringIO(text, newline=""), delimiter=mark) for cell in row)
    return [cell for cell in cells if cell.startswith(("=", "@", "+", "-")) and not cell[1:2].isdigit()]


@pytest.mark.parametrize("probe", ["rsa", "encoding"])
def test_a_recordings_names_stay_text_in_every_output(write_images, capsys, monkeypatch, probe):
    monkeypatch.setattr(MathTextParser, "parse", lambda _, text, *__, **___: pytest.fail(f"{text} was read as maths"))
    ids = [f"=s{number}$_$" for number in range(20)]
    images = write_images([f"{name}.png" for name in ids])
    rows = pd.MultiIndex.from_product([ids, [NAME], ["+a", "@b", "=c"]], names=["stimulus", "region", "subject"])
    units = [f"-{number}{NAME}" for number in range(4)]
    pd.DataFrame(np.random.default_rng(0).random((60, 4)), rows, units).to_csv("spikes.csv")
    recording = ["recording=files", f"recording.stimuli={images}", "recording.responses=spikes.csv"]
    assert main("evaluate", ["checkpoint=pixels", f"probe={probe}", *recording, "out=out"]) == 0

    assert "[bold]$x^2$" in capsys.readouterr().out
    page = Markup(Path("out/report.html").read_text("utf-8"))
    assert NAME in page.text
    assert "script" not in page.tags
    assert {path.name: found for path in Path("out").glob("*.csv") if (found := formulas(path))} == {}
    assert set(read_scores(Path("out"))["region"]) == {NAME}


def test_a_message_holds_no_control_characters(refusal, as_recording):
    Path("a.csv").write_text("stimulus,\x1b[2J\ns1,1\n")
    assert r"stimulus, \x1b[2J." in refusal(*as_recording("a.csv", "recording.columns.subject=monkey"))


def test_a_file_name_that_is_not_utf_8_can_be_drawn_and_saved():
    name = b"caf\xe9".decode(errors="surrogateescape")
    figure = Figure("bars", name, name, [Panel([Bars([name], [1], name)], title=name)])
    report = wb.save(Result(name, name, score_table([score("r", 1, region=name)]), [figure]))
    assert r"caf\udce9" in report.read_text("utf-8")


def test_the_table_in_the_terminal_holds_no_control_characters():
    table = readable(score_table([score("r", 1, region="\x1b]0;title\x07", **{"\x9b2J": "caf\udce9"})]))
    assert table.to_dict("list") == {
        "region": [r"\x1b]0;title\x07"],
        "metric": ["r"],
        r"\x9b2J": [r"caf\udce9"],
        "value": ["1"],
    }


@given(st.text("=+-@';,\"\n\r\t 1.aé", max_size=6) | st.sampled_from(["NA", "None", "1.10", "007", "nan"]), st.floats())
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_scores_are_no_formulas_and_read_back_as_they_were(name, value):
    scores = score_table([score("r", value, model=name, layer=name)])
    write_table(scores, Path("scores.csv"))
    assert not [cell for cell in formulas(Path("scores.csv")) if cell.strip("+-.1\n") and not cell.startswith("-inf")]
    expected = scores.replace("\r", r"\\r", regex=True)
    pd.testing.assert_frame_equal(read_scores(Path()), expected, check_dtype=False, rtol=1e-15, atol=0)


def test_a_table_that_whybrain_wrote_serves_as_its_input(write_images):
    ids = ["-a.png", "=b.png", "@c.png"]
    write_table(pd.DataFrame({"stimulus": ids, "sign": ["+x", "-x", "+x"]}), Path("labels.csv"))
    assert "'=b.png" in Path("labels.csv").read_text()
    recording = wb.load_recording(stimuli=write_images(ids), labels="labels.csv")
    assert recording.labels["sign"].tolist() == ["+x", "-x", "+x"]


def test_a_notebook_shows_names_as_text():
    result = Result(NAME, NAME, score_table([score("r", 0.5, model=NAME)]))
    framed = Markup(wb.show(result)._repr_html_()).tags["iframe"]
    assert "sandbox" in framed
    for page in map(Markup, (result._repr_html_(), framed["srcdoc"])):
        assert page.text.count(NAME) >= 3
        assert "script" not in page.tags
    assert not list(Path().iterdir())

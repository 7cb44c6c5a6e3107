"""Writing a report."""

import matplotlib
from speed.cases.probes import simulated, untrained_cnn
from speed.harness import Race, case, new_folder, shared

import whybrain as wb
from whybrain.experiments.action.tabular import dyna
from whybrain.report import drawing, page


@shared
def result_of(name):
    return dyna() if name == "dyna" else wb.rsa([untrained_cnn(), wb.load("pixels")], simulated(40))


@case({"`action/dyna`": ("dyna",), "RSA of two models": ("rsa",)})
def report(name):
    """`whybrain.save` writes the tables, arrays and page, and each figure as PNG and PDF. The peer writes only the
    figures: the same ones, with constrained layout and a `savefig` for each format."""
    result = result_of(name)

    def plain():
        folder = new_folder()
        with matplotlib.rc_context(drawing.STYLE):
            for figure in result.figures:
                canvas = drawing.compose(figure)
                canvas.savefig(folder / f"{figure.name}.png", dpi=page.PNG_DPI)
                canvas.savefig(folder / f"{figure.name}.pdf", dpi=page.PDF_DPI)

    return Race(lambda: wb.save(result, new_folder()), {"Matplotlib": plain})

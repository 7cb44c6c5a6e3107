"""Real file sizes against what survives, for a VAE and the standard codecs."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from whybrain.codec import coding, standard
from whybrain.core import Array, Result, progress, score, score_table
from whybrain.core.figures import Figure, Line, Panel, Pictures
from whybrain.data.images import from_pixels, to_pixels
from whybrain.data.splits import Split
from whybrain.metrics.distortion import bd_rate, ms_ssim, psnr
from whybrain.metrics.intervals import mean_interval, proportion_interval
from whybrain.models.devices import placed
from whybrain.models.vae.network import VAE
from whybrain.probes.vae.meaning import Judge

N_QUALITIES, N_PICTURED, PICTURE_PX = 5, 5, 160
AXES = {"psnr_db": "PSNR (dB)", "ms_ssim": "MS-SSIM", "meaning_kept": "Meaning kept (judge's accuracy)"}
METRICS = {
    "file_bytes": "The mean size of the real files, header included.",
    "estimated_bytes": "The latents' information under the prior, without header or framing.",
    "bits_per_pixel": "From the real files.",
    "psnr_db": "Peak signal-to-noise ratio of the decoded 8-bit pixels, as a mean over images.",
    "ms_ssim": "Multi-scale structural similarity: 1 for an exact copy.",
    "meaning_kept": "The share of decoded images that a judge, trained on other originals, puts in the right class.",
    "bd_rate": "The change in file size against the codec named, at equal PSNR: -0.3 is 30% smaller.",
}


class Setting(NamedTuple):
    """One point on a codec's curve. ``round_trip`` gives the size, the decoded pixels and any estimate of the size."""

    model: str
    quality: int
    levels: int | None  # None for all
    round_trip: Callable[[Array], tuple[Any, ...]]


def rate_distortion(
    models: Sequence[VAE],
    images: Split,
    judge: Judge | None = None,
    levels: Sequence[int] | None = None,
    peers: Sequence[str] = tuple(standard.QUALITIES),
) -> Result:
    """Write and read every image at a range of qualities, and cut to each of ``levels``: by default, every one."""
    settings = [setting for model in models for setting in _settings(model, levels)]
    settings += [
        Setting(codec, quality, None, partial(standard.round_trip, codec=codec, quality=quality))
        for codec in peers
        for quality in standard.QUALITIES[codec]
    ]
    pictured = np.unique(np.linspace(0, len(images) - 1, N_PICTURED).astype(int))
    rows, ladder = [], [_pictures([images[index] for index in pictured], "Original")]
    with ExitStack() as stack:
        for model in models:
            stack.enter_context(placed(model))
        for setting in progress(settings, "Compressing at each setting"):
            scores, decoded, sizes = _measure(setting, images, judge, kept=None if judge else pictured)
            rows += scores
            if setting.model == models[0].name and setting.quality == models[0].module.default_quality:
                kept = "All levels" if setting.levels is None else f"{setting.levels} level{'s' * (setting.levels > 1)}"
                title = f"{kept}: {sizes[pictured].mean():,.0f} B"
                ladder.append(_pictures([decoded[index] for index in pictured], title))
    table = score_table(rows)
    curves = table.pivot_table("value", ["model", "levels", "quality"], "metric", sort=False).reset_index()
    savings = [row for model in models for row in _savings(curves, model.name, peers)]
    at_top = table[(table["levels"] == "1") & table["metric"].isin(["file_bytes", "meaning_kept"])]
    notes = [f"Files were written for {len(images):,} held-out images. Intervals are over images."]
    if judge is not None:
        notes.append(
            f"The judge of meaning is logistic regression on the pooled layers of {judge.network.name}, trained on "
            f"original training images. It names {(judge.name(images) == images.labels).mean():.0%} of these originals."
        )
    return Result(
        "Real files against what survives",
        " ".join(_findings(curves, savings)),
        score_table([*rows, *savings]),
        [_ladder_figure(ladder), _rate_figure(curves)],
        metrics={name: text for name, text in METRICS.items() if name in {row["metric"] for row in [*rows, *savings]}},
        notes=notes,
        tables={"rates": curves},
        headline=score_table([*at_top.drop(columns="quality").to_dict("records"), *savings]),
    )


def centre_crop(image: Array, side: int) -> Array:
    top, left = (max(0, (length - side) // 2) for length in image.shape[1:])
    return image[:, top : top + side, left : left + side]


def _settings(model: VAE, levels: Sequence[int] | None) -> Iterator[Setting]:
    def round_trip(pixels: Array, quality: int, levels: int | None) -> tuple[int, Array, float]:
        content, estimate = coding.encode(model, from_pixels(pixels), levels, quality)
        return len(content), coding.decompress(model, content), estimate

    network = model.module
    cuts = [level for level in range(1, network.n_levels) if levels is None or level in levels]
    lowest, highest = network.qualities
    qualities = {network.default_quality, *np.linspace(lowest, highest, N_QUALITIES).astype(int).tolist()}
    for quality, kept in [*((network.default_quality, cut) for cut in cuts), *((q, None) for q in sorted(qualities))]:
        yield Setting(model.name, quality, kept, partial(round_trip, quality=quality, levels=kept))


def _measure(
    setting: Setting, images: Split, judge: Judge | None, kept: Array | None
) -> tuple[list[dict[str, Any]], dict[int, Array], Array]:
    """The scores, the decoded images whose indices are ``kept`` (None for all), and each file's size."""
    measured, decoded = [], {}
    for index in range(len(images)):
        pixels = to_pixels(images[index])
        size, back, *estimate = setting.round_trip(pixels)
        original, copy = from_pixels(pixels), from_pixels(back if back.ndim == pixels.ndim else np.dstack([back] * 3))
        measured.append(
            {"file_bytes": size, "bits_per_pixel": 8 * size / original[0].size}
            | {"psnr_db": psnr(original, copy), "ms_ssim": ms_ssim(original, copy)}
            | dict(zip(["estimated_bytes"], estimate, strict=False))
        )
        if kept is None or index in kept:
            decoded[index] = copy
    table = pd.DataFrame(measured).dropna(axis=1)
    columns: dict[str, Any] = {
        "model": setting.model,
        "quality": setting.quality,
        "levels": str(setting.levels or "all"),
    }
    rows = [score(str(metric), *mean_interval(values), **columns) for metric, values in table.items()]
    if judge is not None:
        n_right = (judge.name(list(decoded.values())) == images.labels).sum()
        rows.append(score("meaning_kept", *proportion_interval(n_right, len(images)), **columns))
    return rows, decoded, table["file_bytes"].to_numpy()


def _savings(curves: pd.DataFrame, name: str, peers: Sequence[str]) -> Iterator[dict[str, Any]]:
    whole = curves[curves["levels"] == "all"]
    ours = whole[whole["model"] == name]
    for peer in peers if len(ours) > 1 else ():
        theirs = whole[whole["model"] == peer]
        saving = bd_rate(ours["file_bytes"], ours["psnr_db"], theirs["file_bytes"], theirs["psnr_db"])
        note = "the two curves share no PSNR" if math.isnan(saving) else ""
        yield score("bd_rate", saving, model=name, against=peer, note=note)


def _findings(curves: pd.DataFrame, savings: list[dict[str, Any]]) -> Iterator[str]:
    for _, top in curves[curves["levels"] == "1"].iterrows():
        named = f", and the judge names {top['meaning_kept']:.0%} of them" if "meaning_kept" in top else ""
        yield f"With only the top level of {top['model']}, files average {top['file_bytes']:,.0f} bytes{named}."
    for row in savings:
        if not math.isnan(row["value"]):
            yield (
                f"At equal PSNR, the files of {row['model']} are {abs(row['value']):.0%} "
                f"{'smaller' if row['value'] < 0 else 'larger'} than {row['against']}'s."
            )


def _pictures(images: list[Array], title: str) -> Panel:
    side = min(PICTURE_PX, *(length for image in images for length in image.shape[1:]))
    crops = [np.broadcast_to(centre_crop(image, side), (3, side, side)) for image in images]
    return Panel([Pictures(np.stack(crops), columns=1)], title=title)


def _ladder_figure(panels: list[Panel]) -> Figure:
    caption = (
        "The middle of some held-out images, and what their files decode to, with the files' mean size. Levels that "
        "a file leaves out are drawn from the prior: the top alone gives a new sample, and more approach the original."
    )
    return Figure("ladder", "From what it is to which one it is", caption, panels, columns=min(5, len(panels)))


def _rate_figure(curves: pd.DataFrame) -> Figure:
    panels = []
    for metric in filter(curves.__contains__, AXES):
        lines = []
        for colour, (name, curve) in enumerate(curves.groupby("model", sort=False)):
            curve = curve.sort_values("file_bytes")
            is_whole = curve["levels"] == "all"
            whole, cut = curve[is_whole], curve[~is_whole]
            lines.append(Line(whole["file_bytes"], whole[metric], str(name), style="marked", colour=colour))
            if len(cut):
                cut = curve[curve["quality"] == cut["quality"].iloc[0]]
                lines.append(Line(cut["file_bytes"], cut[metric], "with fewer levels", style="dashed", colour=colour))
        panels.append(Panel(lines, x="Mean file size (bytes)", y=AXES[metric], log_x=True))
    caption = (
        "Up and to the left is better. PSNR and MS-SSIM ask for the same pixels, so they punish a fresh sample of the "
        "right texture; meaning, where the images have classes, does not."
    )
    return Figure("rates", "Size against what survives", caption, panels)

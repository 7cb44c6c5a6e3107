"""Measurements of a brain, together with the identity of the stimuli that evoked them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from whybrain.core.errors import InputError, listed
from whybrain.core.protocols import Array, Images


@dataclass(frozen=True, eq=False)
class Responses:
    """One region's units, from one subject or several."""

    values: Array  # (n_stimuli, n_repeats, n_units), float; NaN where a repeat is missing
    unit_ids: tuple[str, ...]  # (n_units,)
    unit_subjects: tuple[str, ...]  # (n_units,): the subject that each unit belongs to

    @property
    def n_stimuli(self) -> int:
        return len(self.values)


@dataclass(frozen=True, eq=False)
class RDMs:
    """One region's representational dissimilarity matrices."""

    values: Array  # (n_subjects, n_times, n_stimuli, n_stimuli), symmetric; NaN where a pair is missing
    subjects: tuple[str, ...]  # (n_subjects,)
    times: Array | None = None  # (n_times,), or None where n_times is 1 and time plays no part

    @property
    def n_stimuli(self) -> int:
        return self.values.shape[-1]


@dataclass(frozen=True, eq=False, repr=False)
class Recording:
    """Stimuli, and what each region did in response. Every array follows the order of ``stimulus_ids``."""

    name: str
    stimulus_ids: tuple[str, ...]
    stimuli: Images
    regions: Mapping[str, Responses | RDMs] = field(default_factory=dict)
    labels: Mapping[str, Array] = field(default_factory=dict)  # each (n_stimuli,)
    notes: tuple[str, ...] = ()  # for the report: credit, how stimuli were matched, what was dropped
    hashes: Mapping[str, str] = field(default_factory=dict)  # SHA-256 of what was read

    def __post_init__(self) -> None:
        if repeated := [name for name, count in Counter(self.stimulus_ids).items() if count > 1]:
            raise InputError(f"Stimulus ids must be unique, but these repeat: {listed(repeated)}.")
        counts = {"the images": len(self.stimuli)}
        counts |= {f"region {name!r}": region.n_stimuli for name, region in self.regions.items()}
        counts |= {f"label {name!r}": len(values) for name, values in self.labels.items()}
        for part, count in counts.items():
            if count != len(self.stimulus_ids):
                raise InputError(f"There are {len(self.stimulus_ids)} stimulus ids, but {count} in {part}.")

    def __repr__(self) -> str:
        """What was read, and how: worth a look before any score."""
        lines = [f"Recording {self.name!r}: {len(self.stimulus_ids):,} stimuli ({listed(self.stimulus_ids, most=3)})"]
        for name, region in self.regions.items():
            axes = "stimuli, repeats, units" if isinstance(region, Responses) else "subjects, times, stimuli, stimuli"
            lines.append(f"{name}: {type(region).__name__} of shape {region.values.shape}, as ({axes})")
        labels = [f"Labels: {listed(self.labels)}"] * bool(self.labels)
        return "\n  ".join([*lines, *labels, *self.notes])

"""The optimization hyperparameters of each preset. Importing this module does not import torch."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """Hyperparameters of one run. A checkpoint stores the `repr`, so the names are stored keys.

    Attributes:
        steps: Number of training steps.
        batch: Windows per step.
        uses_muon: Whether weight matrices are optimized by Muon instead of AdamW.
        evenness: Speaker balancing: at 0 all seconds are equally likely, and at 1 all speakers.
        turn_fraction: Fraction of the windows that get a synthetic head turn.
        sync_correction_points: Fractions of the run after which each example's lag is corrected.
            Later, the network would have memorized the uncorrected labels.
    """

    steps: int
    batch: int
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    seed: int = 0
    uses_muon: bool = False
    evenness: float = 0.5
    turn_fraction: float = 0.4
    sync_correction_points: tuple[float, ...] = (0.06, 0.12, 0.2, 0.3)

    def compute_learning_rate(self, step: int) -> float:
        """Return the learning rate at `step`: a linear warm-up, then cosine decay."""
        warmup_factor = min(1.0, (step + 1) / (0.04 * self.steps))
        decay_factor = 0.51 + 0.49 * math.cos(math.pi * step / self.steps)
        return self.learning_rate * warmup_factor * decay_factor


SCHEDULES = {
    "small": Schedule(5400, 24, 4e-3, weight_decay=0.45, uses_muon=True, evenness=0.4),
    "studio": Schedule(1600, 16, learning_rate=4e-3, weight_decay=0.4, uses_muon=True),
    "paper": Schedule(200_000, 16, learning_rate=3e-4, weight_decay=1e-4),
    "sound": Schedule(3500, 96, learning_rate=2.5e-3, weight_decay=0.15),
}
ACOUSTIC_DISTILLATION_SCHEDULE = Schedule(1000, 8, learning_rate=4e-4, weight_decay=0.01)

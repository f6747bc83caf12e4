"""The paper's ablation, and then our additions, one row at a time.

Each model is trained once, on the corpus's training split, which is slow without a GPU.
"""

from dataclasses import replace

from benchmarks.common import CORPUS_DIRECTORY, WORK_DIRECTORY, load_test_recordings
from otio_vfa import Settings
from otio_vfa.alignment.calibration import LipCalibration
from otio_vfa.core.progress import ignore_progress
from otio_vfa.core.serialization import serialize
from otio_vfa.networks.header import read_header
from otio_vfa.networks.model_file import save_model
from otio_vfa.networks.vfa.config import PRESETS
from otio_vfa.networks.vfa.reader import LipReader
from otio_vfa.training.corpus import read_corpus
from otio_vfa.training.evaluate import evaluate_recordings
from otio_vfa.training.schedules import Schedule
from otio_vfa.training.train import TrainingConfig, train_lip_model

OUR_ADDITIONS = {"geometry": True, "motion": True, "sync_correction": True}
BASELINE = replace(
    PRESETS["small"],
    **dict.fromkeys([*OUR_ADDITIONS, "multi_task", "duration_priors", "augment_motion"], False),
    **{"crop_size": 64, "input_size": 48, "stages": (32, 64, 128), "window_frames": 75},
    **{"layers": 2, "dropout": 0.2, "local_radius_frames": 0, "text_fraction": 0.9},
    **{"subframes": 1, "viseme_loss": 0.0, "sharpness": 1.0},
)
# Row name, model name, config changes from the row above, and changes for decoding only.
ROWS = [
    ("baseline, plain Viterbi", "baseline", {}, {}),
    ("+ local branch", "local", {"local_radius_frames": 6}, {}),
    ("+ multi-task learning", "multi-task", {"multi_task": True}, {"multi_task": False}),
    ("+ improved Viterbi", "multi-task", {}, {}),
    ("+ lip geometry and motion", "geometry", {"geometry": True, "motion": True}, {}),
    ("+ sync-corrected labels", "synced", {"sync_correction": True}, {}),
    (
        "+ sub-frames, viseme loss",
        "subframes",
        {"subframes": 4, "viseme_loss": 0.5, "text_fraction": 0.3},
        {},
    ),
    ("+ duration priors, posterior medians", "subframes", {"duration_priors": True}, {}),
]


def measure_ablation() -> None:
    config = BASELINE
    for name, model_name, training_changes, decoding_changes in ROWS:
        config = replace(config, **training_changes)
        path = WORK_DIRECTORY / f"ablation-{model_name}.safetensors"
        if not path.exists():
            recordings = [
                replace(recording, is_in_sync=recording.collection == "grid")
                for recording in read_corpus(CORPUS_DIRECTORY)
                if recording.split == "train"
            ]
            training_config = TrainingConfig("small", Schedule(1500, 48, weight_decay=0.3))
            train_lip_model(recordings, path, config, training_config, Settings(), ignore_progress)
        reader, model_path = LipReader.load(path), WORK_DIRECTORY / "ablation.safetensors"
        if decoding_changes:  # the plain decoder ignores the extra heads, so they are removed
            for head in ("decoder", "decoder_embedding", "token_head"):
                delattr(reader.network, head)
        header = read_header(path, LipCalibration)
        save_model(
            model_path,
            reader.network,
            replace(
                header,
                config=serialize(replace(reader.config, **training_changes | decoding_changes)),
            ),
        )
        print(
            name,
            evaluate_recordings(
                load_test_recordings("ted"),
                Settings(evidence="lips", model=model_path),
                ignore_progress,
            ),
            flush=True,
        )

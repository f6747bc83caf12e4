"""The hyperparameters of a lip model, and their presets."""

from dataclasses import dataclass, replace
from typing import Annotated

from otio_vfa.core.schema import ConfigKey


@dataclass(frozen=True)
class LipConfig:
    """The hyperparameters that a model file stores. The defaults are those of the paper."""

    crop_size: Annotated[int, ConfigKey.CROP_SIZE] = 96  # side of the stored mouth crop, in pixels
    # side of the region that the network receives, in pixels
    input_size: Annotated[int, ConfigKey.INPUT_SIZE] = 88
    # kernel size of the 3D convolution, in frames and pixels
    stem: Annotated[tuple[int, int], ConfigKey.STEM] = (5, 7)
    # channel count of each ResNet stage
    stages: Annotated[tuple[int, ...], ConfigKey.STAGES] = (64, 128, 256, 512)
    blocks_per_stage: Annotated[int, ConfigKey.BLOCKS_PER_STAGE] = 2
    width: Annotated[int, ConfigKey.WIDTH] = 512
    layers: Annotated[int, ConfigKey.LAYERS] = 4
    heads: Annotated[int, ConfigKey.HEADS] = 8
    expansion: Annotated[int, ConfigKey.EXPANSION] = 4
    global_kernel: Annotated[int, ConfigKey.GLOBAL_KERNEL] = 31
    local_kernel: Annotated[int, ConfigKey.LOCAL_KERNEL] = 3
    # attention radius in frames; 0 disables the local branch
    local_radius_frames: Annotated[int, ConfigKey.LOCAL_RADIUS] = 16
    decoder_layers: Annotated[int, ConfigKey.DECODER_LAYERS] = 2  # of the silence-aware text head
    dropout: Annotated[float, ConfigKey.DROPOUT] = 0.1
    head_dropout: Annotated[float, ConfigKey.HEAD_DROPOUT] = 0.5
    window_frames: Annotated[int, ConfigKey.WINDOW] = 150  # frames per training sample
    # fraction of training samples with text; 0 disables the text input
    text_fraction: Annotated[float, ConfigKey.TEXT_FRACTION] = 0.9
    # train the boundary and silence-aware heads
    multi_task: Annotated[bool, ConfigKey.MULTI_TASK] = True

    # Extensions that are not in the paper.
    # add lip geometry features to the pixel features
    geometry: Annotated[bool, ConfigKey.GEOMETRY] = False
    # add each crop's difference from the running mean as a second channel
    motion: Annotated[bool, ConfigKey.MOTION] = False
    # fraction of the frame loss that is computed over visemes
    viseme_loss: Annotated[float, ConfigKey.VISEME_LOSS] = 0.0
    # shift each recording's labels to match its video during training
    sync_correction: Annotated[bool, ConfigKey.SYNC_CORRECTION] = False
    # augment studio footage with head motion and expressions
    augment_motion: Annotated[bool, ConfigKey.AUGMENT_MOTION] = False
    subframes: Annotated[int, ConfigKey.SUBFRAMES] = 1  # predictions per frame: 1, 2 or 4
    # inverse temperature; below 1 reduces overconfidence on new faces
    sharpness: Annotated[float, ConfigKey.SHARPNESS] = 1.0
    # decode with phone durations instead of the paper's Algorithm 1
    duration_priors: Annotated[bool, ConfigKey.DURATION_PRIORS] = False


PRESETS = {
    "paper": LipConfig(),
    "small": LipConfig(
        crop_size=52,
        input_size=40,
        stem=(3, 5),
        stages=(24, 48, 96),
        blocks_per_stage=1,
        width=128,
        layers=3,
        heads=4,
        expansion=2,
        global_kernel=7,
        local_radius_frames=6,
        decoder_layers=1,
        dropout=0.2,
        head_dropout=0.1,
        window_frames=64,
        text_fraction=0.0,
        geometry=True,
        motion=True,
        viseme_loss=0.5,
        sync_correction=True,
        augment_motion=True,
        subframes=4,
        sharpness=0.8,
        duration_priors=True,
    ),
}
PRESETS["studio"] = replace(
    PRESETS["small"], crop_size=42, input_size=32, stages=(16, 32, 64), dropout=0.15
)

"""Every key that otio-vfa writes to a file. A key may be added, but never changed or removed.

A dataclass field declares its key as `Annotated[type, SomeKey.NAME]`, and a stored property does
the same in its return annotation. `core.serialization` reads only these declarations, so renaming a
field cannot change a file. The files in tests/golden pin the values.
"""

from enum import Enum, StrEnum, auto

RESULT_FORMAT_VERSION = 2


class Key(StrEnum):
    """The base of all groups of keys."""


class Storage(Enum):
    """An annotation that overrides whether a field is written."""

    ALWAYS = auto()  # even where empty fields are omitted
    NEVER = auto()


class MetadataKey(Key):
    """Under `otio_vfa` in the metadata of OTIO objects, apart from a clip's result."""

    # Clips
    TRANSCRIPT = "transcript"
    LANGUAGE = "language"
    FORMAT = "format"
    PREVIOUS_VALUE = "was"
    CLOCK = "clock"
    CLOCK_ORIGIN = "zero"
    CLOCK_SCALE = "scale"
    PROVENANCE = "analysed"
    # Media references
    CHANNELS = "channels"
    DURATION = "seconds"
    SIZE = "size"
    # The track of a dub file
    PLACEMENT = "placement"
    IS_EXCERPT = "is_excerpt"
    IS_CERTAIN = "is_certain"
    # Effects
    EFFECT_PROPERTY = "property"
    EFFECT_VALUES = "values"
    EFFECT_TIMES = "times"
    # Markers
    KIND = "kind"
    CUE_IDS = "cue_ids"
    # Timelines and their stacks
    DROP_FRAME = "drop_frame"
    INPUTS = "inputs"
    XML = "xml"
    FCPXML = "fcpxml"
    UNUSED_AUDIO = "unused_sounds"


class ProvenanceKey(Key):
    """A clip's `analysed` record."""

    START = "start"
    END = "end"
    SOURCE_START = "source_start"
    SOURCE_END = "source_end"
    PATH = "path"
    FINGERPRINT = "fingerprint"
    AUDIO = "audio"


class ResultKey(Key):
    """A clip's result, in its metadata and in JSON files. See docs/metadata.md."""

    # Several records
    TEXT = "text"
    START = "start"
    END = "end"
    LANGUAGE = "language"
    SPEAKER = "speaker"
    CONFIDENCE = "confidence"
    REASON = "reason"
    REASON_CODE = "reason_code"
    LINES = "lines"
    WORDS = "words"
    LINE_ID = "line_id"
    # Clips
    STATUS = "status"
    UNTIMED = "untimed"
    UNSCRIPTED = "unscripted"
    FALLBACK_LINES = "spare"
    TRACK_LINES = "track_lines"
    SYNC = "sync"
    CUTS = "cuts"
    STALE = "stale"
    LIP_MODEL = "lip_model"
    MODEL_NAME = "name"
    MODEL_LICENSE = "terms"
    # Timed lines, words and phones
    MATCH = "match"
    CUE_NUMBER = "cue"
    CUE_ID = "cue_id"
    WORD_INDEX = "word_index"
    WORD_COUNT = "word_count"
    PHONES = "phones"
    EVIDENCE = "evidence"
    IS_TRANSCRIBED = "is_transcribed"
    IS_JOINED = "is_joined"
    IPA = "ipa"
    # Tracks
    TRACK = "track"
    TRACK_ID = "track_id"
    IS_ORIGINAL = "is_original"
    VERDICT = "verdict"
    UNCHECKED_REASON = "why_unchecked"
    FAULTS = "faults"
    NOTES = "notes"
    OFFSETS = "offsets"
    AUDIO_OFFSET_MS = "sound_late_ms"
    AUDIO_OFFSET_FRAMES = "sound_late_frames"
    OFFSET_CONFIDENCE = "offset_confidence"
    DRIFT_MS_PER_MINUTE = "drift_ms_per_minute"
    # Findings and offsets
    KIND = "kind"
    OFFSET_MS = "late_ms"
    IS_DISCONTINUITY = "is_step"
    # Scored lines
    SCORE = "score"
    FINDINGS = "findings"
    VISIBILITY = "view"
    MOUTH = "mouth"
    AGREEMENT = "agreement"
    METRICS = "figures"
    DISTANCES = "distances"
    DISTANCE_VERSION = "distance_version"
    PHOVIS_DISTANCE = "phovis_distance"
    RANK = "rank"
    RATING = "rating"
    BOUNDARY_OFFSETS_MS = "edges_late_ms"
    CUE_IDS = "cue_ids"
    CUE_WORD_COUNTS = "cue_word_counts"
    CUE_SCRIPTS = "cue_scripts"
    # Decisions
    DECISION = "decision"
    CUE_DECISIONS = "cue_decisions"
    ACTION = "action"
    NOTE = "note"
    ENTRIES = "entries"
    AUTHOR = "author"
    TIME = "time"
    FIELD = "field"
    VALUE = "value"
    ROUND_STATUSES = "round_statuses"
    SIGNATURE = "signature"


class JsonKey(Key):
    """The `--json` outputs and the JSON export, apart from the results that they embed."""

    # Several commands
    INPUT = "input"
    ERROR = "error"
    TIMELINE = "timeline"
    NAME = "name"
    CLIPS = "clips"
    TIMECODE = "timecode"
    # export
    RATE = "rate"
    START_TIMECODE = "start_timecode"
    # annotate
    OUTPUT_FILES = "written"
    SLIPS = "slips"
    ROUNDS = "rounds"
    DROPPED = "dropped"
    CLIP = "clip"
    END_TIMECODE = "end_timecode"
    FRAMES = "frames"
    SPEED = "speed"
    SKIP_REASON = "refusal"
    CUT_OFF_SECONDS = "cut_off_seconds"
    # check
    TRACKS = "tracks"
    SAMPLE = "sample"
    JUDGED_SECONDS = "judged_seconds"
    RANK_WARNING = "rank_warning"
    # find and selects
    TIMELINE_IN = "in"
    TIMELINE_OUT = "out"
    SOURCE_IN = "source_in"
    SOURCE_OUT = "source_out"
    LINE = "line"
    SIMILARITY = "similarity"
    # match
    VIDEO = "picture"
    AUDIO = "sound"
    OTHER_AUDIO = "other_sounds"
    METHOD = "method"
    CANDIDATES = "candidates"
    TIMELINE_START = "timeline_start"
    SHOTS = "shots"
    # fit
    TAKE = "take"
    FILE = "file"
    TARGET = "followed"
    BY_PHRASES = "by_phrases"
    TAKE_START = "take_start"
    STRETCH = "stretch"
    PROBLEM = "problem"
    # audition
    CUE_NUMBER = "number"
    SYLLABLES = "syllables"
    EXCESS_SYLLABLES = "syllables_over"
    IS_RIGHT_LENGTH = "is_right_length"
    MOUTH_PAUSES = "rests"
    PRECEDING_WORD = "after"
    STRAY_PAUSES = "stray_pauses"
    CLOSURES = "closures"
    WORD = "word"
    NEEDS_ADAPTING = "adapt"
    # evaluate and train
    SET = "set"
    WORD_ERROR_MS = "word_mae_ms"
    WORD_ACCURACY = "word_acc"
    PHONE_ERROR_MS = "phone_mae_ms"
    PHONE_ACCURACY = "phone_acc"
    SPEAKERS = "speakers"
    SPEAKER_SPREAD_MS = "speaker_spread_ms"
    # calibrate
    PRECISION = "precision"
    RECALL = "recall"
    F1 = "f1"
    ERROR_PRECISION = "error_precision"
    ERROR_RECALL = "error_recall"
    ERROR_F1 = "error_f1"


class HeaderKey(Key):
    """The top level of a model file's header."""

    FORMAT = "format"
    KIND = "kind"
    CONFIG = "config"
    CALIBRATION = "calibration"
    LICENSE = "terms"


class ConfigKey(Key):
    """The `config` of a model file's header."""

    WIDTH = "width"
    DROPOUT = "dropout"
    # Acoustic models
    DILATIONS = "dilations"
    # Lip models
    CROP_SIZE = "crop"
    INPUT_SIZE = "view"
    STEM = "stem"
    STAGES = "stages"
    BLOCKS_PER_STAGE = "blocks_per_stage"
    LAYERS = "layers"
    HEADS = "heads"
    EXPANSION = "expansion"
    GLOBAL_KERNEL = "global_kernel"
    LOCAL_KERNEL = "local_kernel"
    LOCAL_RADIUS = "local_reach"
    DECODER_LAYERS = "decoder_layers"
    HEAD_DROPOUT = "head_dropout"
    WINDOW = "window"
    TEXT_FRACTION = "text_share"
    MULTI_TASK = "multi_task"
    GEOMETRY = "geometry"
    MOTION = "motion"
    VISEME_LOSS = "viseme_loss"
    SYNC_CORRECTION = "sync_correction"
    AUGMENT_MOTION = "unsettled"
    SUBFRAMES = "subframes"
    SHARPNESS = "sharpness"
    DURATION_PRIORS = "duration_priors"


class CalibrationKey(Key):
    """The `calibration` of a model file's header."""

    DURATIONS = "durations"
    WEIGHTS = "weights"
    SPREAD = "spread"
    WEIGHTING = "weighting"
    PHONE_SCALE = "phones"
    CHANGE_SCALE = "change"
    SILENCE_BIAS = "silence_bias"
    UNSCRIPTED_RATIO = "unscripted"
    MATCH = "match"
    WORD = "word"
    SLOPES = "slopes"
    BIAS = "bias"
    # Acoustic models
    PRIORS = "priors"
    SPEECH_THRESHOLD = "speech_below"
    CLEAN_PEAK = "clear_peak"
    CLEAN_MATCH = "clear_match"
    CONFIDENT_MATCH = "sure_match"
    NOISY_MATCH = "heard_match"
    CLEAN_MARGIN = "heard_when_clean"
    PEAK_GAIN = "gain_with_peak"
    WORD_MISMATCH = "word_differs"
    PHONE_EVIDENCE = "faint_phone"
    CONFIDENT_EVIDENCE = "sure_phones"
    PHONE_FREQUENCIES = "phone_shares"
    # Lip models
    SYNC = "sync"
    FRAME_WEIGHT = "step_worth"
    REST_THRESHOLD = "at_rest"
    SPEAKING_THRESHOLD = "speaking"
    OPEN_THRESHOLD = "surely_open"
    CLOSED_THRESHOLD = "surely_closed"
    OUTPUT_DELAY = "delay_ms"


class RatingsModelKey(Key):
    """A ratings model."""

    FORMAT = "format"
    FOREST = "forest"
    CLASSES = "classes"
    MEASURES = "measures"
    VISEMES = "visemes"
    METRIC = "metric"
    DISTANCE_VERSION = "distance_version"  # from format 3
    DISTANCES_ONLY = "distances_only"  # format 1 only


class WatchKey(Key):
    """A timeline's record in a watch directory."""

    OUTPUT = "output"
    FINGERPRINT = "stamp"
    MEDIA_FINGERPRINT = "media"
    START_COUNT = "starts"
    HAS_ERROR = "has_problem"
    LINKED_MEDIA_FINGERPRINT = "linked_media"


class PanelKey(Key):
    """A request of the Premiere panel, and the reply. Installed panels read these."""

    ID = "id"
    STATUS = "status"
    MESSAGES = "messages"
    MARKERS = "markers"
    TRANSCRIPTS = "transcripts"
    # Markers
    NAME = "name"
    COMMENTS = "comments"
    COLOUR = "colour"
    START_TICKS = "start_ticks"
    DURATION_TICKS = "duration_ticks"
    # Transcripts
    PATH = "path"
    TEXT = "text"

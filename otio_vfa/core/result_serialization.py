"""Conversion between a clip's result and its stored JSON form."""

from itertools import islice
from typing import Any

from otio_vfa.core.reasons import Reason, ReasonCode, get_reason_code
from otio_vfa.core.results import ClipResult
from otio_vfa.core.schema import RESULT_FORMAT_VERSION, MetadataKey, ResultKey
from otio_vfa.core.serialization import deserialize, to_json_value


def serialize_result(result: ClipResult) -> dict[str, Any]:
    """Return `result` as JSON values. All words form one list, and each line has a word count."""
    document = to_json_value({MetadataKey.FORMAT: RESULT_FORMAT_VERSION, ResultKey.WORDS: []})
    document |= to_json_value(result)
    for line in document[ResultKey.LINES]:
        words = line.pop(ResultKey.WORDS)
        line[ResultKey.WORD_COUNT.value] = len(words)
        document[ResultKey.WORDS] += words
    if result.unscripted:
        document[ResultKey.UNSCRIPTED] = to_json_value(
            [{ResultKey.START: start, ResultKey.END: end} for start, end in result.unscripted]
        )
    return document


def deserialize_result(document: dict[str, Any]) -> ClipResult:
    """Return the result that `document` stores.

    Raises:
        LookupError, TypeError, ValueError: `document` is corrupt.
    """
    words = iter(document[ResultKey.WORDS])
    lines = [
        line | {ResultKey.WORDS: list(islice(words, line[ResultKey.WORD_COUNT]))}
        for line in document[ResultKey.LINES]
    ]
    restructured: dict[str, Any] = {
        ResultKey.LINES: [line for line in lines if line[ResultKey.WORDS]],
        ResultKey.UNSCRIPTED: [
            (interval[ResultKey.START], interval[ResultKey.END])
            for interval in document.get(ResultKey.UNSCRIPTED, ())
        ],
    }
    restructured[ResultKey.UNTIMED] = list(map(_attach_code, document.get(ResultKey.UNTIMED, ())))
    restructured[ResultKey.SYNC] = [
        _attach_code(track) | {ResultKey.LINES: list(map(_attach_code, track[ResultKey.LINES]))}
        for track in document.get(ResultKey.SYNC, ())
    ]
    return deserialize(_attach_code(document) | restructured, ClipResult)


def _attach_code(record: dict[str, Any]) -> dict[str, Any]:
    """Return `record` with its reason as a `Reason`. A missing or unknown code is inferred."""
    message, code = record.get(ResultKey.REASON), record.get(ResultKey.REASON_CODE, "")
    if not isinstance(message, str) or not (inferred_code := get_reason_code(message)):
        return record
    reason = Reason(ReasonCode(code) if code in ReasonCode else inferred_code, message)
    return record | {ResultKey.REASON: reason}

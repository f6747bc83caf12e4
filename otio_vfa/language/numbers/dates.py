"""Rules for dates and times of day."""

import re

from otio_vfa.language import numerals
from otio_vfa.language.config import NumberConfig
from otio_vfa.language.normalization import normalize_word
from otio_vfa.language.numbers.tokens import RuleResult, TokenContext, merge_round_robin

_TIME = re.compile(r"(\d{1,2})(?:([:h.])(\d\d)?)?([a-z.]*)", re.IGNORECASE)
_DATE = re.compile(r"(\d{1,2})([./-])(\d{1,2})(?:\2(\d{4}|\d\d))?")
_ISO_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)")


def match_time(context: TokenContext, config: NumberConfig) -> RuleResult:
    next_token = normalize_word(context.next_tokens[0])
    if not (match := _TIME.fullmatch(context.token)):
        return []
    hour, separator, minute, suffix = (
        int(match[1]),
        match[2],
        int(match[3] or 0),
        normalize_word(match[4]),
    )
    hour_words = [word.lower() for word in config.hour_words]
    time_words = [*hour_words, *config.time_suffixes]
    has_time_separator = (separator == ":" and match[3]) or separator in hour_words
    is_time = has_time_separator or suffix or next_token in time_words
    if not is_time or suffix not in ("", *time_words):
        return []
    verbalizations = numerals.expand_time(hour, minute, config)
    if not verbalizations:
        return []
    if next_token in hour_words:
        # "14:30 Uhr" is verbalized as "vierzehn Uhr dreißig".
        hour_word = config.hour_words[0]
        parts = [text.partition(f" {hour_word}") for text in verbalizations]
        return [[head for head, _, _ in parts], [hour_word + tail for _, _, tail in parts]]
    if {suffix, next_token} & config.time_suffixes.keys() and not minute:
        verbalizations = [numerals.format_cardinal(hour, config), verbalizations[0]]
    return [[f"{text} {config.time_suffixes.get(suffix, '')}" for text in verbalizations]]


def match_date(context: TokenContext, config: NumberConfig) -> RuleResult:
    if match := _ISO_DATE.fullmatch(context.token):
        verbalizations = numerals.expand_date(int(match[3]), int(match[2]), match[1], config)
        return [verbalizations] if verbalizations else []
    match = _DATE.fullmatch(context.token)
    if not match or not (match[4] or (context.has_period and "." in config.ordinal_forms)):
        return []
    first_field, second_field, year = int(match[1]), int(match[3]), match[4] or ""
    interpretations = [numerals.expand_date(first_field, second_field, year, config)]
    if config.allows_month_first:
        interpretations.insert(0, numerals.expand_date(second_field, first_field, year, config))
    field_texts = (
        numerals.expand_numeral(field, config)[0] for field in re.findall(r"\d+", context.token)
    )
    return (
        [[*merge_round_robin(*interpretations), " ".join(field_texts)]]
        if any(interpretations)
        else []
    )


def match_day(context: TokenContext, config: NumberConfig) -> RuleResult:
    second_token, third_token = context.next_tokens
    if not (re.fullmatch(r"\d{1,2}", context.token) and 1 <= int(context.token) <= 31):
        return []
    day = int(context.token)
    month_token = third_token if second_token == config.of_word else second_token
    if is_month(month_token, config):
        templates = ["{nth}"] if day == 1 and config.first_day_is_ordinal else []
        templates += config.day_before_month_templates
        return [numerals.fill_templates(templates, day, config)]
    if is_month(context.previous_token, config):
        return [numerals.fill_templates(config.day_after_month_templates, day, config)]
    return []


def is_month(token: str, config: NumberConfig) -> bool:
    name = normalize_word(token)
    return len(name) >= 3 and any(
        name in (month, month[:3], month[:4]) for month in map(normalize_word, config.months)
    )

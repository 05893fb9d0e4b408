"""transformers' generation_config.json, to and from the options of a head that writes text."""

import logging
from typing import Any

from keras_bert.errors import InputError
from keras_bert.families.family import Stored
from keras_bert.families.heads import Head
from keras_bert.settings import Settings, validate
from keras_bert.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

FILE = "generation_config.json"
_KEYS = {
    "beams": "num_beams",
    "length_penalty": "length_penalty",
    "beam_early_stopping": "early_stopping",
    "block_ngrams": "no_repeat_ngram_size",
}
# Settings that change an output and that no search here has, each with the value that turns it off.
_ABSENT: dict[str, Any] = {
    **dict.fromkeys(("repetition_penalty", "encoder_repetition_penalty", "typical_p", "num_beam_groups"), 1),
    **dict.fromkeys(("encoder_no_repeat_ngram_size", "min_p", "epsilon_cutoff", "eta_cutoff", "penalty_alpha"), 0),
    **dict.fromkeys(("bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias", "stop_strings"), ()),
    **dict.fromkeys(("forced_bos_token_id", "forced_eos_token_id", "exponential_decay_length_penalty"), None),
    "renormalize_logits": False,
}


class _Generation(Settings):
    """With transformers' defaults, except that its limit of 20 tokens is not taken over."""

    num_beams: int = 1
    length_penalty: float = 1.0
    early_stopping: bool | str = False
    no_repeat_ngram_size: int = 0
    max_length: int | None = None
    max_new_tokens: int | None = None
    min_length: int = 0
    min_new_tokens: int | None = None
    do_sample: bool = False
    top_k: int = 50
    top_p: float = 1.0
    temperature: float = 1.0


def token_ids(vocabulary: Vocabulary) -> dict[str, int]:
    return {
        "decoder_start_token_id": vocabulary.decoder_start_id,
        "eos_token_id": vocabulary.sep_id,
        "pad_token_id": vocabulary.pad_id,
    }


def read(stored: Stored, source: str) -> dict[str, Any]:
    """The options under which the search here finds what `generate` finds there."""
    given = {key: value for key, value in stored.items() if value is not None and value != []}
    own = validate(_Generation, {key: given[key] for key in _Generation.model_fields if key in given}, source)
    absent = [key for key, off in _ABSENT.items() if given.get(key, off) != off]
    if own.do_sample and own.num_beams > 1:
        absent.append("num_beams with do_sample")
    if absent:
        raise InputError(
            f"this model asks for {', '.join(absent)}, which the search here lacks. "
            f"To go without, copy its folder and remove that from {FILE}, or else from config.json.",
            path=source,
        )

    options = {"search_rules": "transformers", **{ours: getattr(own, key) for ours, key in _KEYS.items()}}
    # Their `max_length` and `min_length` count the start token, and neither minimum counts the end.
    options["min_target_length"] = max(own.min_length if own.min_new_tokens is None else own.min_new_tokens + 1, 1)
    if most := own.max_new_tokens or (own.max_length and own.max_length - 1):
        options["max_target_length"] = most
    if own.do_sample:
        options |= {"top_k": own.top_k or None, "top_p": own.top_p, "temperature": own.temperature}
    return options


def write(head: Head) -> dict[str, Any]:
    if head.get("search_rules") != "transformers":
        logger.warning("transformers ranks and ends outputs by its own rules, so they may differ from this model's.")
    stored = {key: head[ours] for ours, key in _KEYS.items() if ours in head}
    if any(head.get(key) is not None for key in ("top_k", "top_p", "temperature")):
        stored |= {"num_beams": 1, "do_sample": True, "top_k": head.get("top_k") or 0}
        stored |= {key: head.get(key) or 1.0 for key in ("top_p", "temperature")}
    if stored.get("num_beams") == 1:  # transformers warns of these without a beam.
        stored = {key: value for key, value in stored.items() if key not in ("length_penalty", "early_stopping")}
    lengths = {"min_target_length": "min_length", "max_target_length": "max_new_tokens"}
    return stored | {key: head[ours] for ours, key in lengths.items() if ours in head}

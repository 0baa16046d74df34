"""Drops the encodings that no part reads, which would only cost room and time."""

import dataclasses
from typing import Any

import msgspec

from glasswood.columns.encoder import Encoder, encodings_of
from glasswood.model.blend import Blend
from training.encoding.fitting import keeping


def without_unread(encoder: Encoder, blend: Blend) -> tuple[Encoder, Blend, list[int]]:
    """Also gives the places that the remaining features had."""
    read = {term.feature for part in blend.parts for term in part.terms}
    kept = [not read.isdisjoint(range(own.start, own.stop)) for _, _, own in encodings_of(encoder.columns)]
    encoder, places = keeping(encoder, kept)
    moved = {old: new for new, old in enumerate(places)}

    def renumbered(part: Any) -> Any:
        terms = tuple(msgspec.structs.replace(term, feature=moved[term.feature]) for term in part.terms)
        return dataclasses.replace(part, terms=terms)

    return encoder, Blend(blend.weights, tuple(map(renumbered, blend.parts))), places

"""Random damage to JSON, arrays and bytes, of the kinds that still get past a first look."""

import copy

import numpy as np

_WHOLE = [-2, -1, 0, 1, 2, 3, 7, 2**31 - 1]
_SINGLE = [0.5, -0.0, 1e-44, 1e-20, 1e6, 1e19, 3e38, -3e38]
_NUMBERS = [*_WHOLE, *_SINGLE, 2**70, 1e-320, 1e39, -1e308]
_KINDS = "number category boolean date days month value log equals rare missing forest network regression"
_LINKS = "average vote median sum softmax spherical"
_TEXTS = ["", "%s", "\x1b[2J", "é\n", *_KINDS.split(), *_LINKS.split()]
_ODD = [None, True, [], [0], [""], ["days"], {}, *_NUMBERS, *_TEXTS]
_KEYS = "low high scale center fill offset field fields category output weight value terms weights left rare"


def _places(node, path=()):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (*path, key), node
            yield from _places(node[key], (*path, key))


def mutate_json(document, random, spared=()):
    """One to three changes, in place. Each field is as likely as another, however often it is repeated."""
    for _ in range(random.choice([1, 1, 2, 3])):
        by_field = {}
        for path, parent in _places(document):
            if not set(spared) & set(path[:-1]):
                field = tuple(key if isinstance(key, str) else 0 for key in path)
                by_field.setdefault(field, []).append((parent, path[-1]))
        if not by_field:
            return
        peers = random.choice(list(by_field.values()))
        parent, key = random.choice(peers)
        other, other_key = random.choice(peers)
        like = _TEXTS if isinstance(parent[key], str) else _NUMBERS
        match random.randrange(8):
            case 0:
                del parent[key]
            case 1:
                parent[key] = copy.deepcopy(other[other_key])
            case 2 if isinstance(parent, list):
                parent.insert(key, copy.deepcopy(parent[key]))
            case 2:
                parent[random.choice(_KEYS.split())] = copy.deepcopy(random.choice(_ODD))
            case 3:
                parent[key] = copy.deepcopy(random.choice(_ODD))
            case _:
                parent[key] = random.choice(like)


def mutated_array(array, random):
    array = array.copy()
    match random.randrange(8):
        case 0:
            return array.astype(random.choice(["f8", "i4", "f4", "u1", ">f4", "U3"]))
        case 1:
            axis = random.randrange(array.ndim)
            return array.take(range(random.randint(0, array.shape[axis])), axis)
        case 2:
            return random.choice([array.T, array[None], array[::-1], np.asfortranarray(array)])
    odd = {"i": _WHOLE, "u": [0, 255]}.get(array.dtype.kind, [*_SINGLE, np.nan])
    if array.size:
        array.flat[random.choice([slice(None), random.randrange(array.size)])] = random.choice(odd)
    return array


def mutated_bytes(content, random, pieces=(b"\0", b"\xff", b"\xff\xff\xff\x7f", b"9")):
    """A few cuts, repeats and overwrites, more of them near the start."""
    for _ in range(random.choice([1, 1, 2, 5])):
        at = random.randint(0, random.choice([min(len(content), 100), len(content)]))
        size, piece = random.choice([1, 1, 3, 40]), random.choice([*pieces, random.randbytes(1)])
        before, after = content[:at], content[at:]
        content = random.choice(
            [
                before,
                before + after[size:],
                before + after[:size] + after,
                before + piece + after,
                before + piece + after[len(piece) :],
                before + piece + after[len(piece) :],
            ]
        )
    return content

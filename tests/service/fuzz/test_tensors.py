import json
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from tritonclient.utils import deserialize_bytes_tensor, np_to_triton_dtype, triton_to_np_dtype

from glasswood.errors import InputError
from tests.support.bodies import damage, damaged

LENGTH = "inference-header-content-length"
WORDS = ["monthly", "01", "1", "true", "12.5", "2024-06-01", "", "NA", "é"]
USUAL = {
    "tenure": ["i8", "u1", "i2", "u8"],
    "charge": ["f8", "f4", "f2"],
    "contract": ["O"],
    "paperless": ["?", "u1"],
    "grade": ["O", "i4", "f4"],
}
any_json = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["BYTES", "FP16", "\ud800"])
)
any_json |= st.lists(any_json | st.integers(0, 3) | st.lists(any_json, max_size=2), max_size=3)


@st.composite
def columns(draw):
    n_rows, found = draw(st.integers(0, 5)), {}
    for name in draw(st.permutations(list(USUAL))):
        kind = draw(st.sampled_from(USUAL[name] * 5 + ["O", "?", "f8"]))
        found[name] = draw(arrays(kind, n_rows, elements=st.sampled_from(WORDS) if kind == "O" else None))
    return found


def packed(cells):
    if cells.dtype != object:
        return cells.tobytes()
    return b"".join(struct.pack("<I", len(text)) + text for text in map(str.encode, cells))


def inference(table, binary, as_matrix, binary_out):
    """The JSON, and the bytes that follow it."""
    inputs, tail = [], b""
    for (name, cells), is_binary in zip(table.items(), binary, strict=True):
        shaped = cells.reshape(-1, 1) if as_matrix else cells
        inputs.append({"name": name, "shape": shaped.shape, "datatype": np_to_triton_dtype(cells.dtype)})
        if is_binary:
            inputs[-1]["parameters"] = {"binary_data_size": len(packed(cells))}
            tail += packed(cells)
        else:
            inputs[-1]["data"] = shaped.tolist()
    return {"inputs": inputs, "parameters": {"allow_absent": True, "binary_data_output": binary_out}}, tail


def unpacked(tensors, tail, is_read=bool):
    """Tensors by name, as Triton's client reads them."""
    found = {}
    for tensor in tensors:
        name, kind = tensor["name"], triton_to_np_dtype(tensor["datatype"])
        size = (tensor.get("parameters") or {}).get("binary_data_size")
        own, tail = tail[: size or 0], tail[size or 0 :]
        if is_read(name) and size is None:
            found[name] = np.array(tensor["data"], object).ravel().tolist()
        elif is_read(name):
            found[name] = list(
                deserialize_bytes_tensor(own) if kind is np.object_ else np.frombuffer(own, kind)
            )
    assert not tail
    return found


def expected(model, body, length):
    """The server skips fields and inputs that it does not know, whatever they hold."""
    inputs = json.loads(body[:length].decode("utf-8-sig", "replace"))["inputs"]
    cells = unpacked(inputs, body[length:], lambda name: name.strip().lower() in USUAL)
    return model.predict(cells, allow_absent=True)


def assert_answered_truly(service, body, length):
    """Whether it was answered."""
    answer = service.post("/v2/models/kinds/infer", body, headers={LENGTH: str(length)})
    if answer.status == 200:
        end = int(answer.headers.get(LENGTH.encode(), len(answer.body)))
        tensors = json.loads(answer.body[:end].decode())["outputs"]
        found, wanted = unpacked(tensors, answer.body[end:]), expected(service.models["kinds"], body, length)
        for tensor in tensors:
            assert len(found[tensor["name"]]) == np.prod(tensor["shape"])
            assert np.isfinite(found[tensor["name"]]).all()
        # Another graph may round float32 otherwise.
        np.testing.assert_allclose(found["probabilities"], wanted.probabilities.ravel(), atol=1e-5)
    return answer.status == 200


requests = st.builds(
    inference, columns(), st.lists(st.booleans(), min_size=5, max_size=5), st.booleans(), st.booleans()
)


@given(request=requests, in_header=damage, in_tail=damage, shift=st.integers(-9, 9))
def test_any_bytes_are_answered_truly_or_refused(service, request, in_header, in_tail, shift):
    header, tail = json.dumps(request[0]).encode(), request[1]
    if not assert_answered_truly(service, header + tail, len(header)):
        with pytest.raises(InputError):  # a sound request is refused only for a bad cell
            expected(service.models["kinds"], header + tail, len(header))
    assert_answered_truly(service, header + damaged(tail, in_tail), len(header))
    assert_answered_truly(service, header + tail, len(header) + shift)
    header = damaged(header, in_header)
    assert_answered_truly(service, header + tail, len(header))


@given(
    request=requests,
    changes=st.lists(
        st.tuples(
            st.integers(0, 4), st.sampled_from(["name", "shape", "datatype", "data", "size"]), any_json
        ),
        min_size=1,
        max_size=4,
    ),
)
def test_any_field_of_a_tensor_is_answered_truly_or_refused(service, request, changes):
    for place, field, value in changes:
        inputs = list(request[0]["inputs"])
        inputs[place] = inputs[place] | (
            {"parameters": {"binary_data_size": value}} if field == "size" else {field: value}
        )
        header = json.dumps(request[0] | {"inputs": inputs}).encode()
        assert_answered_truly(service, header + request[1], len(header))

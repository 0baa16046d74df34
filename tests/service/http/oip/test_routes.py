import json

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import glasswood
from glasswood.backends.onnx.sessions import ort
from tests.support.models import customers, penguins
from tests.support.server import refusal


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as opened:
        yield opened


def tensors(frame, binary, shape=(-1,)):
    inputs = []
    for name, cells in frame.items():
        is_text = cells.dtype.kind not in "fib"
        array = (cells.to_numpy(object, na_value=None) if is_text else cells.to_numpy()).reshape(shape)
        inputs.append(triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)))
        inputs[-1].set_data_from_numpy(array, binary_data=binary)
    return inputs


def test_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("churn")
    assert client.is_model_ready("churn", "1")
    assert not client.is_model_ready("churn", "2")
    assert not client.is_model_ready("absent")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    metadata = client.get_model_metadata("churn", "1")
    assert metadata["versions"] == ["1"]
    assert [tensor["datatype"] for tensor in metadata["inputs"]] == ["FP64", "FP64", "BYTES", "BOOL", "FP64"]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(
    ("name", "repeats"),
    [("penguins", 1), ("churn", 9), ("forest", 1), ("mass", 1), ("mixed", 1), ("student", 1)],
)
def test_outputs_are_those_of_the_onnx_file(client, models, name, repeats, binary):
    frame = (customers() if name == "churn" else penguins())[0]
    frame, model = frame.iloc[list(range(len(frame))) * repeats, ::-1], glasswood.load(models / name)
    session = ort.InferenceSession(models / name / "1/model.onnx", providers=["CPUExecutionProvider"])
    arrays = session.run(None, {"features": model.coder.code(frame).features})
    expected = {output.name: array for output, array in zip(session.get_outputs(), arrays, strict=True)}
    declared = {tensor["name"]: tensor for tensor in client.get_model_metadata(name)["outputs"]}
    assert set(declared) == {*expected, *["label"] * bool(model.classes)}

    outputs = [triton.InferRequestedOutput(output, binary_data=binary) for output in declared]
    result = client.infer(name, tensors(frame, binary), outputs=outputs, request_id="é1")
    assert result.get_response()["id"] == "é1"
    assert "parameters" not in result.get_response()
    for output, array in expected.items():
        assert result.as_numpy(output).dtype == array.dtype
        assert declared[output]["shape"] == [-1, *array.shape[1:]]
        np.testing.assert_allclose(result.as_numpy(output), array, rtol=1e-4, atol=1e-5)
    if model.classes:
        labels = [label.decode() if isinstance(label, bytes) else label for label in result.as_numpy("label")]
        assert labels == model.predict(frame).labels.tolist()


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_the_client_s_defaults_and_compression_work(client, models, compression):
    frame = penguins()[0][:5]
    result = client.infer(
        "penguins", tensors(frame, True, (-1, 1)), request_compression_algorithm=compression
    )
    expected = glasswood.load(models / "penguins").predict(frame).probabilities
    np.testing.assert_allclose(result.as_numpy("probabilities"), expected, atol=1e-6)
    assert result.as_numpy("membership_3").shape == (5, 12)


def test_no_rows_a_threshold_and_warnings(client):
    frame = customers()[0][:2]
    assert client.infer("churn", tensors(frame[:0], True)).as_numpy("probabilities").shape == (0, 2)
    result = client.infer(
        "churn", tensors(frame.assign(contract="weekly"), True), parameters={"threshold": 0}
    )
    assert result.as_numpy("label").tolist() == [True, True]
    assert result.get_response()["parameters"]["warnings"] == 2


@pytest.mark.parametrize("name", ["treshold", "Threshold", "allowAbsent"])
def test_a_misspelt_option_is_refused(client, name):
    with pytest.raises(InferenceServerException, match=f"no parameter '{name}'; did you mean"):
        client.infer("churn", tensors(customers()[0][:1], True), parameters={name: 0})


def test_a_parameter_that_has_no_effect_is_named(client):
    inputs = tensors(customers()[0][:1], True)
    answer = client.infer("churn", inputs, parameters={"trace": "a", "threshold": 0}, priority=1)
    assert answer.as_numpy("label").tolist() == [True]
    assert sorted(answer.get_response()["parameters"]["ignored_parameters"].split(", ")) == [
        "priority",
        "trace",
    ]


def test_errors_reach_the_client(client):
    with pytest.raises(InferenceServerException, match="column 'year' is absent"):
        client.infer("penguins", tensors(penguins()[0].drop(columns="year"), True))
    with pytest.raises(InferenceServerException, match="did you mean 'label'"):
        client.infer(
            "penguins", tensors(penguins()[0], True), outputs=[triton.InferRequestedOutput("labels")]
        )


def infer(server, tensor, tail=b"", length=None):
    header = json.dumps(
        {"inputs": [{"name": "code", **tensor}], "parameters": {"allow_absent": True}, "x": 1}
    )
    headers = {"inference-header-content-length": length or str(len(header))}
    return server.client.post("/v2/models/numbers/infer", content=header.encode() + tail, headers=headers)


def test_nested_data_and_a_category_called_none(server):
    answer = infer(server, {"shape": [2, 1], "datatype": "BYTES", "data": [["3"], ["None"]]}).json()
    assert answer["outputs"][1] == {"name": "label", "datatype": "INT64", "shape": [2], "data": [2**40, 7]}
    assert server.client.get("/models/numbers/drift").json()["columns"][1]["missing"] == 0


def sized(shape, datatype, size):
    return {"shape": shape, "datatype": datatype, "parameters": {"binary_data_size": size}}


@pytest.mark.parametrize(
    ("tensor", "tail", "length", "status"),
    [
        (sized([2], "FP32", 8), b"1234", None, 400),
        (sized([2], "FP32", 4), b"1234", None, 400),
        (sized([1], "FP32", 4), b"12345", None, 400),
        (sized([1], "FP32", 4), b"1234", "99999", 400),
        (sized([1], "FP32", 4), b"1234", "-1", 400),
        (sized([1], "FP32", -4), b"", None, 422),
        (sized([1], "BYTES", 5), b"\xff\xff\xff\xffa", None, 400),
        (sized([2], "BYTES", 5), b"\x01\0\0\0a", None, 400),
        (sized([1], "BYTES", 5), b"\x01\0\0\0\xff", None, 400),
        (sized([10**11], "FP32", 4), b"1234", None, 413),
        ({"shape": [1, 2], "datatype": "FP32", "data": [1, 2]}, b"", None, 422),
        ({"shape": [3], "datatype": "FP32", "data": [1, 2]}, b"", None, 422),
        ({"shape": [1], "datatype": "FP32"}, b"", None, 422),
        ({"shape": [1], "datatype": "COMPLEX", "data": [1]}, b"", None, 422),
    ],
)
def test_every_length_is_checked(server, tensor, tail, length, status):
    assert refusal(infer(server, tensor, tail, length))[0] == status

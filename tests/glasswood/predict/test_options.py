import inspect

import msgspec

import glasswood
from glasswood.backends.onnx.layers import TOP_NODES
from glasswood.predict.options import RequestOptions


def test_predict_spells_out_every_declared_option_with_its_default():
    parameters = inspect.signature(glasswood.Model.predict).parameters.values()
    spelt = {each.name: each.default for each in parameters if each.kind is each.KEYWORD_ONLY}
    assert spelt == msgspec.structs.asdict(RequestOptions()) | {"reference": None}


def test_the_default_number_of_nodes_is_what_the_quick_graph_gives():
    assert RequestOptions().top_nodes == TOP_NODES

"""The model drawn as a tree, if it is one small hard tree."""

from glasswood.describe import rules
from glasswood.model.forest.part import Forest
from glasswood.model.forest.paths import Branch, branches
from glasswood.predict.classes import label_text
from glasswood.store.stored import StoredModel


def tree(model: StoredModel) -> Branch | None:
    part = model.blend.parts[0]
    if not (isinstance(part, Forest) and rules(model)):
        return None
    classes = [label_text(label) for label in model.manifest.classes]
    return branches(part.nodes, part.leaves, part.terms, model.features, classes)

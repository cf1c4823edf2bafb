"""The marks on a bay diagram."""

from xml.etree import ElementTree

from keelwatch.report.bay import bay_svg

BAY = {"number": 22, "rows": ["02", "01"], "tiers": ["08", "06"], "empty": [], "blind": [], "celsius": {}}


def build_container(slot, *classes):
    return {"number": "", "slot": slot, "dangerous_goods": [{"class": name, "un_number": ""} for name in classes]}


def build_fire(slot, containers=(), neighbours=(), other_candidates=()):
    candidates = [{"slot": slot, "probability": 0.9}, *({"slot": s, "probability": 0.1} for s in other_candidates)]
    fields = {"slot": slot, "temperature_c": 150, "candidates": candidates}
    return fields | {"containers": containers, "dangerous_neighbours": neighbours}


def render_diagram(body):
    """Return each cell's labels by slot, and the text outside the cells."""
    root = ElementTree.fromstring(bay_svg(body | {"bay": BAY}))
    labels = {cell[0].text: [text.text for text in cell.findall("{*}text")] for cell in root.findall("{*}g")}
    return labels, " ".join(text.text for text in root.findall("{*}text"))


def test_cell_shows_only_dangerous_goods_stowed_in_it():
    neighbours = [build_container("260106", "2.1"), build_container("260206", "3"), build_container("220108", "8")]
    labels, caption = render_diagram(build_fire("220106", [build_container("220106", "5.1")], neighbours))
    assert labels == {"220106": ["≈150°", "90%", "DG 5.1"], "220108": ["DG 8"], "220206": [], "220208": []}
    assert "DG 2.1 in 260106 (not drawn); DG 3 in 260206 (not drawn)" in caption


def test_every_class_of_a_shared_cell_is_listed():
    containers = [build_container("210106", "5.1", "8"), build_container("230106", "3", "8")]
    labels, caption = render_diagram(build_fire("220106", containers))
    assert labels["220106"][-1] == "DG 5.1+"
    assert "DG 5.1, 8, 3 in 220106" in caption


def test_second_fire_is_marked_like_the_first():
    second_fire = build_fire("220208", [build_container("220208", "4.1")], other_candidates=["220106"])
    labels, _ = render_diagram(build_fire("220106", other_candidates=["220208"]) | {"other_fires": [second_fire]})
    assert labels["220106"] == ["≈150°", "90%"]
    assert labels["220208"] == ["≈150°", "90%", "DG 4.1"]

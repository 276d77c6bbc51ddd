"""The layout of the graph page."""

from itertools import combinations, pairwise

from hypothesis import given
from hypothesis import strategies as st

from pz_pure.review.page.layout import HEIGHT, WIDTH, lay_out


@st.composite
def graphs(draw):
    size = draw(st.integers(0, 45))
    return {
        f"n{n}": [f"n{p}" for p in draw(st.lists(st.integers(0, n - 1), max_size=3, unique=True))] if n else []
        for n in range(size)
    }


@given(graphs())
def test_boxes_are_apart_and_edges_run_rightwards_past_every_box(graph):
    width, height, spots = lay_out(graph)
    assert spots.keys() == graph.keys()
    assert all(0 <= spot.x <= width - WIDTH and HEIGHT / 2 <= spot.y <= height - HEIGHT / 2 for spot in spots.values())
    assert all(abs(a.x - b.x) > WIDTH or abs(a.y - b.y) > HEIGHT for a, b in combinations(spots.values(), 2))
    lanes = [point for spot in spots.values() for point in spot.lane]
    assert all(abs(x - box.x) > WIDTH or abs(y - box.y) > HEIGHT / 2 for x, y in lanes for box in spots.values())
    for name, parents in graph.items():
        for start, end in ((spots[parent], spots[name]) for parent in parents):
            stops = [start.x, *(x for x, _ in start.lane if x < end.x), end.x]
            (step,) = {b - a for a, b in pairwise(stops)}
            assert WIDTH < step < 3 * WIDTH + 1


@given(st.lists(st.integers(0, 1000), max_size=60))
def test_a_tree_has_no_crossing(choices):
    graph = {"0": [], **{str(n + 1): [str(choice % (n + 1))] for n, choice in enumerate(choices)}}
    spots = lay_out(graph).spots
    edges = [(spots[parents[0]], spots[name]) for name, parents in graph.items() if parents]
    assert not [1 for (a, b), (c, d) in combinations(edges, 2) if a.x == c.x and (a.y - c.y) * (b.y - d.y) < 0]


def test_many_small_flows_fill_a_screen():
    layout = lay_out(
        {f"{kind}{n}": [f"{above}{n}"] * bool(above) for n in range(167) for above, kind in pairwise(["", *"abc"])}
    )
    assert 1 < layout.width / layout.height < 2.5


def test_the_size_stays_linear_when_every_node_of_a_chain_feeds_its_end():
    chain = {f"n{n}": [f"n{n - 1}"] * bool(n) for n in range(3000)}
    spots = lay_out({**chain, "all": list(chain)}).spots
    assert 3000 < sum(len(spot.lane) for spot in spots.values()) < 7 * 3000

"""Building search spaces for tests, and reading them back as networkx graphs."""

import networkx as nx

from memdb import Node
from memdb.kinds.search_space.graph import link_many


def nodes(*keys, **fields):
    return [Node(key=key, **fields) for key in keys]


def keys(found):
    return [getattr(each, "node", each).key for each in found]


def link_all(space, edges):
    ref = space._ref
    ref.provider.write(lambda connection: link_many(connection, ref.lock(connection, exclusive=True).id, edges))


def build(space, edges):
    """Add the edges, each a pair of keys, and the nodes that they name."""
    edges = [tuple(edge) for edge in edges]
    space.add(nodes(*{key for edge in edges for key in edge}))
    link_all(space, edges)


def as_networkx(space):
    return nx.DiGraph({node.key: keys(space.children(node.key)) for node in space.scan()})

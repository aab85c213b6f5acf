"""Search spaces: nodes, edges and claims."""

from pathlib import Path

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for script in sorted(Path(__file__).with_suffix("").glob("*.sql")):
        op.execute(script.read_text(encoding="utf-8").replace(":", r"\:"))


def downgrade() -> None:
    op.execute("delete from memdb.collections where kind = 'search_space'")
    op.execute("drop table memdb.frontier, memdb.graphs, memdb.edges, memdb.nodes")
    op.execute("""
    drop function
      memdb.follow_open_nodes, memdb.children_of, memdb.parents_of, memdb.node_ids, memdb.neighbours, memdb.reach,
      memdb.graph_ends, memdb.shortest_path, memdb.best_child, memdb.mark_graph, memdb.closes_cycle, memdb.add_edges,
      memdb.link, memdb.unlink, memdb.backpropagate, memdb.prune, memdb.claim, memdb.set_lease, memdb.finish,
      memdb.has_open_nodes, memdb.node_fields, memdb.read_nodes, memdb.unlink_nodes, memdb.nodes_removed
    """)

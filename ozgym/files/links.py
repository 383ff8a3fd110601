"""A graph from a list of links."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from envs.markov.labels import Labels
from ozgym.files.table import Table

SOURCE = "source", "from", "src", "page", "from_node_id"
TARGET = "target", "to", "dst", "destination", "link", "links_to", "to_node_id"
WEIGHT = "weight", "weights", "count"
NAMES = SOURCE + TARGET + WEIGHT


def graph_from(table: Table) -> tuple[sparse.csr_array, Labels]:
    """See `read_links`."""
    if table.find(*SOURCE) is None or table.find(*TARGET) is None:
        table = _with_header(table)
    source, target, weight = table.column(*SOURCE), table.column(*TARGET), table.find(*WEIGHT)
    (sources, targets), pages = table.texts(source, target)
    if any(table.preamble) and (table.header[source] in pages or table.header[target] in pages):
        raise ValueError(
            f"{table.source}, row {len(table.preamble) + 1}: cannot tell whether this is the header or a "
            "link; put the header source,target in the first row"
        )
    table.warn_of_unread(source, target, weight)
    named = np.array(list(map(bool, pages)))
    table.refuse(~named[sources], source, "the cell is empty; name the page that the link is on")
    if not named[targets].any():
        raise ValueError(f"{table.source} holds no link, as every target is empty")
    table.warn_of_lookalikes(pages)
    weights = np.ones(len(table))
    if weight is not None:
        weights = table.numbers(weight, empty=1.0)
        table.refuse(weights < 0, weight, "{} is negative; a weight is 0 or more")
    adjacency = sparse.csr_array((weights, (sources, targets)), shape=(len(pages), len(pages)))
    return adjacency if named.all() else adjacency[named][:, named], Labels(filter(None, pages), "page")


def _with_header(table: Table) -> Table:
    """A list that has no header starts with a link, which shows in that its pages come up again."""
    for row, line in enumerate(table.preamble, 1):
        if line and not line.startswith("#"):
            raise ValueError(
                f"{table.source}, row {row}: cannot tell whether {line!r} is a title or a link; "
                "put the header source,target or source,target,weight above the links"
            )
    if len(table.header) not in (2, 3) or set(table.header[:2]).isdisjoint(table.texts(0, 1)[1]):
        raise ValueError(
            f"{table.source}, row {len(table.preamble) + 1}: cannot tell what {', '.join(table.header)!r} "
            "is; a list of links needs the header source,target"
        )
    if len(table) + 1 == len(table.header) and {*table.header, *table.texts(0, 1)[1]} <= {"0", "1"}:
        raise ValueError(
            f"{table.source} looks like a matrix; write a link a row, under the header source,target"
        )
    first = pd.DataFrame([table.header], [len(table.preamble) + 1], table.cells.columns, dtype=object)
    header = ["source", "target", "weight"][: len(table.header)]
    return replace(table, preamble=[], header=header, cells=pd.concat([first, table.cells]))

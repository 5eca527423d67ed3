import pickle

import pyarrow as pa
import pyarrow.parquet as pq

from covey.io.reader import ReadOptions
from covey.io.source import open_source


def test_a_source_is_cut_between_row_groups_and_travels_without_rows(tmp_path):
    for name, numbers in (("a", range(50)), ("b", range(0)), ("c", range(50, 75))):
        table = pa.table({"n": pa.array([f"row {n}" for n in numbers], pa.string())})
        pq.write_table(table, tmp_path / f"{name}.parquet", row_group_size=10)
    with open_source([str(tmp_path)], ReadOptions()) as source:
        assert source.texts("n")
        sent = pickle.dumps(source.cut(25))
        pieces = pickle.loads(sent)
        cells = [
            c for piece in pieces for batch in piece.batches() for c in batch.cells["n"].to_pylist()
        ]
    assert b"row 1" not in sent
    assert [piece.n_rows for piece in pieces] == [30, 30, 15]
    assert cells == [f"row {n}" for n in range(75)]

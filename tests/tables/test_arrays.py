import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

from riata.columns.sources import Source
from riata.tables.files import read_table

X = np.arange(12.0).reshape(4, 3) ** 2
Y = np.array([1, 2, 2, 1])


@pytest.fixture(params=["data.npz", "data.MAT"])
def save(request, tmp_path):
    def save(**arrays):
        path = tmp_path / request.param
        with path.open("wb") as file:
            np.savez(file, **arrays) if path.suffix == ".npz" else scipy.io.savemat(file, arrays)
        return path

    return save


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1", ">i2", ">f4"])
def test_matrix_and_target(save, dtype):
    table = read_table(save(X=X.astype(dtype), Y=Y[:, None].astype(dtype)))
    assert table.features == ["x0", "x1", "x2"]
    assert table.default_target == table.find("y") == "Y"
    assert np.array_equal(table.matrix(["x2", "x0"]).to_numpy(), X[:, [2, 0]])
    assert table.values("Y").to_list() == Y.tolist()


def test_names_and_other_arrays(save):
    labels = ["ill", "well", "ill", "ill"]
    table = read_table(save(X=X, y=labels, age=Y, both=X[:, :2], feature_names=["a", "bb", "c"]))
    assert table.features == ["a", "bb", "c"]
    assert table.values("y").to_list() == labels
    assert table.numbers("age").to_list() == Y.tolist()
    assert table.numbers(table.bundles["both"][1]).to_list() == X[:, 1].tolist()


def test_features_in_rows_are_turned_and_noted(save):
    table = read_table(save(X=X.T, y=Y[None]))
    assert np.array_equal(table.matrix(table.features).to_numpy(), X)
    assert "transposed" in table.notes[0]


@pytest.mark.parametrize("n_rows", [3, 4], ids=["square", "oblong"])
@pytest.mark.parametrize("names", [("X_in", "Y_in"), ("x_in", "y_in")])
@pytest.mark.parametrize("transpose", [False, True])
def test_pyhsiclassos_names_and_layout(save, names, n_rows, transpose):
    arrays = dict(zip(names, (X[:n_rows].T, Y[None, :n_rows]), strict=True))
    table = read_table(save(**arrays), transpose=transpose)
    assert np.array_equal(table.matrix(table.features).to_numpy(), X[:n_rows])
    assert table.values(table.default_target).to_list() == Y[:n_rows].tolist()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": X, "b": X}, "holds 'a', 'b'.*named X"),
        ({"X": X, "y": np.arange(7)}, "X has 4 rows"),
        ({"X": X * 1j, "y": Y}, "real numbers"),
        ({"X": X, "feature_names": ["a", "b"]}, "each of the 3 columns"),
        ({"X": X, "feature_names": ["a", "b", "a"]}, "More than one column is named 'a'"),
    ],
)
def test_refused_with_the_cause(save, arrays, message):
    with pytest.raises(ValueError, match=message):
        read_table(save(**arrays))


def test_gaps_and_categories(save):
    table = read_table(save(X=np.where(X == 16, np.nan, X), y=Y))
    assert np.isnan(table.matrix(table.features)["x1"][1])
    assert table.matrix(["x0", "x1"], {"x1"})["x1"].to_list() == ["1", None, "49", "100"]


def test_a_large_npy_file_stays_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("riata.tables.limits.MOST_CELLS_HELD", 3)
    np.save(tmp_path / "x.npy", X.astype(np.int8))
    table = read_table(tmp_path / "x.npy", transpose=True)
    assert isinstance(table.stream(table.features).X, Source)
    assert np.array_equal(table.stream(table.features).X, X.T)
    table.keep_rows(np.array([0, 2]))
    assert np.array_equal(table.stream(["x1", "x3"]).X, X.T[[0, 2]][:, [1, 3]])


def test_scipys_own_sparse_file(tmp_path):
    sp.save_npz(tmp_path / "s.npz", sp.csr_array(X))
    assert np.array_equal(read_table(tmp_path / "s.npz").matrix(["x0", "x1", "x2"]).toarray(), X)


@pytest.mark.parametrize("length", [0, 10, 150])
def test_a_file_cut_short(save, length):
    path = save(X=X, y=Y)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match="damaged"):
        read_table(path)


def test_sparse_stays_sparse_and_cell_arrays_are_text(tmp_path):
    names = np.array(["a", "bb", "c"], dtype=object)
    scipy.io.savemat(tmp_path / "s.mat", {"X": sp.csc_array(X), "Y": Y, "feature_names": names})
    matrix = read_table(tmp_path / "s.mat").matrix(["bb", "c"])
    assert sp.issparse(matrix)
    assert np.array_equal(matrix.toarray(), X[:, 1:])


def test_pickles_are_never_loaded(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return (tmp_path / "loaded").mkdir, ()

    np.savez(tmp_path / "p.npz", X=X, y=np.array([MakesFolder()] * 4))
    with pytest.raises(ValueError, match="pickled"):
        read_table(tmp_path / "p.npz")
    assert not (tmp_path / "loaded").exists()

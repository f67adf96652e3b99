"""The published text datasets, from small archives in their layouts."""

import numpy as np
import pytest

import archives
import sampan
from archives import shared, shared_lines
from sampan.text import WMT14, WMT16, Conll05st, Imdb, Imikolov, Movielens, UCIHousing


def listed(item):
    assert all(field.dtype == np.int64 for field in item)
    return [field.tolist() for field in item]


def test_vision_and_text_share_out_the_datasets():
    vision, text = sampan.vision.datasets, sampan.text.datasets
    assert sorted(vision.__all__ + text.__all__) == sorted(sampan.datasets.__all__)
    for name in text.__all__:
        assert getattr(sampan.text, name) is getattr(sampan.datasets, name)


def test_imdb_counts_both_splits_and_puts_positives_first(server, tmp_path):
    reviews = [
        ("train", "neg", "Bad, BAD film!\n"),
        ("train", "pos", "A good film"),
        ("train", "pos", "..."),
        ("train", "unsup", "a a a"),
        ("test", "pos", "go'od film"),
    ]
    server.publish("imdb/data", archives.imdb(tmp_path, reviews).read_bytes())
    dataset = Imdb(cutoff=1)
    assert dataset.word_idx == {b"film": 0, b"bad": 1, b"good": 2, "<unk>": 3}
    assert list(map(listed, dataset)) == [[[3, 2, 0], [0]], [[], [0]], [[1, 1, 0], [1]]]
    assert list(map(listed, Imdb(mode="test", cutoff=1))) == [[[2, 0], [0]]]


def test_imikolov_gives_windows_or_shifted_sentences(server, tmp_path):
    path = archives.imikolov(tmp_path, train=" a b a \n a \n", valid="b a\n", test="b c\na b a\n")
    server.publish("imikolov/data", path.read_bytes())
    windows = Imikolov(window_size=4, mode="test", min_word_freq=1)
    assert windows.word_idx == {b"a": 0, "<e>": 1, "<s>": 2, b"b": 3, "<unk>": 4}
    assert list(map(listed, windows)) == [[2, 3, 4, 1], [2, 0, 3, 0], [0, 3, 0, 1]]
    sentences = Imikolov(None, "seq", 3, "test", 1)
    assert list(map(listed, sentences)) == [[[2, 3, 4], [3, 4, 1]]]


def test_imikolov_has_a_window_for_each_word_of_the_treebank(tmp_path):
    text = "\n".join(shared_lines("ptb/ptb.valid.txt.xz"))
    path = archives.imikolov(tmp_path, train=text, valid=text)
    assert len(Imikolov(path, window_size=3)) == 70_390


def test_movielens_numbers_names_in_order_and_leaves_numpy_alone(server, tmp_path):
    server.publish("movielens/data", archives.movielens(tmp_path).read_bytes())
    before = np.random.get_state()  # noqa: NPY002
    train, test = Movielens(), Movielens(mode="test")
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
    assert list(train.categories_dict) == ["Animation", "Comedy", "Drama", "War"]
    assert list(train.movie_title_dict) == ["(a", "les", "misérables,", "story", "toy", "toy)"]
    assert listed(train[0][:7]) == [[1], [1], [0], [10], [2], [2], [2, 1]]
    assert train[0][7].tolist() == [5.0]
    assert len(train) + len(test) == 201
    assert 10 < len(test) < 30


@pytest.mark.parametrize("line", ["1::9::5::0", "1::1::five::0", "1,1,5,0"])
def test_a_bad_rating_is_reported_with_its_line(tmp_path, line):
    with pytest.raises(ValueError, match="line 202 of ratings.dat"):
        Movielens(archives.movielens(tmp_path, line))


def test_housing_features_are_scaled_over_all_rows(server):
    server.publish("uci_housing/data", shared("uci-housing/housing.data").read_bytes())
    rows = np.loadtxt(shared("uci-housing/housing.data"))
    train, test = UCIHousing(), UCIHousing(mode="test")
    features, prices = map(np.array, zip(*train, *test, strict=True))
    assert (len(train), features.dtype) == (404, np.float32)
    scaled = (rows - rows.mean(0)) / (rows.max(0) - rows.min(0))
    np.testing.assert_allclose(features, scaled[:, :13], rtol=1e-6)
    np.testing.assert_array_equal(prices, rows[:, 13:].astype(np.float32), strict=True)


@pytest.mark.parametrize("row", ["1 " * 13, "1 " * 13 + "NA", "1 " * 13 + "nan", "1,5 " * 14])
def test_a_bad_housing_row_cannot_shift_the_others(tmp_path, row):
    (tmp_path / "housing").write_text("1 " * 14 + f"\n\n{row}\n")
    with pytest.raises(ValueError, match="line 3: expected 14 numbers"):
        UCIHousing(tmp_path / "housing")


def test_conll_has_an_item_for_each_predicate(server, tmp_path):
    files = archives.conll05(tmp_path, archives.CONLL_WORDS.strip(), archives.CONLL_ROLES.strip())
    for role, path in zip(("data", "words", "verbs", "targets", "embedding"), files, strict=True):
        server.publish(f"conll05st/{role}", path.read_bytes())
    dataset = Conll05st()
    labels = list(dataset.get_dict()[2])
    assert labels == ["B-A0", "I-A0", "B-A1", "I-A1", "B-AM-DIR", "I-AM-DIR", "B-V", "I-V", "O"]
    said, ran, run = map(listed, dataset)
    assert [labels[label] for label in said[8]] == ["B-A0", "I-A0", "B-V", "B-A1", "I-A1", "I-A1"]
    assert ran[:7] == [[0, 3, 4, 5, 6, 7], *([word] * 6 for word in (4, 5, 6, 7, 2, 0))]
    assert ran[7:] == [[0, 0, 1, 1, 1, 1], [8, 8, 8, 0, 6, 4]]
    assert run == [[0], [1], [1], [0], [2], [2], [0], [1], [6]]
    assert dataset.get_embedding().endswith("conll05st%2Femb")


def test_conll_files_that_do_not_line_up_are_refused(tmp_path):
    with pytest.raises(ValueError, match="at line 1: its words and its propositions do not line"):
        Conll05st(*archives.conll05(tmp_path, "Extra\n" + archives.CONLL_WORDS))


def test_wmt14_cuts_its_vocabularies_and_drops_long_pairs(server, tmp_path):
    text = f"a b\ty x\n{'a ' * 79}\tx\n{'a ' * 78}\t{'x ' * 80}\nalone\n"
    server.publish("wmt14/data", archives.wmt14(tmp_path, "ab", "xy", gen=text).read_bytes())
    with pytest.warns(UserWarning, match=r"left out 1 lines.*\[4\]"):
        dataset = WMT14(mode="gen", dict_size=4)
    assert (len(dataset), listed(dataset[0])) == (2, [[0, 3, 2, 1], [0, 2, 3], [2, 3, 1]])
    assert dataset.get_dict(reverse=True)[1] == {0: "<s>", 1: "<e>", 2: "<unk>", 3: "x"}


def test_wmt16_builds_each_vocabulary_from_its_own_language(server, tmp_path):
    train = "a dog\tein Hund\r\nthe dog <unk>\tder Hund\r\n"
    path = archives.wmt16(tmp_path, train=train, val="the dog\tein Hund bellt\n")
    server.publish("wmt16/data", path.read_bytes())
    dataset = WMT16(mode="val", src_dict_size=5, trg_dict_size=100)
    assert list(dataset.get_dict("en"))[3:] == ["dog", "a"]
    assert list(dataset.get_dict("de"))[3:] == ["Hund", "ein", "der"]
    assert listed(dataset[0]) == [[0, 2, 3, 1], [0, 4, 3, 2], [4, 3, 2, 1]]
    assert listed(WMT16(path, "val", 100, 5, "de")[0]) == [[0, 4, 3, 2, 1], [0, 2, 3], [2, 3, 1]]


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (Imdb, {"mode": "valid"}, "'train' or 'test', but got 'valid'"),
        (Imikolov, {}, "window_size to be set"),
        (Movielens, {"test_ratio": 10}, "test_ratio from 0 to 1"),
        (WMT14, {}, "dict_size to be set"),
        (WMT16, {"src_dict_size": 9}, "trg_dict_size to be set"),
        (WMT16, {"lang": "fr"}, "'en' or 'de'"),
    ],
)
def test_bad_arguments_are_refused_before_any_download(server, kind, options, message):
    with pytest.raises(ValueError, match=message):
        kind(**options)
    assert server.requests == []

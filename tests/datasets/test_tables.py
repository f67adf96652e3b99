import csv
import gzip
import json

import pytest

from archives import encoded, noise, shared, shared_lines
from sampan.datasets import ImageTable, TextTable, text_files
from sampan.io import DataLoader
from sampan.vision.transforms import Transpose

CLEAN = 'text,label\n"good, very",pos\n"a ""bad""\nfilm",neg\n猫; é,pos\n'
ITEMS = [("good, very", 1), ('a "bad"\nfilm', 0), ("猫; é", 1)]
SEMICOLONS = 'text;label\ngood, very;pos\n"a ""bad""\nfilm";neg\n"猫; é";pos\n'
JSON_LINES = "\n".join(json.dumps({"Text": t, "label": ["neg", "pos"][n]}) for t, n in ITEMS)


@pytest.fixture
def table(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        'text\tlabel\ngood, very\tpos\n"a ""bad""\nfilm"\tneg\n猫; é\tpos\n',
        "\n" + CLEAN.replace("pos\n", "pos\n\n , \n,\n"),
        CLEAN.replace("text,label", ' TEXT , "Label"'),
        'Reviews, "final\nexported today,\n\n' + CLEAN,
        CLEAN.replace("pos\n", " pos ,,\n"),
        CLEAN.replace("neg\n", "neg\n\ufefftext,label\n"),
        ',label,text\n0,pos,"good, very"\n1,neg,"a ""bad""\nfilm"\n2,pos,猫; é\n',
        JSON_LINES,
        "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, content):
    dataset = TextTable(table(content))
    assert (list(dataset), dataset.classes) == (ITEMS, ["neg", "pos"])


def test_compressed_files_and_other_encodings_are_read(table):
    assert list(TextTable(table(gzip.compress(CLEAN.encode()), "table.csv.gz"))) == ITEMS
    path = table(CLEAN.encode("utf-16"))
    assert list(TextTable(path, encoding="utf-16")) == ITEMS
    with pytest.raises(ValueError, match="line 1: the encoding is not utf-8"):
        TextTable(path)


def test_quotes_between_tabs_may_be_ordinary_characters(table):
    path = table('text\tlabel\n"Wow" he said\ta\n"so\tb\nthen\ta\n')
    assert TextTable(path).texts == ['"Wow" he said', '"so', "then"]
    path = table('text\tlabel\n"so\ta\n5"\tb\n')
    with pytest.raises(ValueError, match="line 3: this is either a row or part of a quoted cell"):
        TextTable(path)
    assert TextTable(path, quoted=False).texts == ['"so', '5"']
    assert TextTable(path, quoted=True).texts == ["so\ta\n5"]


@pytest.mark.parametrize("form", ["text,label\n{},a\n", '{{"text": "{}", "label": "a"}}'])
def test_a_very_long_field_works_and_leaves_the_csv_module_as_it_was(table, form):
    text, limit = "word\u2028" * 1_000_000 + "end", csv.field_size_limit()
    assert list(TextTable(table(form.format(text)))) == [(text, 0)]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    ("labels", "classes", "targets"),
    [
        ("1.0e+01 2 2.0 \uff12", list(map(str, range(11))), [10, 2, 2, 2]),
        ("1 -1", ["-1", "1"], [1, 0]),
        ("9000000 10000000", ["9000000", "10000000"], [0, 1]),
        ("e\u0301 f Z é", ["Z", "f", "é"], [2, 1, 0, 2]),
    ],
)
def test_whole_numbers_are_their_own_indices_and_names_are_sorted(table, labels, classes, targets):
    dataset = TextTable(table("text,label\n" + "".join(f"x,{y}\n" for y in labels.split())))
    assert (dataset.classes, dataset.targets.tolist()) == (classes, targets)


def test_given_classes_are_matched_by_name(table):
    path = table("text,label\nx,NA\ny,EU\n")
    assert TextTable(path, classes=["EU", "AS", "NA"]).targets.tolist() == [2, 0]
    with pytest.raises(ValueError, match="line 3: 'EU' is not among the classes"):
        TextTable(path, classes=["NA"])


def test_columns_may_be_positions_pairs_or_without_a_label(table):
    assert list(TextTable(table("b\tone, two\na\tthree, four\n"), 1, 0))[1] == ("three, four", 0)
    path = table("first,second,label\nx,y,1\n")
    assert list(TextTable(path, ["second", "first"], transform="+".join)) == [("y+x", 1)]
    assert list(TextTable(path, "first", None)) == [("x",)]
    with pytest.raises(ValueError, match="line 1: 'label' looks like a heading"):
        TextTable(path, 0, 2)
    with pytest.raises(ValueError, match="could separate cells; pass separator="):
        TextTable(table("a,b;c\n"), 0, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\nfine,\nshort\n", "lines 7, 8: the value in column 'label' is missing"),
        (CLEAN + " ,pos\n", "line 6: the value in column 'text' is missing"),
        (CLEAN + "x,#N/A\n", "line 6: .* look like missing values"),
        (CLEAN + "x,Pos\n", r"lines 2, 5, 6: the labels \['Pos', 'pos'\] differ only in letter"),
        (CLEAN + "one, two,pos\n", "line 6: expected 2 cells but found 3"),
        (CLEAN + '"open,pos\nx,neg\n', "line 6: a quoted cell is not closed"),
        ("text,label\nx,1\ny,0.5\n", "line 3: .* are not plain whole numbers"),
        ("text,label\nx,1\ny,0\nz,about 1\n", "line 4: .* are not plain whole numbers"),
        ("text,label\nx,1\ny,1\nTotal,2\n", "line 4: this row looks like a total"),
        (CLEAN + "x,pos.\n", "lines 2, 5, 6: .* differ only in"),
        ("review,stars\nx,1\n", r"\['text', 'label'\].* starts with 'review,stars'"),
        ("text,label,label\nx,1,2\n", "2 columns are called 'label'"),
        ("text,label\n", "no rows"),
        (JSON_LINES + '\n{"text": "x", "label": null}', "line 4: .* 'label' is missing"),
        (JSON_LINES + '\n{"text": NaN, "label": "a"}\n{}', "lines 4, 5: .* 'text' is missing"),
        (JSON_LINES + '\n{"text": "x", "label": [1]}', "line 4: expected one string or number"),
        (JSON_LINES + '\n{"text": "x', "line 4: expected one JSON object"),
        pytest.param(JSON_LINES + "\n" + "[" * 100_000, "line 4: expected one JSON", id="deep"),
    ],
)
def test_a_fault_is_reported_with_its_line(table, content, message):
    with pytest.raises(ValueError, match=message):
        TextTable(table(content))


def test_a_file_past_the_limit_is_refused(table, monkeypatch):
    monkeypatch.setattr(text_files, "SIZE_LIMIT", 1000)
    with pytest.raises(ValueError, match="past the limit of 1,000 bytes"):
        TextTable(table(gzip.compress(bytes(1001)), "table.csv.gz"))


def test_sst2_is_read_with_and_without_a_header():
    rows = [line.split("\t") for line in shared_lines("sst2/train.tsv.xz")[1:]]
    dataset = TextTable(shared("sst2/train.tsv.xz"), "sentence")
    assert list(dataset) == [(text.strip(), int(label)) for label, text in rows]
    assert len(TextTable(shared("sst2/train_sentences.tsv.xz"), 0, 1)) == 6920


def test_images_are_found_and_labelled_by_a_table(tmp_path, table):
    pixels = noise(0, 2, 4, 5, 3)
    (tmp_path / "photos" / "sub").mkdir(parents=True)
    (tmp_path / "photos/007.png").write_bytes(encoded(pixels[0], "PNG"))
    (tmp_path / "photos/sub/e\u0301.png").write_bytes(encoded(pixels[1], "PNG"))
    path = table("\ufeffID;Breed\r\n007;pug\r\n\r\nsub\\é;boxer\r\n")
    dataset = ImageTable(path, "id", "breed", Transpose(), root=tmp_path / "photos", suffix=".png")
    ((images, labels),) = DataLoader(dataset, batch_size=2)
    assert images.tolist() == pixels.transpose(0, 3, 1, 2).tolist()
    assert (labels.tolist(), dataset.classes) == ([1, 0], ["boxer", "pug"])
    with pytest.raises(ValueError, match=r"lines 2, 4: the image is not there.*007'; root="):
        ImageTable(path, "id", "breed")


def test_imagenet_labels_keep_their_published_indices():
    dataset = ImageTable(shared("imagenet-samples/labels.tsv"), "file", "class_index")
    assert (len(dataset), dataset[0][1], dataset[1][1]) == (130, 1, 22)


def test_a_repeated_header_may_change_its_case_but_not_its_order(tmp_path):
    path = tmp_path / "joined.csv"
    path.write_text("text,label\na,pos\nText,Label\nb,neg\n")
    assert list(TextTable(path, "text", "label")) == [("a", 1), ("b", 0)]
    path.write_text("label,text\npos,a\ntext,label\nc,neg\n")
    with pytest.raises(ValueError, match="line 3: .*another order"):
        TextTable(path, "text", "label")

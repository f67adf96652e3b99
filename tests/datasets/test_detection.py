import json
import tarfile
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from archives import encoded, shared, write_archive
from sampan.vision import transforms as T
from sampan.vision.datasets import COCODetection, VOCDetection

KEYS = ("image", "boxes")
PICTURE = np.zeros((20, 40, 3), np.uint8)
PICTURE[4:10, 2:12] = 255


def thing(name, box=(2, 4, 12, 10), extra=""):
    corners = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=False)
    bounds = "".join(f"<{corner}>{value}</{corner}>" for corner, value in corners)
    return f"<object>{extra}<name>{name}</name><bndbox>{bounds}</bndbox></object>"


def annotation(*things, size=(40, 20)):
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>{sides}{''.join(things)}</annotation>"


@pytest.fixture
def voc(tmp_path):
    def make(changes=()):
        head = thing("head", (0, 0, 1, 1)).replace("object>", "part>")
        members = {
            "Annotations/a.xml": annotation(
                thing("dog", extra=head), thing("ant", (1, 1, 2.5, 3), "<difficult>1</difficult>")
            ),
            "Annotations/b.xml": annotation(),
            "Annotations/c.XML": annotation(thing("cat")),
            "ImageSets/Main/train.txt": "\ufeffa\r\n\r\nb\r\n",
            "ImageSets/Main/val.txt": "c",
        }
        members |= {
            f"JPEGImages/{name}": encoded(PICTURE, "PNG") for name in ("a.jpg", "b.JPG", "c.png")
        }
        members = {f"VOCdevkit/VOC2012/{k}": v for k, v in (members | dict(changes)).items()}
        return write_archive(tmp_path / "voc.tar", members)

    return make


@pytest.fixture
def coco(tmp_path):
    def make(**changes):
        (tmp_path / "a.png").write_bytes(encoded(PICTURE, "PNG"))
        box = {"image_id": 9, "category_id": 90, "bbox": [2, 4, 10, 6], "segmentation": [[1, 2]]}
        content = {
            "images": [{"id": n, "file_name": "a.png", "width": 40, "height": 20} for n in (9, 5)],
            "categories": [{"id": 90, "name": "ant"}, {"id": 1, "name": "dog"}],
            "annotations": [box | changes, box | {"iscrowd": 1, "category_id": 1}],
        }
        (tmp_path / "a.json").write_text(json.dumps(content))
        return tmp_path, tmp_path / "a.json"

    return make


def test_voc_gives_boxes_in_pixels_and_numbers_classes_over_all_splits(server, voc):
    server.publish("voc2012/data", voc().read_bytes())
    train = VOCDetection()
    (image, boxes, labels), (_, no_boxes, no_labels) = train
    assert_array_equal(image, PICTURE)
    assert_array_equal(boxes, np.float32([[2, 4, 12, 10], [1, 1, 2.5, 3]]), strict=True)
    assert_array_equal(labels, np.int64([2, 0]), strict=True)
    assert (no_boxes.shape, no_labels.shape, train.classes) == ((0, 4), (0,), ["ant", "cat", "dog"])
    assert VOCDetection(mode="val")[0][2].tolist() == [1]
    assert VOCDetection(mode="val", classes=["cat"])[0][2].tolist() == [0]
    assert VOCDetection(keep_difficult=False)[0][2].tolist() == [2]
    assert len(VOCDetection(train.root, None)) == 3


def test_coco_gives_corners_and_numbers_categories_by_id(coco):
    dataset = COCODetection(*coco())
    assert (dataset.classes, dataset.category_ids) == (["dog", "ant"], [1, 90])
    assert dataset.image_ids == [9, 5]
    assert_array_equal(dataset[0][1], np.float32([[2, 4, 12, 10]]), strict=True)
    assert [labels.tolist() for _, _, labels in dataset] == [[1], []]
    assert COCODetection(*coco(), keep_crowds=True)[0][2].tolist() == [1, 0]
    matched = COCODetection(*coco(), classes=["ant", "bee"])
    assert (matched[0][2].tolist(), matched.category_ids) == ([0], [90, None])


def test_boxes_move_with_the_image_or_the_transform_is_refused(coco):
    steps = [T.Resize((40, 120), "nearest", keys=KEYS), T.RandomHorizontalFlip(1, keys=KEYS)]
    dataset = COCODetection(*coco(), T.Compose([*steps, T.ToTensor()]))
    image, boxes, labels = dataset[0]
    rows, columns = image.numpy()[0].nonzero()
    assert boxes.tolist() == [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]
    assert (labels.tolist(), dataset[1][1].shape) == ([1], (0, 4))
    with pytest.raises(ValueError, match=r"Resize would move the image without its boxes"):
        dataset.transform = T.Compose([T.Compose([T.Resize(8)])])


@pytest.mark.parametrize("size", [(40, 20), (20, 40)])
def test_a_turned_photo_is_read_as_it_was_annotated(voc, size):
    exif = Image.Exif()
    exif[0x0112] = 6
    changes = {
        "JPEGImages/a.jpg": encoded(PICTURE, "JPEG", exif=exif),
        "Annotations/a.xml": annotation(thing("dog"), size=size),
    }
    assert VOCDetection(voc(changes))[0][0].size == size


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Annotations/a.xml": "<annotation>"}, r"a\.xml: expected a Pascal VOC annotation"),
        ({"Annotations/a.xml": annotation(thing("dog", (1, 2, 3)))}, "has no bndbox/ymax"),
        ({"Annotations/a.xml": annotation(thing("dog", (5, 2, 3, 4)))}, r"x1 <= x2.*a\.jpg"),
        ({"Annotations/a.xml": annotation(size=(80, 40))}, r"\(80, 40\), but the file has"),
        ({"ImageSets/Main/train.txt": "z"}, "'z' has no file in Annotations"),
    ],
)
def test_a_bad_voc_dataset_is_explained(voc, changes, message):
    with pytest.raises(ValueError, match=message):
        VOCDetection(voc(changes))[0]


@pytest.mark.parametrize(
    "changes", [{"image_id": 7}, {"category_id": 7}, {"bbox": [1, 2]}, {"bbox": None}]
)
def test_a_bad_coco_annotation_is_refused(coco, changes):
    with pytest.raises(ValueError, match=r"a\.json: expected COCO's format"):
        COCODetection(*coco(**changes))


def test_the_blood_cells_have_their_published_boxes_in_both_formats(tmp_path):
    with pytest.warns(UserWarning, match="without area: 1, the first in .*00338"):
        dataset = VOCDetection(shared("bccd/bccd-voc.tar.xz"), None)
    labels = np.concatenate([dataset.annotations(index)[1] for index in range(len(dataset))])
    counts = dict(zip(dataset.classes, np.bincount(labels), strict=True))
    assert (len(dataset), counts) == (120, {"Platelets": 112, "RBC": 1348, "WBC": 122})

    content = {"images": [], "annotations": []}
    content["categories"] = [{"id": name, "name": name} for name in counts]
    with tarfile.open(shared("bccd/bccd-voc.tar.xz")) as archive:
        files = {m.name: archive.extractfile(m).read() for m in archive if m.name.endswith("xml")}
    for name in sorted(files):
        tree = ElementTree.fromstring(files[name])
        content["images"].append({"id": name, "file_name": tree.findtext("filename")})
        for cell in tree.iter("object"):
            x1, y1, x2, y2 = (int(corner.text) for corner in cell.find("bndbox"))
            box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "category_id": cell.findtext("name")}
            content["annotations"].append(box | {"image_id": name})
    (tmp_path / "cells.json").write_text(json.dumps(content))
    with pytest.warns(UserWarning, match="without area"):
        twin = COCODetection(f"{dataset.root}/JPEGImages", tmp_path / "cells.json")
    assert list(twin.paths) == list(dataset.paths)
    for index in range(120):
        np.testing.assert_equal(twin.annotations(index), dataset.annotations(index))

import numpy as np
import pytest
from PIL import Image

from tests.trees import write_lines
from vehreid.data.images import decode
from vehreid.data.readers import DatasetConfig, read_dataset
from vehreid.data.readers.viewpoint_files import write_viewpoints
from vehreid.errors import InputError

FRAME = np.random.default_rng(0).integers(0, 256, (60, 80, 3), dtype=np.uint8)


def read(folder, header, boxes, **settings):
    Image.fromarray(FRAME).save(folder / "frame.png")
    rows = (f"frame.png,{vehicle},train,{box}" for vehicle, box in enumerate(boxes))
    write_lines(folder / "labels.csv", [f"path,id,split,{header}", *rows])
    return read_dataset(DatasetConfig(name="custom", root=folder, **settings)).train


@pytest.mark.parametrize(
    ("header", "box"),
    [
        ("x_1,x_2,y_1,y_2", "10.0,40.0,20.0,36.0"),
        ("width,height,xmin,ymin,xmax,ymax", "80,60,10,20,40,36"),
        ("x0,y0,x1,y1", "10,20,40,36"),
        ("bb_left,bb_top,bb_width,bb_height", "9.8,20.2,30.1,16"),
        ("width,height,bbox_x,bbox_y,bbox_w,bbox_h", "80,60,10,20,30,16"),
        ("x_center,y_center,w,h", "25,28,30,16"),
    ],
)
def test_a_row_with_a_box_is_that_part_of_its_picture(tmp_path, header, box):
    boxed, whole = read(tmp_path, header, [box, ""]).path
    np.testing.assert_array_equal(decode(boxed, (16, 30)), FRAME[20:36, 10:40])
    assert whole == str(tmp_path / "frame.png")


def test_a_box_may_overhang(tmp_path):
    (image,) = read(tmp_path, "x,y,w,h", ["-5,50,25,14"]).path
    np.testing.assert_array_equal(decode(image, (10, 20)), FRAME[50:, :20])


def test_crops_are_not_cut_again(tmp_path):
    (image,) = read(tmp_path, "x,y,w,h", ["30,20,80,60"]).path
    assert image == str(tmp_path / "frame.png")


def test_each_box_has_its_own_viewpoint(tmp_path):
    boxes = ["0,0,9,9", "9,9,9,9"]
    write_viewpoints(
        file := tmp_path / "views.csv", read(tmp_path, "x,y,w,h", boxes), ["side", "front"]
    )
    assert read(tmp_path, "x,y,w,h", boxes, viewpoints=file).viewpoint.tolist() == [2, 0]


@pytest.mark.parametrize(
    ("header", "box", "message"),
    [
        ("cx,cy,w,h", "0.5,0.5,0.2,0.1", "shares of the picture"),
        ("x1,y1,x2,y2", "30,20,10,40", "no width or no height"),
        ("x1,y1,x2,y2", "30,20,,40", "not four numbers"),
        ("x,y,w,h", '"1,200",20,9,9', "not four numbers"),
        ("x1,y1,x2,y2", "30,20,inf,40", "not four numbers"),
        ("x,y,w,h", "500,300,20,20", "If the files are crops, remove the box columns"),
        ("bbox", '"[1, 2, 30, 40]"', "unclear what box the column bbox means"),
        ("x1,y1,x2", "1,2,30", "unclear what box"),
    ],
)
def test_unclear_boxes_are_refused(tmp_path, header, box, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read(tmp_path, header, [box])

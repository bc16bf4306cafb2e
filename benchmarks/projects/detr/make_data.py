"""Makes two images in COCO's layout, and random weights where torchvision looks for its ResNet's."""

import json
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image

images = [{"id": at, "file_name": f"{at}.jpg", "width": 200, "height": 40} for at in range(2)]
boxes = [
    {"id": at + 1, "image_id": at, "category_id": 1, "bbox": [8, 4, 150, 30], "area": 4500, "iscrowd": 0}
    for at in range(2)
]
for folder in ("coco/annotations", "coco/train2017", "coco/val2017", "cache/hub/checkpoints"):
    Path(folder).mkdir(parents=True, exist_ok=True)
for part in ("train2017", "val2017"):
    content = {"info": {}, "images": images, "annotations": boxes, "categories": [{"id": 1}]}
    Path(f"coco/annotations/instances_{part}.json").write_text(json.dumps(content))
    for image in images:
        pixels = np.random.default_rng(image["id"]).integers(0, 256, (40, 200, 3), np.uint8)
        Image.fromarray(pixels).save(f"coco/{part}/{image['file_name']}")
name = torchvision.models.ResNet18_Weights.DEFAULT.url.rpartition("/")[2]
torch.save(torchvision.models.resnet18().state_dict(), f"cache/hub/checkpoints/{name}")

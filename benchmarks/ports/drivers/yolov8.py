from types import SimpleNamespace

import torch
from lifting import lift

bbox_iou, xywh2xyxy = lift("ultralytics/utils/metrics.py").bbox_iou, lift("ultralytics/utils/ops.py").xywh2xyxy
assigner = lift("ultralytics/utils/tal.py", bbox_iou=bbox_iou).TaskAlignedAssigner(2, 3)
loss = lift("ultralytics/utils/loss.py", xywh2xyxy=xywh2xyxy).v8DetectionLoss
for _ in range(2):
    targets = torch.tensor([[0, 1, 0.5, 0.5, 0.9, 0.9]]).cuda()
    truth = loss.preprocess(SimpleNamespace(device=targets.device), targets, 1, torch.ones(4).cuda())
    scores, boxes, points = torch.rand(1, 8, 3).cuda(), torch.rand(1, 8, 4).cuda(), torch.rand(8, 2).cuda()
    assigner(scores, boxes, points, truth[..., :1], truth[..., 1:], truth[..., :1] > 0)

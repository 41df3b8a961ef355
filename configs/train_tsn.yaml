# Feeds a Temporal Segment Network on Kinetics-400. docs/training.md explains every key.
#
# "valid" and "test" mode take the middle frames and the centre crop. Give them their own lists as
# reader.valid.filelist and reader.test.filelist.

reader:
  name: video
  filelist: null
  num_classes: 400

  num_frames: 8
  sampler: segments
  short_side: 256
  crop_size: 224
  transforms: [scale, multi_scale_crop, flip]

  mean: [0.485, 0.456, 0.406]  # ImageNet's
  std: [0.229, 0.224, 0.225]
  layout: tchw

  batch_size: 32
  drop_last: false
  seed: 0

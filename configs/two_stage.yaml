# VideoTag's two stages as one graph: an extractor gives each frame's features, and a predictor that you
# bring scores the sequence. docs/models.md explains it.

_BASE_: tsn_resnet50

reader:
  num_frames: 300

model:
  top_k: 20

predictor:
  file: null

graph:
  input_stream: [samples]
  input_side_packet: [model, predictor]
  output_stream: [rows]
  max_queue_size: 2
  node:
    - name: snippets
      calculator: SnippetsCalculator
      input_stream: [samples]
      input_side_packet: ["MODEL:model"]
      output_stream: [snippets]
    - name: preprocess
      calculator: ImageToTensorCalculator
      input_stream: [snippets]
      input_side_packet: ["MODEL:model"]
      output_stream: [tensor]
    - name: extractor
      calculator: InferenceCalculator
      input_stream: [tensor]
      input_side_packet: ["MODEL:model"]
      output_stream: [features]
    - name: gather
      calculator: GatherFeaturesCalculator
      input_stream: ["SAMPLES:samples", "FEATURES:features"]
      input_side_packet: ["MODEL:model"]
      output_stream: [videos]
    - name: sequences
      calculator: SequencesCalculator
      input_stream: [videos]
      output_stream: [sequences]
    - name: predictor
      calculator: InferenceCalculator
      input_stream: [sequences]
      input_side_packet: ["MODEL:predictor"]
      output_stream: [scores]
    - name: top_k
      calculator: TopKCalculator
      input_stream: ["SAMPLES:videos", "SCORES:scores"]
      input_side_packet: ["MODEL:predictor"]
      output_stream: [rows]

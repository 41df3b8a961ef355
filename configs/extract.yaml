# Saves ResNet-50's features for `reelgraph extract`. Any other config's model goes through this graph too.

_BASE_: tsn_resnet50

graph:
  input_stream: [samples]
  input_side_packet: [model, store]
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
    - name: save
      calculator: SaveFeaturesCalculator
      input_stream: [videos]
      input_side_packet: ["STORE:store"]
      output_stream: [rows]

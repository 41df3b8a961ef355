# Tags saved features, from a list of .npy files, with a sequence model that you bring as model.file.

reader:
  name: features

model:
  name: sequence
  file: null

graph:
  input_stream: [samples]
  input_side_packet: [model]
  output_stream: [rows]
  max_queue_size: 2
  node:
    - name: sequences
      calculator: SequencesCalculator
      input_stream: [samples]
      output_stream: [sequences]
    - name: predictor
      calculator: InferenceCalculator
      input_stream: [sequences]
      input_side_packet: ["MODEL:model"]
      output_stream: [scores]
    - name: top_k
      calculator: TopKCalculator
      input_stream: ["SAMPLES:samples", "SCORES:scores"]
      input_side_packet: ["MODEL:model"]
      output_stream: [rows]

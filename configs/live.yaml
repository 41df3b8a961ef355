# Draws the latest tags on every frame of a live source. docs/live.md explains it.

_BASE_: xclip_k400

model:
  top_k: 3

graph:
  input_stream: [frames]
  input_side_packet: [model]
  output_stream: [shown, tags]
  max_queue_size: 4
  node:
    # The fast path, which every frame takes.
    - name: upload
      calculator: UploadCalculator
      input_stream: [frames]
      output_stream: [image]
    - name: overlay
      calculator: TagOverlayCalculator
      input_stream: ["IMAGE:image", "TAGS:tags"]
      output_stream: [labelled]
    - name: download
      calculator: DownloadCalculator
      input_stream: [labelled]
      output_stream: [shown]

    # The slow path, which takes the newest clip whenever the model is free.
    - name: recent
      calculator: RecentClipCalculator
      input_stream: [frames]
      input_side_packet: ["MODEL:model"]
      output_stream: [clips]
      options: {seconds: 3}
    - name: thinner
      calculator: PacketThinnerCalculator
      input_stream: [clips]
      output_stream: [due]
      options: {period: 100000}  # In microseconds: at most ten a second.
    - name: limiter
      calculator: FlowLimiterCalculator
      input_stream: [due, "FINISHED:tags"]
      input_stream_info: [{tag_index: FINISHED, back_edge: true}]
      output_stream: [admitted]
    - name: preprocess
      calculator: ImageToTensorCalculator
      input_stream: [admitted]
      input_side_packet: ["MODEL:model"]
      output_stream: [tensor]
    - name: inference
      calculator: InferenceCalculator
      input_stream: [tensor]
      input_side_packet: ["MODEL:model"]
      output_stream: [scores]
    - name: top_k
      calculator: ScoresToTagsCalculator
      input_stream: [scores]
      input_side_packet: ["MODEL:model"]
      output_stream: [tags]

# reelgraph run examples/sobel/sobel.yaml --side-packet video=examples/clips/clock.mp4 --side-packet output=edges.mp4

imports: [sobel.py]

max_queue_size: 4
executor:
  - {name: gpu, type: GlExecutor}
node:
  - calculator: VideoSourceCalculator
    input_side_packet: ["PATH:video"]
    output_stream: [frame]
  - calculator: UploadCalculator
    executor: gpu
    input_stream: [frame]
    output_stream: [image]
  - calculator: SobelCalculator
    executor: gpu
    input_stream: [image]
    output_stream: [edges]
    options: {gain: 1.0}
  - calculator: DownloadCalculator
    executor: gpu
    input_stream: [edges]
    output_stream: [result]
  - calculator: VideoWriterCalculator
    input_stream: [result]
    input_side_packet: ["PATH:output"]

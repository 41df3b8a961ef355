"""Work on one sample: the video index, the decode plan, decoders, samplers and geometry."""

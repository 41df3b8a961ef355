"""The node library: flow control, image, inference and tags."""

"""The wizard: its state, one module per step, and the bqplot renderer."""
